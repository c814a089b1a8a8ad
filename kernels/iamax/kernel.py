import numpy as np

from .. import simd
from ..blas.operands import Array
from ..blas.reduction import Partial, fold, reduction
from ..blas.strips import Strip
from ..simd import Pointer, Value


@simd.staged
def _iamax(n: Value, x: Pointer, result: Pointer) -> None:
    """Finds the first block that holds the largest size, and only then looks for the element. NaNs are passed over."""
    lanes = simd.host().lanes(x.dtype)
    block = 64 * lanes

    def scan(start: Value, stop: Value) -> Partial:
        return fold(start, stop, x.dtype, lambda strip, sizes: simd.maximum(abs(strip.read(x)), sizes), "max"), start

    def combine(left: Partial, right: Partial) -> Partial:
        return [simd.select(right[0] > left[0], new, old) for old, new in zip(left, right, strict=True)]

    largest, start = reduction(n, [x], block, [simd.zeros(x.dtype), simd.constant(0)], scan, combine)

    # The first element of that size is the one furthest from the end.
    counting = np.dtype(f"i{x.dtype.itemsize}")
    distances = simd.Variable((n - start).astype(counting) - simd.iota(lanes, counting))

    def look(strip: Strip, furthest: Value) -> Value:
        found = simd.select(abs(strip.read(x)) == largest, simd.maximum(distances, furthest), furthest)
        distances.set(distances - lanes)
        return found

    distance = fold(start, simd.minimum(start + block, n), counting, look, "max").astype(np.int64)
    result[0] = simd.select(distance > 0, n - distance, 0).astype(np.int32)


@simd.kernel
def kernel(n: int, x: Array, result: Array) -> None:
    _iamax(n, x, result)
