"""The blocking loops for a product of two plain matrices."""

from collections.abc import Callable

import numpy as np

from .. import simd
from ..launch import Scratch
from ..simd import Pointer, Value
from .split import rectangles
from .sweep import Span, even, pieces, sweep
from .tile import Matrix, Strip, Tiling

PARAMS = {"KC": [512, 128, 256, 384, 768, 1024]}
"""The depth of a block. Its width, NC, is whatever then fills half of the L2 cache."""


def real_tiling(dtype: np.dtype[np.floating]) -> Tiling:
    return Tiling(dtype, spare=0 if simd.host().fused else 1)


def scratch(threads: int, dtype: str, KC: int) -> list[Scratch]:
    """One block for each thread. The kernel reads the thread count, KC and NC from this shape."""
    if KC < 1:
        raise ValueError(f"KC must be at least 1, not {KC}")
    columns = real_tiling(np.dtype(dtype)).columns
    panels = max(1, simd.host().l2_bytes // 2 // (KC * columns * np.dtype(dtype).itemsize))
    return [Scratch((threads, KC, panels * columns), dtype)]


def product(
    m: Value,
    n: Value,
    k: Value,
    a: Pointer,
    prepare: Callable[[Tiling, Span, Span, Span, Pointer], Callable[[Span], Matrix]],
    c: Pointer,
    blocks: Pointer,
    *,
    lower: bool = False,
) -> None:
    """c = a · b. `prepare(tiling, rows, depths, columns, room)` readies a block of b, and says where panels are."""
    tiling = real_tiling(c.dtype)
    threads, KC, NC = blocks.shape
    depth = even(k, KC)
    width = simd.Variable(NC)
    with simd.when(n > NC):  # a shallow block has room for more columns
        width.set(KC * NC // depth // tiling.columns * tiling.columns)
    with (
        rectangles(tiling, m, n, k, threads, lower=lower) as (thread, rows, columns),
        pieces(columns, even(columns.size, width, tiling.columns)) as block,
        pieces(Span(simd.constant(0), k), depth) as depths,
    ):
        below = Span(simd.maximum(rows.start, block.start), rows.stop) if lower else rows
        right = prepare(tiling, below, depths, block, blocks + thread * KC * NC)

        def left(strip: Span) -> Strip:
            return Strip(a + (strip.start * k + depths.start), k, depths.size)

        sweep(tiling, below, block, left, right, Matrix(c, n), depths.start > 0, lower=lower)
