from .. import simd
from ..blas.operands import Array
from ..blas.reduction import total
from ..simd import Pointer, Value


@simd.staged
def _dot(n: Value, x: Pointer, y: Pointer, result: Pointer) -> None:
    products = total(n, [x, y], lambda strip, sums: simd.fma(strip.read(x), strip.read(y), sums))
    result[0] = products.astype(result.dtype)


@simd.kernel
def kernel(n: int, x: Array, y: Array, result: Array) -> None:
    _dot(n, x, y, result)
