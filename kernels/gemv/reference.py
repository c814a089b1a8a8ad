from ..blas.fortran import blas
from ..blas.operands import Array
from ..jit import cached


@cached()
def reference(m: int, n: int, a: Array, x: Array, y: Array) -> None:
    blas("gemv", "T", n, m, 1.0, a, n, x, 1, 0.0, y, 1)  # to Fortran, a is its transpose
