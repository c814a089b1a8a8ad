"""Measures one configuration, batch by batch, and writes up what it found. Every job that times uses it."""

import platform
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata
from typing import Any

from .errors import KernelFault
from .events import Event, Job, Working
from .lab import Lab
from .protocol import Batch, Measure, Phase, Prepare, Site, Spec, TimeTransfers
from .record import Clock, Run
from .tally import MAX_KEPT, Tally
from .target import Target

BATCH_S = 0.05


@dataclass(frozen=True)
class Sampled(Event):
    """A batch has ended and the runner is idle: the place to pause, paint or change course."""

    run: Run
    """So far. During warm-up it has no time yet."""
    batch: Batch
    warmup: bool = False
    flagged: bool = False


@cache
def _versions() -> dict[str, str]:
    found = {
        "python": platform.python_version(),
        "os": f"{platform.system()} {platform.release()} {platform.machine()}",
    }
    return found | {name: metadata.version(name) for name in ("kbench-tui", "numba", "numpy", "pyopencl")}


def blank(where: Site | Target, **values: Any) -> Run:
    """A record with nothing measured yet."""
    target = where.target if isinstance(where, Site) else where
    if isinstance(where, Site):
        device = where.device
        values |= {"device": device.name, "driver": device.driver, "shape": where.shape}
        values |= {"fingerprint": where.variant.fingerprint}
    return Run(
        target=str(target), path=target.path and str(target.path), host=platform.node(), versions=_versions(), **values
    )


def failed(run: Run, fault: KernelFault) -> Run:
    """The record of a fault. Whatever was measured before it is dropped: it was the time of a broken kernel."""
    return replace(run, status=fault.status, message=fault.message, detail=fault.detail or None, verified=False)


class Meter:
    """Its jobs raise KernelFault; `failed(meter.base, fault)` is then the record."""

    def __init__(self, lab: Lab, spec: Spec, timeout_s: float, capacity: int = MAX_KEPT, **values: Any) -> None:
        self.lab, self.spec, self.timeout_s = lab, spec, timeout_s
        self.base = blank(spec.site, config=spec.config, cache=spec.cache, **values)
        self.tally = Tally(capacity)
        self.elapsed_ns = 0
        self._warmups = 0
        self._calls: int | None = None
        self._notes: dict[str, None] = {}
        self._last: Batch | None = None

    def prepare(self, transfers: bool = False) -> Job[None]:
        """Builds and verifies."""
        prepared = yield from self.lab.runner.ask(Prepare(self.spec), self.timeout_s)
        self.base = replace(self.base, verified=prepared.verified, work=prepared.work, notes=prepared.notes)
        if transfers and self.spec.site.variant.kind == "opencl":
            timed = yield from self.lab.runner.ask(TimeTransfers(self.spec), self.timeout_s)
            self.base = replace(self.base, transfers=timed)

    def warm(self, seconds: float) -> Job[None]:
        """Runs the kernel for a time, and at least once, keeping no sample."""
        left_ns = seconds * 1e9
        while True:
            request = Measure(self.spec, min(BATCH_S, left_ns / 1e9))
            batch = yield from _as_warmup(self.lab.runner.ask(request, self.timeout_s))
            self.lab.sensors.read()
            self._calls, self._warmups = batch.calls_per_sample, self._warmups + len(batch.times_ns)
            yield Sampled(self.base, batch, warmup=True)
            if (left_ns := left_ns - batch.elapsed_ns) <= 0:
                return

    def take(self, budget_s: float = BATCH_S, max_samples: int | None = None) -> Job[tuple[Batch, bool]]:
        """One batch, and whether it was taken on a dropped clock."""
        batch = yield from self.lab.runner.ask(Measure(self.spec, budget_s, max_samples, self._calls), self.timeout_s)
        self._calls, self._last = batch.calls_per_sample, batch
        self.elapsed_ns += batch.elapsed_ns
        self._notes.update(dict.fromkeys(batch.notes))
        if self.lab.runner.output:
            self._notes["the kernel prints, and its time includes that"] = None
        self.lab.sensors.read()
        return batch, self.tally.add(batch.times_ns, batch.clock_hz)

    def record(self, stop: str | None = None, exact: bool = True) -> Run:
        """With `exact` off, the order statistics come from a few thousand samples, which is quick."""
        if not self._last:
            return self.base
        tally, machine = self.tally, self.lab.sensors.latest
        estimate = tally.estimate(exact)
        total_ns = sum(time_ns for _, time_ns in self._last.launch_ns) or 1
        return replace(
            self.base,
            samples=tally.count,
            calls_per_sample=self._last.calls_per_sample,
            stop=stop,
            time_ns=estimate.time_ns,
            spread=estimate.spread,
            interval_ns=estimate.interval_ns,
            clock=self._clock(),
            elapsed_ns=self.elapsed_ns,
            warmup_samples=self._warmups,
            flagged_samples=tally.flagged,
            launches=tuple(
                {"kernel": name, "time_ns": ns, "share": ns / total_ns} for name, ns in self._last.launch_ns
            ),
            machine=machine,
            notes=(*self.base.notes, *self._notes),
            times=(tally.times if exact else tally.glance()).copy(),
        )

    def _clock(self) -> Clock:
        if self.tally.clock_hz:
            return Clock(self.tally.clock_hz / 1e6, "measured")
        nominal_mhz = self.spec.site.device.nominal_mhz
        return Clock(nominal_mhz, "nominal") if nominal_mhz else Clock()


def _as_warmup(job: Job[Batch]) -> Job[Batch]:
    try:
        while True:
            event = next(job)
            yield Working(Phase.WARMING) if event == Working(Phase.MEASURING) else event
    except StopIteration as stop:
        batch: Batch = stop.value
        return batch
    finally:
        job.close()
