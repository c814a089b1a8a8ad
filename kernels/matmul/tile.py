"""The micro-kernel: a tile of the result is held in registers while the depth goes by.

Each step loads one row of the right operand as vectors, and multiplies it by one broadcast word from each row of
the left operand. The left operand is read where it lies, so only the right one ever needs packing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import simd
from ..simd import Int, Pointer, Value
from ..simd.machine import LINE_BYTES

MAX_ROWS = 8
"""Each row takes a general register for its address."""


@dataclass(frozen=True)
class Tiling:
    """The arithmetic of a product, and the tile sizes that follow from the host's registers."""

    dtype: np.dtype[Any]
    """Of a word of either operand, and of the result."""
    multiply_add: Callable[[Value, Value, Value], Value] = simd.fma
    """Takes a vector of the left operand, one of the right, and the sums."""

    @property
    def lanes(self) -> int:
        return simd.host().lanes(self.dtype)

    @property
    def vectors(self) -> int:
        return simd.host().registers // 8

    @property
    def columns(self) -> int:
        """NR: the width of a full tile, and of a panel of the right operand."""
        return self.vectors * self.lanes

    def rows(self, vectors: int) -> int:
        """MR, for a tile of that many vectors. It leaves registers for a row, a broadcast word and a product."""
        return min(MAX_ROWS, (simd.host().registers - vectors - 2) // vectors)


class Strip(NamedTuple):
    """A few rows of the left operand. Row r starts at `start + offsets[r]`.

    A row is `segments` runs of `depth` words, whose starts are `segment_stride` apart.
    """

    start: Pointer
    offsets: Pointer
    depth: Value
    segments: Int = 1
    segment_stride: Int = 0


class Matrix(NamedTuple):
    start: Pointer
    stride: Value

    def at(self, row: Int, column: Int) -> Pointer:
        return self.start + (self.stride * row + column)

    def beyond(self, row: Int, column: Int) -> "Matrix":
        return Matrix(self.at(row, column), self.stride)

    def where(self, condition: Value, otherwise: "Matrix") -> "Matrix":
        start = self.start.where(condition, otherwise.start)
        return Matrix(start, simd.select(condition, self.stride, otherwise.stride))


def evenly_spaced(stride: Value) -> Pointer:
    """The offsets of a strip of a plain matrix."""
    offsets = simd.stack(MAX_ROWS, np.int64)
    for r in range(MAX_ROWS):
        offsets[r] = stride * r
    return offsets


def masks_columns() -> bool:
    """Whether a tile can end inside a vector. AVX2's masked stores are too slow on AMD to use for every tile."""
    return simd.host().vector_bytes == 64


def multiply(
    tiling: Tiling, rows: Value, columns: Value, left: Strip, right: Matrix, out: Matrix, accumulate: Value | None
) -> None:
    """out[:rows, :columns] = left · right, or += if `accumulate`. None stands for a buffer of whole vectors.

    `right` is read in whole vectors, and `out` is written so unless `masks_columns`.
    """
    vectors = (columns + (tiling.lanes - 1)) >> (tiling.lanes.bit_length() - 1)
    sizes = [v * MAX_ROWS + r for v in range(1, tiling.vectors + 1) for r in range(tiling.rows(v))]
    for size in simd.switch(vectors * MAX_ROWS + rows - 1, sizes):
        _tile(tiling, size % MAX_ROWS + 1, size // MAX_ROWS, left, right, out, columns, accumulate)


@simd.routine
def _tile(
    tiling: Tiling,
    rows: int,
    vectors: int,
    left: Strip,
    right: Matrix,
    out: Matrix,
    columns: Value,
    accumulate: Value | None,
) -> None:
    lanes = tiling.lanes
    sums = [[simd.Variable(simd.zeros(tiling.dtype, lanes)) for _ in range(vectors)] for _ in range(rows)]
    a = [left.start + left.offsets[r] for r in range(rows)]
    b = simd.Variable(0)
    c = [out.at(r, 0) for r in range(rows)]

    def step(p: Value) -> None:
        row = [(right.start + b + v * lanes).load(lanes) for v in range(vectors)]
        b.set(b + right.stride)
        for r in range(rows):
            word = a[r][p].broadcast(lanes)
            for total, vector in zip(sums[r], row, strict=True):
                total.set(tiling.multiply_add(word, vector, total))

    if accumulate is not None and rows == tiling.rows(vectors):
        for start in c:
            for column in range(0, vectors * lanes, LINE_BYTES // tiling.dtype.itemsize):
                (start + column).prefetch()
    depth = simd.maximum(left.depth, 1)  # spares the loop its test for being empty
    if isinstance(left.segments, int):
        with simd.loop(0, depth) as p:
            step(p)
    else:
        with simd.loop(0, simd.maximum(left.segments, 1)) as segment, simd.loop(0, depth) as p:
            step(segment * left.segment_stride + p)

    last = simd.first(columns - (vectors - 1) * lanes, lanes) if accumulate is not None and masks_columns() else None
    cells = [(c[r] + v * lanes, sums[r][v], last if v == vectors - 1 else None) for r, v in np.ndindex(rows, vectors)]
    if accumulate is not None:
        with simd.when(accumulate):
            for address, total, mask in cells:
                total.set(total + address.load(lanes, mask))
    for address, total, mask in cells:
        address.store(total, mask)
