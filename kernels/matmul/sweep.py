"""The macro-kernel: walks the micro-kernel over one block of the result.

The block's part of the right operand stays in the L2 cache, and each strip of the left operand meets all of it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .. import simd
from ..simd import Int, Value
from .tile import MAX_ROWS, Matrix, Strip, Tiling, masks_columns, multiply


@dataclass(frozen=True)
class Span:
    start: Value
    stop: Value

    @property
    def size(self) -> Value:
        return self.stop - self.start


@contextmanager
def pieces(span: Span, size: Int) -> Iterator[Span]:
    """Loop over a span in pieces of `size`; the last may be shorter."""
    with simd.loop(span.start, span.stop, size) as start:
        yield Span(start, simd.minimum(start + size, span.stop))


def even(total: Value, limit: Int, unit: int = 1) -> Value:
    """A piece size, up to `limit`, that cuts `total` about evenly. Both sizes are multiples of `unit`."""
    size = simd.Variable(limit)
    with simd.when(total > limit):
        size.set(simd.round_up(simd.ceil_div(total, simd.ceil_div(total, limit)), unit))
    return size.get()


def strip_height(tiling: Tiling, columns: Span) -> Value:
    """Narrow blocks leave registers for more rows."""
    narrow = max(v for v in range(1, tiling.vectors + 1) if tiling.rows(v) == tiling.rows(1))
    return simd.select(columns.size <= narrow * tiling.lanes, tiling.rows(1), tiling.rows(tiling.vectors))


def buffer(tiling: Tiling) -> Matrix:
    """Room for one tile."""
    return Matrix(simd.stack(MAX_ROWS * tiling.columns, tiling.dtype), simd.constant(tiling.columns))


def sweep(
    tiling: Tiling,
    rows: Span,
    columns: Span,
    left: Callable[[Span], Strip],
    right: Callable[[Span], Matrix],
    out: Matrix,
    accumulate: Value,
    *,
    lower: bool = False,
) -> None:
    """out[rows, columns] = left · right, or += if `accumulate`. With `lower`, only on and below the diagonal."""
    spare = buffer(tiling)
    with pieces(rows, strip_height(tiling, columns)) as i:
        strip = left(i)
        wanted = Span(columns.start, simd.minimum(columns.stop, i.stop)) if lower else columns
        with pieces(wanted, tiling.columns) as j:
            corner = out.at(i.start, j.start)
            if masks_columns() and not lower:
                multiply(tiling, i.size, j.size, strip, right(j), corner, accumulate)
            else:
                # A tile that the micro-kernel would write too much of goes by way of a buffer.
                whole = j.stop <= i.start + 1 if lower else simd.constant(True, bool)
                if not masks_columns():
                    whole &= j.size % tiling.lanes == 0
                target = Matrix(corner.start.where(whole, spare.start), simd.select(whole, out.stride, spare.stride))
                multiply(tiling, i.size, j.size, strip, right(j), target, accumulate & whole)
                with simd.when(~whole), simd.loop(0, i.size) as r:
                    width = simd.minimum(j.stop, i.start + r + 1) - j.start if lower else j.size
                    _deliver(tiling.lanes, width, spare.at(r, 0), corner.at(r, 0), accumulate)


def _deliver(lanes: int, width: Value, source: Matrix, target: Matrix, accumulate: Value) -> None:
    with simd.loop(0, width, lanes) as column:
        live = simd.first(width - column, lanes)
        total = simd.Variable((source.start + column).load(lanes))
        with simd.when(accumulate):
            total.set(total + (target.start + column).load(lanes, live))
        (target.start + column).store(total, live)
