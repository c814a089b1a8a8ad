"""The template of dot, nrm2, asum and iamax: strips fold into a block, blocks into a task, tasks into the answer."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from .. import simd
from ..simd import Pointer, Value, Variable
from ..simd.machine import LINE_BYTES
from ..simd.traffic import MOST_TASKS, Parts
from .strips import Strip, strips

Partial = Sequence[Value]
"""What a stretch of the input reduces to."""
Step = Callable[[Strip, Value], Value]
"""Takes a strip into an accumulator."""

_ACCUMULATORS = 8  # two pipes with a latency of four
_SUM_BLOCK = 1 << 14


def fold(start: Value, stop: Value, dtype: np.dtype, step: Step, operation: Literal["add", "max"]) -> Value:
    """Fold a range, from zero, into a scalar. `operation` is the one that `step` applies."""
    lanes = simd.host().lanes(dtype)
    accumulators = [Variable(simd.zeros(dtype, lanes)) for _ in range(_ACCUMULATORS)]
    for strip in strips(start, stop, lanes, _ACCUMULATORS):
        accumulators[strip.slot].set(step(strip, accumulators[strip.slot]))
    return simd.reduce(simd.concatenate(accumulators), operation)


def reduction(
    n: Value,
    vectors: Sequence[Pointer],
    block: int,
    nothing: Partial,
    scan: Callable[[Value, Value], Partial],
    combine: Callable[[Partial, Partial], Partial],
) -> Partial:
    """Combine, from left to right, what `scan(start, stop)` makes of each block of elements."""

    def absorb(running: Sequence[Variable], partial: Partial) -> None:
        for variable, value in zip(running, combine([each.get() for each in running], partial), strict=True):
            variable.set(value)

    parts = Parts(n, LINE_BYTES, n * sum(vector.dtype.itemsize for vector in vectors))
    fields = [simd.stack(MOST_TASKS, value.dtype) for value in nothing]
    for part in parts:
        mine = [Variable(value) for value in nothing]
        with simd.loop(part.start, part.stop, block) as first:
            absorb(mine, scan(first, simd.minimum(first + block, part.stop)))
        for field, value in zip(fields, mine, strict=True):
            field[part.task] = value

    whole = [Variable(field[0]) for field in fields]
    with simd.loop(1, parts.count) as task:
        absorb(whole, [field[task] for field in fields])
    return whole


def total(n: Value, vectors: Sequence[Pointer], step: Step) -> Value:
    """A sum. Blocks are added in float64, so a float32 sum is as accurate when long as when short."""
    (answer,) = reduction(
        n,
        vectors,
        _SUM_BLOCK,
        nothing=[simd.zeros(np.float64)],
        scan=lambda start, stop: [fold(start, stop, vectors[0].dtype, step, "add").astype(np.float64)],
        combine=lambda left, right: [left[0] + right[0]],
    )
    return answer
