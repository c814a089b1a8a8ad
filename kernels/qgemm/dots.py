"""Sums along a few rows of bytes at once: each row's own sum, and its product with one other row."""

import numpy as np

from .. import simd
from ..matmul.sweep import Span
from ..matmul.tile import Matrix
from ..simd import Pointer, Value
from ..simd.shuffles import sum_each
from .arithmetic import Dot


def rows_at_once() -> int:
    return min(8, simd.host().lanes(np.int32))


def along(dot: Dot, matrix: Matrix, rows: Span, other: Pointer | None = None) -> list[Value]:
    """A vector of the rows' sums and, given `other`, one of their products with it less the bias.

    Lanes past the last row repeat it.
    """
    k, step, count = matrix.stride, dot.per_vector, rows_at_once()
    starts = [matrix.at(simd.minimum(rows.start + r, rows.stop - 1), 0) for r in range(count)]
    zeros = simd.zeros(np.int32, simd.host().lanes(np.int32))
    totals = [[simd.Variable(zeros) for _ in starts] for _ in range(1 if other is None else 2)]

    def add(p: Value, mask: Value | None = None) -> None:
        factors = [dot.ones()] if other is None else [dot.ones(), dot.words(other + p, mask, dot.bias)]
        for r, start in enumerate(starts):
            words = dot.words(start + p, mask)
            for sums, factor in zip(totals, factors, strict=True):
                sums[r].set(dot.multiply_add(words, factor, sums[r]))

    whole = k & -step
    with simd.loop(0, whole, step) as p:
        add(p)
    with simd.when(whole < k):
        add(whole, simd.first(k - whole, step))
    return [sum_each([total.get() for total in sums]) for sums in totals]
