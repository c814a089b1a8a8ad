"""The loops around the tiles: threads take parts, and a part is walked in blocks, down one strip after another."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from .. import simd
from ..simd import Int, Pointer, Value
from ..simd.machine import LINE_BYTES
from ..simd.streaming import copy_bytes, fence
from ..simd.traffic import Parts
from .layout import Layout
from .plan import Plan, plan
from .routes import Stack, move_stack, tiles


def build(layout: Layout) -> Any:
    return _build(json.dumps(plan(layout)))


@cache
def _build(recipe: str) -> Any:
    """The plan travels as text, which numba can hand to staged code as a constant."""

    @simd.kernel
    def transpose(
        height: int,
        width: int,
        size: int,
        in_pitch: int,
        out_pitch: int,
        in_step: int,
        out_step: int,
        source: Any,
        target: Any,
    ) -> None:
        _transpose(recipe, height, width, in_pitch, out_pitch, source, target)

    return transpose


@simd.staged
def _transpose(
    recipe: str, height: Value, width: Value, in_pitch: Value, out_pitch: Value, source: Pointer, target: Pointer
) -> None:
    plan = Plan(*json.loads(recipe))
    # Cutting the columns leaves the target's rows whole, so it is the first choice.
    by_rows = (height > 4 * width) & (height > plan.block_rows)
    for part in Parts(simd.select(by_rows, height, width), LINE_BYTES, height * width * (2 * plan.size)):
        top, left = simd.select(by_rows, part.start, 0), simd.select(by_rows, 0, part.start)
        count = part.stop - part.start
        rows, columns = simd.select(by_rows, count, height), simd.select(by_rows, width, count)
        corner, image = source + top * in_pitch + left * plan.in_step, target + left * out_pitch + top * plan.out_step
        _move_part(plan, corner, in_pitch, image, out_pitch, rows, columns)


@simd.routine
def _move_part(
    plan: Plan, source: Pointer, in_pitch: Value, target: Pointer, out_pitch: Value, height: Value, width: Value
) -> None:
    # A stack that was moved back does not share the carries of the one that it overlaps, hence the spare lines.
    carries = simd.stack((plan.block_columns + 2 * LINE_BYTES) * LINE_BYTES, np.uint8)
    with simd.loop(0, width, plan.block_columns) as left, simd.loop(0, height, plan.block_rows) as top:
        rows, columns = simd.minimum(height - top, plan.block_rows), simd.minimum(width - left, plan.block_columns)
        block, bottom = source + top * in_pitch + left * plan.in_step, top + rows == height
        next_top = simd.select(bottom, 0, top + rows)
        next_block = source + next_top * in_pitch + simd.select(bottom, left + columns, left) * plan.in_step
        ahead = _Prefetcher(plan, next_block, in_pitch, simd.minimum(height - next_top, plan.block_rows))

        for column, repeated, place, pitch, number in _stacks(plan, block, in_pitch, rows, columns):
            image = target + (left + column) * out_pitch + top * plan.out_step
            if plan.route == "joined":
                ends = left + column + repeated == 0, left + column + plan.tile_columns == width
                carry = carries
            else:
                ends = top == 0, bottom
                carry = carries + number * LINE_BYTES
            move_stack(plan, Stack(place, pitch, image, out_pitch, rows, repeated, *ends, carry), ahead.step)
    if plan.route != "cached":
        fence()


def _stacks(
    plan: Plan, block: Pointer, pitch: Value, rows: Value, columns: Value
) -> Iterator[tuple[Value, Value, Pointer, Int, Value]]:
    """For each stack of a block: its column, the columns that it repeats, its source and pitch, and its first carry."""
    if not plan.gather_columns:
        with tiles(columns, plan.tile_columns) as (column, repeated):
            yield column, repeated, block + column * plan.in_step, pitch, column + repeated
        return
    # Above the block's rows there is room for those of a tile that was moved back.
    run = plan.gather_columns * plan.size
    spacing = simd.round_up(run, LINE_BYTES)
    buffer = simd.stack((plan.block_rows + plan.tile_rows) * spacing, np.uint8) + plan.tile_rows * spacing
    with tiles(columns, plan.gather_columns) as (left, moved):
        with simd.loop(simd.minimum(rows - plan.tile_rows, 0), rows) as row:
            copy_bytes(buffer + row * spacing, block + row * pitch + left * plan.size, run)
        with simd.loop(moved & -plan.tile_columns, plan.gather_columns, plan.tile_columns) as column:
            yield left + column, simd.constant(0), buffer + column * plan.size, spacing, left + moved + column


class _Prefetcher:
    """Reads the next block into the level-2 cache, in the order of its addresses, evenly over this block's tiles."""

    def __init__(self, plan: Plan, block: Pointer, pitch: Value, rows: Value) -> None:
        self._plan, self._pitch = plan, pitch
        self._row, self._end = simd.Variable(block.address), block.address + rows * pitch
        self._offset = simd.Variable(0)

    def step(self) -> None:
        plan = self._plan
        if not plan.prefetch:
            return
        steps = simd.ceil_div(plan.block_rows, plan.tile_rows) * (plan.block_columns // plan.tile_columns)
        span = plan.block_columns * plan.in_step
        if steps <= plan.block_rows:
            stop = simd.minimum(self._row + simd.ceil_div(plan.block_rows, steps) * self._pitch, self._end)
            with simd.loop(self._row.get(), stop, self._pitch) as row:
                self._fetch(row, span)
            self._row.set(stop)
            return
        piece = simd.ceil_div(span, steps // plan.block_rows)
        self._fetch(self._row + self._offset, piece)
        row_done = self._offset + piece >= span
        self._offset.set(simd.select(row_done, 0, self._offset + piece))
        self._row.set(self._row + simd.select(row_done, self._pitch, 0))

    def _fetch(self, address: Value, count: int) -> None:
        for byte in [*range(0, count, LINE_BYTES), *([count - 1] if self._plan.ragged else [])]:
            Pointer.at(address + byte, np.uint8).prefetch(2)
