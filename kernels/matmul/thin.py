"""The last few columns of a product, when they would fill half a vector or less.

The spare lanes take further steps of the depth: with a fold of 4, a vector holds 4 steps of each of its columns, and
meets 4 neighbouring words of the left operand at once. A column's lanes are added up at the end.
"""

from collections.abc import Iterator

from .. import simd
from ..simd import Pointer, Value
from .sweep import Span, deliver
from .tile import MAX_ROWS, Matrix, Strip, Tiling

_MAX_FOLD = 8


def leftover(tiling: Tiling, columns: Value, depth: Value) -> Value:
    """How many of the last columns are better folded. Adding up the lanes needs some depth to repay it."""
    count = columns & (tiling.lanes - 1)
    return simd.select((count <= tiling.lanes // 2) & (depth >= 24), count, 0)


def _folds(tiling: Tiling, columns: Value) -> Iterator[int]:
    folds = [fold for fold in (2, 4, _MAX_FOLD) if fold <= tiling.lanes]
    chosen = simd.constant(folds[0])
    for fold in folds[1:]:
        chosen = simd.select(columns * fold <= tiling.lanes, fold, chosen)
    return simd.switch(chosen, folds)


def pack(tiling: Tiling, source: Matrix, depth: Value, columns: Value, packed: Pointer) -> None:
    """Fold `source[:depth, :columns]`."""
    for fold in _folds(tiling, columns):
        width = tiling.lanes // fold
        with simd.loop(0, depth, fold) as p:
            if width == 1:
                steps = [
                    simd.select(p + f < depth, source.at(simd.minimum(p + f, depth - 1), 0)[0], 0) for f in range(fold)
                ]
                for f, word in enumerate(steps):
                    packed[p + f] = word
            else:
                live = [simd.first(simd.select(p + f < depth, columns, 0), width) for f in range(fold)]
                joined = simd.concatenate([source.at(p + f, 0).load(width, live[f]) for f in range(fold)])
                picks = [f * width + column for column in range(width) for f in range(fold)]
                (packed + p * width).store(simd.shuffle(joined, joined, picks))


def multiply(
    tiling: Tiling, rows: Span, columns: Value, left: Strip, packed: Pointer, out: Matrix, accumulate: Value
) -> None:
    for fold in _folds(tiling, columns):
        _tile(tiling, fold, rows.size, columns, left, packed, out, accumulate)


@simd.routine
def _tile(
    tiling: Tiling, fold: int, rows: Value, columns: Value, left: Strip, packed: Pointer, out: Matrix, accumulate: Value
) -> None:
    lanes, width = tiling.lanes, tiling.lanes // fold
    for tall in simd.branch(rows > tiling.rows(tiling.vectors)):
        height = MAX_ROWS if tall else tiling.rows(tiling.vectors)
        sums = [simd.Variable(simd.zeros(tiling.dtype, lanes)) for _ in range(height)]
        a = [left.start + left.offsets[simd.minimum(r, rows - 1)] for r in range(height)]
        whole = left.depth & -fold
        with simd.loop(0, whole, fold) as p:
            _step(sums, [(row + p).load(fold) for row in a], packed + p * width)
        with simd.when(whole < left.depth):
            live = simd.first(left.depth - whole, fold)
            _step(sums, [(row + whole).load(fold, live) for row in a], packed + whole * width)
        live = simd.first(columns, lanes)
        for r, total in enumerate(sums):
            with simd.when(r < rows):
                deliver(_unfolded(total.get(), fold), live, out.at(r, 0), accumulate)


def _step(sums: list[simd.Variable], runs: list[Value], packed: Pointer) -> None:
    right = packed.load(sums[0].lanes)
    for total, run in zip(sums, runs, strict=True):
        repeated = simd.shuffle(run, run, [lane % run.lanes for lane in range(right.lanes)])
        total.set(simd.fma(repeated, right, total))


def _unfolded(sums: Value, fold: int) -> Value:
    """The sum of each column's lanes, in the first lanes."""
    for distance in (1, 2, 4)[: fold.bit_length() - 1]:
        sums += simd.shuffle(sums, sums, [lane ^ distance for lane in range(sums.lanes)])
    return simd.shuffle(sums, sums, [lane * fold % sums.lanes for lane in range(sums.lanes)])
