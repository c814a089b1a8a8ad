"""gemm on the shared micro-kernel."""

from collections.abc import Callable
from typing import Any

from .. import simd
from ..matmul.dense import product
from ..matmul.pack import pack_rows, panel
from ..matmul.sweep import Span
from ..matmul.tile import Matrix, Tiling
from ..simd import Pointer, Value


@simd.staged
def _multiply(m: Value, n: Value, k: Value, a: Pointer, b: Pointer, c: Pointer, blocks: Pointer) -> None:
    def prepare(tiling: Tiling, rows: Span, depths: Span, block: Span, room: Pointer) -> Callable[[Span], Matrix]:
        source = Matrix(b, n).at(depths.start, 0)
        # A small b is read where it lies, but for a last panel that ends inside a vector.
        small = (n * k * b.dtype.itemsize <= simd.host().l1_bytes) | (rows.size <= tiling.rows(tiling.vectors))
        ragged = simd.select(block.size % tiling.lanes == 0, 0, block.size % tiling.columns)
        packed = Span(simd.select(small, block.stop - ragged, block.start), block.stop)
        with simd.when(packed.size > 0):
            pack_rows(tiling, source, depths.size, packed, room)

        def right(columns: Span) -> Matrix:
            direct, copy = columns.start < packed.start, panel(tiling, room, depths.size, packed, columns)
            start = source.at(0, columns.start).start.where(direct, copy.start)
            return Matrix(start, simd.select(direct, n, copy.stride))

        return right

    product(m, n, k, a, prepare, c, blocks)


def build() -> Any:
    @simd.kernel
    def gemm(m: Any, n: Any, k: Any, a: Any, b: Any, c: Any, blocks: Any) -> None:
        _multiply(m, n, k, a, b, c, blocks)

    return gemm
