"""One measurement at a time per machine: every runner takes its turn through the same lock files."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from ..protocol import Phase
from . import phases

_POLL_S = 0.004
# The holder of the gate is next. Without it, a runner that asks again at once would never let another in.
_GATE, _MACHINE = (
    FileLock(Path(tempfile.gettempdir(), f"kbench-{name}.lock"), mode=0o666) for name in ("gate", "turn")
)


def _acquire(lock: FileLock) -> None:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        phases.enter(Phase.WAITING)
        lock.acquire(poll_interval=_POLL_S)


@contextlib.contextmanager
def taken() -> Iterator[None]:
    with contextlib.suppress(PermissionError):  # some systems let nobody open another user's file in /tmp
        _acquire(_GATE)
        try:
            _acquire(_MACHINE)
        finally:
            _GATE.release()
    phases.enter(Phase.LOADING)
    try:
        yield
    finally:
        _MACHINE.release()
