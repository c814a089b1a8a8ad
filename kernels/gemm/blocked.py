"""gemm on the shared micro-kernel."""

from typing import Any

from .. import simd
from ..matmul import thin
from ..matmul.dense import blocks
from ..matmul.pack import Panels, pack_rows
from ..matmul.sweep import Span, strips, sweep
from ..matmul.tile import Matrix, Strip, Tiling, evenly_spaced
from ..simd import Pointer, Value


@simd.staged
def _multiply(m: Value, n: Value, k: Value, a: Pointer, b: Pointer, c: Pointer, rooms: Pointer) -> None:
    tiling = Tiling(c.dtype)
    with blocks(tiling, m, n, k, rooms) as (rows, columns, depths, room):
        offsets, depth = evenly_spaced(k), depths.size
        source, out, accumulate = Matrix(b + depths.start * n, n), Matrix(c, n), depths.start > 0
        leftover = thin.leftover(tiling, columns.size, depth)
        wide = Span(columns.start, columns.stop - leftover)

        # A b that is small or used once is read where it lies, but for a last panel that ends inside a vector.
        direct = (n * depth * b.dtype.itemsize <= simd.host().l1_bytes) | (rows.size <= tiling.rows(tiling.vectors))
        ragged = simd.select(wide.size % tiling.lanes == 0, 0, wide.size % tiling.columns)
        packed = Span(simd.select(direct, wide.stop - ragged, wide.start), wide.stop)
        panels = Panels(tiling, room, depth, packed)
        with simd.when(packed.size > 0):
            pack_rows(source, panels)
        folded = room + packed.size * depth
        with simd.when(leftover > 0):
            thin.pack(tiling, source.beyond(0, wide.stop), depth, leftover, folded)

        def right(j: Span) -> Matrix:
            return source.beyond(0, j.start).where(j.start < packed.start, panels.panel(j))

        with strips(tiling, rows, wide) as i:
            left = Strip(a + (i.start * k + depths.start), offsets, depth)
            sweep(tiling, i, wide, left, right, out, accumulate)
            with simd.when(leftover > 0):
                thin.multiply(tiling, i, leftover, left, folded, out.beyond(i.start, wide.stop), accumulate)


def build() -> Any:
    @simd.kernel
    def gemm(m: Any, n: Any, k: Any, a: Any, b: Any, c: Any, rooms: Any) -> None:
        _multiply(m, n, k, a, b, c, rooms)

    return gemm
