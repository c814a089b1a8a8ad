from ..blas.fortran import blas
from ..blas.operands import Array
from ..jit import cached


@cached()
def reference(n: int, alpha: float, x: Array, y: Array) -> None:
    blas("axpy", n, alpha, x, 1, y, 1)
