from .. import simd
from ..blas.operands import Array
from ..blas.rows import row_groups
from ..blas.strips import strips
from ..simd import Pointer, Value
from ..simd.shuffles import sum_each


@simd.staged
def _gemv(m: Value, n: Value, a: Pointer, x: Pointer, y: Pointer) -> None:
    lanes = simd.host().lanes(a.dtype)
    for first, height in row_groups(m, n * a.dtype.itemsize, 4):
        rows = [a + (first + row) * n for row in range(height)]
        unroll = max(4 // height, 1)
        sums = [[simd.Variable(simd.zeros(a.dtype, lanes)) for _ in range(unroll)] for _ in rows]
        for strip in strips(0, n, lanes, unroll):
            shared = strip.read(x)
            for row, row_sums in zip(rows, sums, strict=True):
                if strip.mask is not None:
                    strip.prefetch(row)
                row_sums[strip.slot].set(simd.fma(strip.read(row), shared, row_sums[strip.slot]))
        wholes = [sum(others, start=one.get()) for one, *others in sums]
        for done in range(0, height, lanes):
            (y + first + done).store(sum_each(wholes[done : done + lanes]))


@simd.kernel
def kernel(m: int, n: int, a: Array, x: Array, y: Array) -> None:
    _gemv(m, n, a, x, y)
