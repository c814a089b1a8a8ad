"""syrk by scipy's BLAS."""

from ..blas.fortran import blas
from ..blas.operands import Array
from ..jit import cached


@cached()
def syrk(n: int, k: int, a: Array, c: Array) -> None:
    blas("syrk", "U", "T", n, k, 1, a, k, 0, c, n)  # a column-major BLAS sees both matrices transposed
