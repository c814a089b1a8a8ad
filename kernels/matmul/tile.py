"""The micro-kernel: a tile of the result is held in registers while the depth goes by.

Each step loads one row of the right operand as vectors, and multiplies it by one broadcast word from each row of
the left operand. The left operand is read where it lies, so only the right one ever needs packing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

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
    spare: int = 0
    """Vector registers that multiply_add needs for itself."""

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
        """MR, for a tile of that many vectors."""
        return min(MAX_ROWS, (simd.host().registers - vectors - 1 - self.spare) // vectors)


@dataclass(frozen=True)
class Strip:
    """A few rows of the left operand. Row r starts at `start + r * rows`, or at `start + rows[r]`.

    A row is `segments` runs of `depth` words, whose starts are `segment_stride` apart.
    """

    start: Pointer
    rows: Value | Pointer
    depth: Value
    segments: Int = 1
    segment_stride: Int = 0


@dataclass(frozen=True)
class Matrix:
    start: Pointer
    stride: Value

    def at(self, row: Int, column: Int) -> "Matrix":
        return Matrix(self.start + (self.stride * row + column), self.stride)


def masks_columns() -> bool:
    """Whether a tile can end inside a vector. AVX2's masked stores are too slow on AMD to use for every tile."""
    return simd.host().vector_bytes == 64


def multiply(
    tiling: Tiling, rows: Value, columns: Value, left: Strip, right: Matrix, out: Matrix, accumulate: Value | bool
) -> None:
    """out[:rows, :columns] = left · right, or += if `accumulate`.

    `right` is read in whole vectors, and `out` is written so unless `masks_columns`.
    """
    vectors = (columns + (tiling.lanes - 1)) >> (tiling.lanes.bit_length() - 1)
    sizes = [(r, v) for v in range(1, tiling.vectors + 1) for r in range(1, tiling.rows(v) + 1)]
    operands = (*vars(left).values(), right.start, right.stride, out.start, out.stride)
    for size in simd.switch(vectors * MAX_ROWS + rows - 1, [v * MAX_ROWS + r - 1 for r, v in sizes]):
        _tile(tiling, size % MAX_ROWS + 1, size // MAX_ROWS, columns, accumulate, *operands)


@simd.routine
def _tile(tiling: Tiling, rows: int, vectors: int, columns: Value, accumulate: Value | bool, *operands: Any) -> None:
    left, right, out = Strip(*operands[:-4]), Matrix(*operands[-4:-2]), Matrix(*operands[-2:])
    lanes = tiling.lanes
    sums = [[simd.Variable(simd.zeros(tiling.dtype, lanes)) for _ in range(vectors)] for _ in range(rows)]
    a = [left.start + (left.rows[r] if isinstance(left.rows, Pointer) else left.rows * r) for r in range(rows)]
    c = [[out.at(r, v * lanes).start for v in range(vectors)] for r in range(rows)]
    b = simd.Variable(right.start.address)

    def step(p: Value) -> None:
        row = [(Pointer.at(b, tiling.dtype) + v * lanes).load(lanes) for v in range(vectors)]
        b.set(b + right.stride * tiling.dtype.itemsize)
        for r in range(rows):
            word = a[r][p].broadcast(lanes)
            for total, vector in zip(sums[r], row, strict=True):
                total.set(tiling.multiply_add(word, vector, total))

    if rows * vectors >= 16 or vectors == tiling.vectors:
        for line in c:
            for address in line[:: LINE_BYTES // simd.host().vector_bytes]:
                address.prefetch()
    if isinstance(left.segments, int) and left.segments == 1:
        with simd.loop(0, left.depth) as p:
            step(p)
    else:
        with simd.loop(0, left.segments) as segment:
            start = segment * left.segment_stride
            with simd.loop(start, start + left.depth) as p:
                step(p)

    masks = [None] * (vectors - 1) + [simd.first(columns - (vectors - 1) * lanes, lanes) if masks_columns() else None]
    cells = [cell for r in range(rows) for cell in zip(c[r], sums[r], masks, strict=True)]
    if isinstance(accumulate, Value):
        with simd.when(accumulate):
            for address, total, mask in cells:
                total.set(total + address.load(lanes, mask))
    for address, total, mask in cells:
        address.store(total.get(), mask)
