from ..blas.fortran import blas
from ..blas.operands import Array
from ..jit import cached


@cached()
def reference(n: int, alpha: float, x: Array) -> None:
    blas("scal", n, alpha, x, 1)
