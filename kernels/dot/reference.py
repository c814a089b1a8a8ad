from ..blas.fortran import blas
from ..blas.operands import Array
from ..jit import cached


@cached()
def reference(n: int, x: Array, y: Array, result: Array) -> None:
    result[0] = blas("dot", n, x, 1, y, 1)
