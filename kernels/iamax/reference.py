from ..blas.fortran import blas
from ..blas.operands import Array
from ..jit import cached


@cached()
def reference(n: int, x: Array, result: Array) -> None:
    result[0] = blas("iamax", n, x, 1) - 1
