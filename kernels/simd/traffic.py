"""Shares out the work of a kernel that is bound by memory, among as many threads as are worth waking."""

from collections.abc import Iterator
from dataclasses import dataclass

from .control import branch
from .maths import minimum
from .threads import parallel, share, thread_count
from .value import Value, Variable, constant

MOST_TASKS = 256
_TASK_BYTES = 160 << 10  # from the level-2 cache, as long as a round trip to the pool: about 1 µs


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
        self._total, self._unit, self._traffic_bytes = total, unit, traffic_bytes
        self.count = Variable(1)

    def __iter__(self) -> Iterator[Part]:
        for small in branch(self._traffic_bytes < 2 * _TASK_BYTES):
            if small:
                yield Part(constant(0), constant(0), self._total)
                continue
            tasks = minimum(minimum(self._traffic_bytes // _TASK_BYTES, MOST_TASKS), thread_count())
            self.count.set(tasks)
            with parallel(tasks) as task:
                yield Part(task, *share(self._total, task, tasks, self._unit))
