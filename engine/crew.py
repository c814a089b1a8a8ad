"""Who does a job's tasks: this machine's runner, or a cluster's workers."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from .events import Job, Result
from .lab import Lab
from .setup import Setup

Task = Callable[..., Job[Result]]
"""A module-level job function. It takes a Lab, then a Setup or a tuple of Sites, then anything else."""


class Crew(Protocol):
    @property
    def size(self) -> int:
        """How many tasks to keep going at once."""

    def do(self, task: Task[Result], *args: Any) -> Job[Result]:
        """One task, start to end, on one device."""

    def start(self, tag: Any, task: Task[Any], *args: Any) -> None: ...

    def collect(self) -> Job[tuple[Any, Any]]:
        """The tag and result of a started task that has ended. Each is collected once."""

    def close(self) -> None: ...


class Solo:
    size = 1

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._started: deque[tuple[Any, Job[Any]]] = deque()

    def do(self, task: Task[Result], *args: Any) -> Job[Result]:
        return task(self._lab, *args)

    def start(self, tag: Any, task: Task[Any], *args: Any) -> None:
        self._started.append((tag, self.do(task, *args)))

    def collect(self) -> Job[tuple[Any, Any]]:
        tag, job = self._started.popleft()
        return tag, (yield from job)

    def close(self) -> None:
        self._started.clear()


def hire(lab: Lab, cluster: str | None, setups: Sequence[Setup]) -> Job[Crew]:
    if cluster is None:
        return Solo(lab)
    from .cluster import connect

    return (yield from connect(lab, cluster, setups))
