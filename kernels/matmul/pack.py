"""Lays out a block of the right operand as panels, in the order that the micro-kernel reads them.

A panel is a tile wide and the whole block deep. The last one is only as wide as its columns, in whole vectors.
"""

from .. import simd
from ..simd import Int, Pointer, Value
from .sweep import Span
from .tile import Matrix, Tiling


def panel(tiling: Tiling, packed: Pointer, depth: Int, block: Span, columns: Span) -> Matrix:
    """The panel that holds `columns`, which start where it starts."""
    width = simd.minimum(block.stop - columns.start, tiling.columns)
    return Matrix(packed + (columns.start - block.start) * depth, (width + (tiling.lanes - 1)) & -tiling.lanes)


def pack_rows(tiling: Tiling, source: Matrix, depth: Value, block: Span, packed: Pointer) -> None:
    """Pack `source[:depth, block]`, reading along its rows."""
    lanes = tiling.lanes
    ragged = block.stop - block.size % tiling.columns
    with simd.loop(0, depth) as p, simd.loop(block.start, ragged, tiling.columns) as j:
        target = packed + ((j - block.start) * depth + p * tiling.columns)
        for offset in range(0, tiling.columns, lanes):
            source.at(p + 4, j + offset).start.prefetch()
            (target + offset).store(source.at(p, j + offset).start.load(lanes))
    last = panel(tiling, packed, depth, block, Span(ragged, block.stop))
    with simd.loop(ragged, block.stop, lanes) as j:
        live = simd.first(block.stop - j, lanes)
        with simd.loop(0, depth) as p:
            last.at(p, j - ragged).start.store(source.at(p, j).start.load(lanes, live))
