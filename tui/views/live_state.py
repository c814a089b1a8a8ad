"""The Live view's snapshot. The worker thread replaces it whole, and the app only reads it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from kbench.engine.protocol import Work

if TYPE_CHECKING:
    from kbench.engine.record import Run
    from kbench.engine.roofs import Roofs

MAX_COLUMNS = 400
MAX_ITERATIONS = 40
MAX_RUNS = 200


class Column(NamedTuple):
    """One batch, as the charts show it. For a slow kernel that is one iteration."""

    serial: int
    work: Work
    time_ns: float
    samples: int
    clock_hz: float | None
    warmup: bool
    flagged: bool
    mark: str


class Iteration(NamedTuple):
    number: int
    time_ns: float
    wall_ns: float | None
    clock_hz: float | None
    flagged: bool


@dataclass(frozen=True)
class LiveState:
    serial: int = 0
    """Counts the runs."""
    runs: Sequence[Run] = ()
    """The current one first."""
    previous: Run | None = None
    baseline: Run | None = None
    roofs: Sequence[Roofs] = ()
    columns: Sequence[Column] = ()
    iterations: Sequence[Iteration] = ()
    """The latest first."""

    @property
    def run(self) -> Run | None:
        return self.runs[0] if self.runs else None
