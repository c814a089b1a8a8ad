from ..blas.fortran import blas
from ..blas.operands import Array
from ..jit import cached


@cached()
def reference(n: int, x: Array, y: Array) -> None:
    blas("copy", n, x, 1, y, 1)
