"""Shares out the work of a kernel that is bound by memory, among as many threads as are worth waking."""

from collections.abc import Iterator
from dataclasses import dataclass

from .control import branch
from .maths import minimum
from .threads import parallel, share, thread_count, worth_waking
from .value import Value, Variable, constant

MOST_TASKS = 256
_BYTES_PER_CYCLE = 32  # from the level-2 cache


@dataclass(frozen=True)
class Part:
    task: Value
    start: Value
    stop: Value


class Parts:
    """`for part in Parts(…):` writes its body twice: inline for small work, and as a task for the pool.

    The parts cover range(total) and are cut at multiples of `unit`. Afterwards, `count` says how many there were.
    """

    def __init__(self, total: Value, unit: int, traffic_bytes: Value) -> None:
        self._total, self._unit, self._cycles = total, unit, traffic_bytes // _BYTES_PER_CYCLE
        self.count = Variable(1)

    def __iter__(self) -> Iterator[Part]:
        for small in branch(worth_waking(self._cycles, 2) == 1):
            if small:
                yield Part(constant(0), constant(0), self._total)
                continue
            tasks = worth_waking(self._cycles, minimum(thread_count(), MOST_TASKS))
            self.count.set(tasks)
            with parallel(tasks, self._cycles) as task:
                yield Part(task, *share(self._total, task, tasks, self._unit))
