"""qgemm on the shared micro-kernel.

The result is column-major, so the rows of rhs are the left operand and lhs is packed as the right one. With l' the
packed lhs, and lo' the lhs_offset that goes with it:

    Σ (l' + lo')(r + ro) = Σ l'r + lo' Σ r + ro Σ (l' + lo')

The second term is one number per row and the third one per column. Both are summed as the operands are copied.
"""

from typing import Any

import numpy as np

from .. import simd
from ..launch import Scratch
from ..matmul.pack import Panels, pack_columns
from ..matmul.split import rectangles
from ..matmul.sweep import Span, buffer, even, pieces, strip_height
from ..matmul.tile import MAX_ROWS, Matrix, Strip, Target, Tiling, evenly_spaced, multiply
from ..simd import Pointer, Value
from .arithmetic import Dot, best_dot, requantise


def _tiling(dot: Dot) -> Tiling:
    return Tiling(np.dtype(np.int32), dot.multiply_add)


def scratch(threads: int, m: int, k: int) -> list[Scratch]:
    """For each thread: a block of lhs at full depth that fills half the L2 cache, its terms, and a strip of rhs."""
    dot = best_dot()
    tiling = _tiling(dot)
    depth = simd.ceil_div(k, dot.per_vector) * tiling.lanes
    panels = min(max(1, simd.host().l2_bytes // 2 // (4 * depth * tiling.columns)), simd.ceil_div(m, tiling.columns))
    width = panels * tiling.columns
    shapes = (threads, depth, width), (threads, width), (threads, MAX_ROWS, depth + tiling.lanes)
    return [Scratch(shape, np.int32) for shape in shapes]


def _pack(dot: Dot, lhs: Matrix, panels: Panels, terms: Pointer, lhs_offset: Value, rhs_offset: Value) -> None:
    """Pack a block of lhs, and leave each column's term in `terms`, which is indexed by the column."""
    k, lanes = lhs.stride, panels.tiling.lanes
    padding = panels.depth * dot.per_word - k  # zeros, from which the bias is taken too
    constant = (k * (lhs_offset + dot.bias) + padding * dot.bias).astype(np.int32)
    with simd.loop(panels.columns.start, panels.columns.stop, lanes) as j:
        (terms + j).store(constant.broadcast(lanes))
    with pack_columns(lhs, k, panels, dot.per_vector, lambda start: dot.words(start, bias=dot.bias)) as (j, rows):
        chains = [simd.zeros(np.int32, lanes)] * 4
        for index, row in enumerate(rows):
            chains[index % 4] = dot.multiply_add(dot.ones(), row, chains[index % 4])
        (terms + j).store((terms + j).load(lanes) + (chains[0] + chains[1] + (chains[2] + chains[3])))
    with simd.loop(panels.columns.start, panels.columns.stop, lanes) as j:
        (terms + j).store((terms + j).load(lanes) * rhs_offset.astype(np.int32))


def _copy(dot: Dot, rhs: Matrix, rows: Span, strip: Matrix, terms: Pointer, lhs_offset: Value) -> None:
    """Copy rows of rhs as whole words, and leave each one's term in `terms`."""
    k, step = rhs.stride, dot.per_vector
    whole, tail = k & -step, simd.first(k & (step - 1), step)
    with simd.loop(0, rows.size) as r:
        source, target = rhs.at(rows.start + r, 0), strip.at(r, 0).view(dot.element)
        total = simd.Variable(simd.zeros(np.int32, simd.host().lanes(np.int32)))

        def copy(p: Value, mask: Value | None = None) -> None:
            (source + (p + k * rows.size)).prefetch()
            words = dot.words(source + p, mask)
            (target + p).view(np.int32).store(words)
            total.set(total + dot.multiply_add(words, dot.ones(), simd.zeros(np.int32, words.lanes)))

        with simd.loop(0, whole, step) as p:
            copy(p)
        with simd.when(whole < k):
            copy(whole, tail)
        terms[r] = simd.reduce(total) * (lhs_offset + dot.bias).astype(np.int32)


@simd.staged
def _multiply(
    m: Value,
    n: Value,
    k: Value,
    lhs: Pointer,
    rhs: Pointer,
    result: Pointer,
    lhs_offset: Value,
    rhs_offset: Value,
    multiplier: Value,
    shift: Value,
    result_offset: Value,
    rooms: Pointer,
    terms: Pointer,
    copies: Pointer,
) -> None:
    dot = best_dot()
    tiling = _tiling(dot)
    lanes = tiling.lanes
    threads, padded_depth, width = rooms.shape
    depth = simd.ceil_div(k, dot.per_word)
    with (
        rectangles(tiling, n, m, depth, threads) as (thread, rows, share),
        pieces(share, even(share.size, width, tiling.columns)) as columns,
    ):
        panels = Panels(tiling, rooms + thread * padded_depth * width, padded_depth, columns)
        column_terms, row_terms = terms + (thread * width - columns.start), simd.stack(MAX_ROWS, np.int32)
        _pack(dot, Matrix(lhs, k), panels, column_terms, lhs_offset, rhs_offset)
        strip = Matrix(copies + thread * MAX_ROWS * copies.shape[2], copies.shape[2])
        left, tile = Strip(strip.start, evenly_spaced(strip.stride), depth), buffer(tiling)
        with pieces(rows, strip_height(tiling, columns)) as i:
            _copy(dot, Matrix(rhs, k), i, strip, row_terms, lhs_offset)
            with pieces(columns, tiling.columns) as j:
                multiply(tiling, i.size, left, panels.panel(j), Target(tile, j.size, None), None)
                with simd.loop(j.start, j.stop, lanes) as column:
                    column_term, live = (column_terms + column).load(lanes), simd.first(j.stop - column, lanes)
                    for whole in simd.branch(column + lanes <= j.stop):
                        with simd.loop(0, i.size) as r:
                            sums = tile.at(r, column - j.start).load(lanes) + column_term + row_terms[r]
                            if result.dtype == np.uint8:
                                sums = requantise(sums, multiplier, shift, result_offset)
                            Matrix(result, m).at(i.start + r, column).store(sums, None if whole else live)


def build() -> Any:
    @simd.kernel
    def qgemm(
        m, n, k, lhs, rhs, result, lhs_offset, rhs_offset, multiplier, shift, result_offset, rooms, terms, copies
    ):  # type: ignore[no-untyped-def]
        _multiply(
            m, n, k, lhs, rhs, result, lhs_offset, rhs_offset, multiplier, shift, result_offset, rooms, terms, copies
        )

    return qgemm
