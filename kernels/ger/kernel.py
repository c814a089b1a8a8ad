from .. import simd
from ..blas.operands import Array
from ..blas.rows import row_groups
from ..blas.strips import strips
from ..simd import Pointer, Value


@simd.staged
def _ger(m: Value, n: Value, alpha: Value, x: Pointer, y: Pointer, a: Pointer) -> None:
    # Several long rows at once are slower than one: a load waits for a store whose address differs by 4 KiB.
    row_bytes = n * a.dtype.itemsize
    for short in simd.branch(row_bytes < 1024):
        for first, height in row_groups(m, row_bytes, 4 if short else 1):
            rows = [a + (first + row) * n for row in range(height)]
            scales = [alpha * x[first + row] for row in range(height)]
            for strip in strips(0, n, simd.host().lanes(a.dtype), 1 if short else 4):
                for row in rows:
                    strip.prefetch(row)
                shared = strip.read(y)
                updated = [simd.fma(scale, shared, strip.read(row)) for scale, row in zip(scales, rows, strict=True)]
                for row, value in zip(rows, updated, strict=True):
                    strip.write(row, value)


@simd.kernel
def kernel(m: int, n: int, alpha: float, x: Array, y: Array, a: Array) -> None:
    _ger(m, n, alpha, x, y, a)
