"""The Python front. One runner is kept between calls, so compiled kernels and inputs are reused.

A target is text as on the command line, a problem or a variant. Options are those of `Setup.of`: shape, workgroup,
threads, params, device, cache, timeout and transfers. Bad input raises UsageError; a kernel that fails does not
raise, but gives a run whose status says so.
"""

import atexit
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from .events import Event, Job, Notice, Result, finish
from .jobs import check as check_job
from .jobs import inspect as inspect_job
from .jobs import pick as pick_job
from .jobs import run as run_job
from .lab import Lab
from .record import Run
from .setup import Setup
from .stopping import Limits
from .supervisor import Supervisor

_one_at_a_time = threading.RLock()


@cache
def _runner() -> Supervisor:
    runner = Supervisor()
    atexit.register(runner.close)
    return runner


def _warn(event: Event) -> None:
    if isinstance(event, Notice):
        warnings.warn(event.text, stacklevel=5)


def perform(job: Callable[[Lab], Job[Result]]) -> Result:
    with _one_at_a_time:
        _runner().refresh()
        lab = Lab(_runner())
        try:
            return finish(job(lab), _warn)
        finally:
            lab.store.close()
            lab.sensors.close()


def run(target: Any, *, max_iters: int | None = None, max_time: float | str | None = None, **options: Any) -> Run:
    """Verifies and times one variant. With neither limit it stops when the estimate settles, within 3 s."""
    setup, limits = Setup.of(target, **options), Limits.of(max_iters, max_time)
    return perform(lambda lab: run_job.run_all(lab, setup, limits, one=True))[0]


def check(target: Any, *, shapes: Sequence[Any] | None = None, **options: Any) -> list[Run]:
    """Verifies without timing: on tiny, odd and prime shapes across configurations, or on `shapes` at one."""
    setup = Setup.of(target, **options)
    return perform(lambda lab: check_job.check(lab, setup, shapes))


def inspect(target: Any, **options: Any) -> list[inspect_job.Report]:
    """Each variant's assembly or build log, vector width, memory and limits."""
    setup = Setup.of(target, **options)
    return perform(lambda lab: inspect_job.inspect(lab, setup))


def pick(target: Any, **options: Any) -> pick_job.Choice:
    """The configuration to use, and where it came from, without measuring."""
    setup = Setup.of(target, **options)
    return perform(lambda lab: pick_job.pick(lab, setup))
