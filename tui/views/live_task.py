"""Feeds the Live view: one endless run, and the log of the runs before it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kbench.engine import history, roofs, stats
from kbench.engine.errors import KernelFault, UsageError
from kbench.engine.events import Event, Job, Notice, Working
from kbench.engine.jobs.compare import across_runs
from kbench.engine.jobs.run import Began, Ended, Pace, meter_for, run_site
from kbench.engine.meter import Sampled, blank, failed
from kbench.engine.protocol import Catalog, Describe, Enumerate, Site
from kbench.engine.record import Run
from kbench.engine.setup import Setup, named, sites
from kbench.engine.stopping import WORDS, Limits
from kbench.engine.target import Target
from kbench.engine.text import METRICS, config_brief, duration, ratio, shape_brief

from .. import wording
from ..case import Case, workgroup_order
from .live_state import MAX_COLUMNS, MAX_ITERATIONS, MAX_RUNS, Column, Iteration

if TYPE_CHECKING:
    from kbench.engine.lab import Lab

    from ..app import KbenchApp

# Its warm-up is short, since its median soon leaves any slow start behind, and a person is waiting.
_PACE = Pace(warmup_s=0.05, batch_s=0.08, capacity=1 << 16, endless=True)
_JUDGED_AFTER_S = 0.4


@dataclass(frozen=True)
class Order:
    """What the app wants of Live."""

    setup: Setup | None
    """None is the last case used in this folder."""
    limits: Limits
    cause: str = ""
    """For the mark on the chart, where the case itself does not show what changed."""
    exact: bool = False
    """Refuse a workgroup or parameters that do not fit, rather than go back to pick's."""
    launch: bool = False
    saved: bool = False


class LiveTask:
    view = "live"

    def __init__(self, app: KbenchApp, order: Order) -> None:
        self._app, self._order = app, order
        self._say: Callable[..., None] = app.driver.say
        self._case: Case | None = None
        self._opened = self._judged = False
        self._mark = ""
        self._stop: str | None = None

    def job(self, lab: Lab) -> Job[str]:
        setup = self._order.setup or (yield from _last_case(lab, self._app.defaults))
        try:
            return (yield from self._run(lab, setup))
        except UsageError as error:
            if not self._order.saved:
                raise
            yield Ended(failed(blank(setup.target), error))  # the old run is of a file that is no more
            return "FAILED"

    def _run(self, lab: Lab, setup: Setup) -> Job[str]:
        self._case = Case(setup)
        try:
            catalog = yield from self._describe(lab, setup)
            site, setup = yield from self._resolve(lab, setup, catalog)
        except KernelFault as fault:
            yield Ended((yield from lab.save(failed(blank(setup.target), fault))))
            return "FAILED"
        self._case = Case(setup, catalog, site)
        if not self._app.case.site:  # the keys need not wait for the first compile
            self._app.case = self._case
        self._app.live = replace(self._app.live, roofs=roofs.cached(lab.store))
        self._app.baseline = history.find(lab.store, history.BASELINE)
        job = run_site(lab, site, setup, self._order.limits, Pace() if self._order.limits else _PACE)
        try:
            while True:
                if isinstance(event := next(job), Began):
                    workgroups = yield from _workgroups(lab, event, setup)
                    self._case = Case(setup, catalog, site, event.spec.config, event.run.config_source, workgroups)
                    lab.store.set(_folder_key(), _remembered(setup))
                yield event
        except StopIteration as stop:
            return "DONE" if stop.value.ok else "FAILED"
        finally:
            job.close()

    def _describe(self, lab: Lab, setup: Setup) -> Job[Catalog]:
        if path := setup.target.path:
            self._app.watcher.watch([path], broken=True)
        catalog = yield from lab.runner.ask(Describe(setup.target), setup.timeout_s)
        self._app.watcher.watch(catalog.files)
        self._case = Case(setup, catalog)
        if setup.target.path == self._app.case.setup.target.path and (setup.target.path or not self._app.case.site):
            self._app.case = replace(self._app.case, catalog=catalog)  # so that k lists what the file has now
        return catalog

    def _resolve(self, lab: Lab, setup: Setup, catalog: Catalog) -> Job[tuple[Site, Setup]]:
        """The first variant that is not a reference, with as much of the setup as still applies to it."""
        problem, variant = min(
            named(catalog, setup.target), key=lambda pair: (pair[1].name == "reference", pair[1].name != "numba")
        )
        setup = replace(setup, target=replace(setup.target, problem=problem.name, variant=variant.name))
        strict = self._order.exact or (self._order.launch and self._order.setup is not None)
        if not strict and isinstance(setup.shape, dict):
            setup = replace(setup, shape={key: value for key, value in setup.shape.items() if key in problem.defaults})
        (site,) = yield from sites(lab, setup, strict)
        setup = replace(
            setup,
            shape=site.shape,
            params={name: setup.params[name] for name in setup.params if name in site.variant.params},
        )
        for looser in () if strict else (replace(setup, workgroup=None), replace(setup, workgroup=None, params={})):
            if looser == setup:
                continue
            try:
                yield from meter_for(lab, site, setup)
            except UsageError:
                setup = looser
            except KernelFault:
                break  # the run will meet it too, and record it
        return site, setup

    def refused(self, error: UsageError) -> None:
        app, described = self._app, bool(self._case and self._case.catalog)
        if self._order.launch and self._order.setup is None and self._case and self._case.setup != app.defaults:
            app.driver.start(lambda: LiveTask(app, replace(self._order, setup=app.defaults)))
        elif self._order.launch and described and any(each.variants for each in self._catalog().problems.values()):
            app.refuse_launch(error)
        elif app.wanted is self._order.setup and app.case.site:
            app.wanted = app.case.setup

    def _catalog(self) -> Catalog:
        assert self._case and self._case.catalog
        return self._case.catalog

    def see(self, event: Event) -> None:
        if isinstance(event, Working | Notice):
            return
        if isinstance(event, Began | Ended) and not self._opened:
            self._open(event.run)
        if isinstance(event, Sampled):
            self._sampled(event)
        elif isinstance(event, Ended):
            self._update(event.run)
            if event.run.ok:
                self._say(
                    f"Done: {WORDS[str(event.run.stop)]}. {wording.headline(event.run)}; r runs it again.", "good"
                )
            else:
                more = " Save the file to try again." if event.run.path else ""
                self._say(f"{event.run.status.upper()}: {event.run.message}.{more}", "bad")

    def _open(self, run: Run) -> None:
        app, state = self._app, self._app.live
        assert self._case
        self._opened = True
        if self._case.site or not app.case.site or app.case.setup.target != self._case.setup.target:
            app.case = (
                self._case
                if self._case.config or not run.config
                else replace(self._case, config=run.config, source="given")
            )
        if app.wanted is self._order.setup or app.wanted is None:
            app.wanted = self._case.setup
        earlier = [each for each in state.runs if each.time_ns or not each.ok][: MAX_RUNS - 1]
        previous = next((each for each in earlier if each.time_ns), None)
        self._mark = self._order.cause or (_change(previous, run) if previous else "")
        app.live = replace(state, runs=(run, *earlier), previous=previous, iterations=(), serial=state.serial + 1)
        if run.ok:
            checked = "Verified" if run.verified else "Not verified, as the case has no expect"
            self._say(
                f"{self._mark + ': ' if self._mark else ''}{checked}; measuring.", "text" if run.verified else "warn"
            )

    def _update(self, run: Run, **more: object) -> None:
        state = self._app.live
        if not run.ok:  # its samples were those of a broken kernel
            more = {"columns": tuple(each for each in state.columns if each.serial != state.serial), "iterations": ()}
        self._app.live = replace(state, runs=(run, *state.runs[1:]), **more)  # type: ignore[arg-type]

    def _sampled(self, event: Sampled) -> None:
        state, run, batch = self._app.live, event.run, event.batch
        time_ns = stats.median(batch.times_ns)
        column = Column(
            state.serial,
            state.runs[0].work,
            time_ns,
            len(batch.times_ns),
            batch.clock_hz,
            event.warmup,
            event.flagged,
            self._mark,
        )
        self._mark, shown = "", 0 if event.warmup else min(MAX_ITERATIONS, len(batch.times_ns))
        latest = [
            Iteration(
                run.samples - back,
                float(batch.times_ns[-1 - back]),
                None if batch.wall_ns is None else float(batch.wall_ns[-1 - back]),
                batch.clock_hz,
                event.flagged,
            )
            for back in range(shown)
        ]
        self._update(
            run,
            columns=(*state.columns[1 - MAX_COLUMNS :], column),
            iterations=(*latest, *state.iterations)[:MAX_ITERATIONS],
        )
        if not event.warmup:
            self._remark(event, time_ns)

    def _remark(self, event: Sampled, time_ns: float) -> None:
        """Says in words what has just happened."""
        run, state, clock_hz = event.run, self._app.live, event.batch.clock_hz
        which = (
            f"Iteration {run.samples:,}" if len(event.batch.times_ns) == 1 else f"The iterations up to {run.samples:,}"
        )
        if not self._judged and run.elapsed_ns > _JUDGED_AFTER_S * 1e9 and run.samples >= 5:
            self._judged = True
            if state.previous and (words := against(state.previous, run)):
                cause = next(
                    (each.mark for each in state.columns if each.serial == state.serial and each.mark), "This run"
                )
                self._say(
                    f"{cause}: {wording.headline(run)}, {words} (was {wording.headline(state.previous)}).", "text"
                )
        elif event.flagged:
            fell = (
                f"the clock fell to {clock_hz / 1e9:.2f} GHz" if clock_hz and not run.gpu else "the GPU was throttled"
            )
            self._say(f"{which} took {duration(time_ns)} while {fell}. Flagged, and kept.", "warn", passing=True)
        elif run.samples > 10 and time_ns > 1.5 * run.median_ns:
            cause = next(iter(run.machine.warnings()), "the clock was steady")
            self._say(
                f"{which} took {duration(time_ns)}, {time_ns / run.median_ns:.1f}× the median; {cause}.",
                "warn",
                passing=True,
            )
        elif run.stop != self._stop and run.stop:
            words = (
                "The estimate has settled" if run.stop == "converged" else "This is as quiet as it gets (noise plateau)"
            )
            self._say(
                f"{words}: {wording.headline(run)} {wording.uncertainty(run)} after {run.samples:,} samples.",
                "good",
                passing=True,
            )
            self._stop = run.stop if self._app.driver.status.tone == "good" else None


def against(other: Run, run: Run) -> str | None:
    """How `run` compares with an earlier one: by time for the same work, else by the rate that they share."""
    if not (other.time_ns and run.time_ns):
        return None
    if other.problem == run.problem and other.shape == run.shape:
        gap = across_runs(other, run)
        assert gap.speedup
        unclear = gap.low and gap.high and gap.low <= 1 <= gap.high
        return f"{gap.speedup:.2f}×, within noise" if unclear else ratio(gap.speedup)
    for metric in run.metrics:
        if (new := run.rate(metric)) and (old := other.rate(metric)):
            return f"{new / old:.2f}× the {METRICS[metric]}"
    return None


def _change(old: Run, new: Run) -> str:
    aspects: Sequence[Callable[[Run], object]] = (
        lambda run: run.name,
        lambda run: run.device,
        lambda run: shape_brief(run.shape),
        lambda run: config_brief(
            {name: value for name, value in run.config.items() if old.config.get(name) != new.config.get(name)}
        ),
        lambda run: run.cache,
    )
    return next((f"{words(old)} → {words(new)}" for words in aspects if words(old) != words(new)), "restart")


def _workgroups(lab: Lab, began: Began, setup: Setup) -> Job[list[tuple[int, ...]]]:
    if "workgroup" not in began.spec.config:
        return []
    fixed = {name: [value] for name, value in began.spec.config.items() if name != "workgroup"}
    try:
        space = (yield from lab.runner.ask(Enumerate((began.spec.site,), fixed), setup.timeout_s)).space
    except (KernelFault, UsageError):
        return []
    return sorted(map(tuple, space.workgroups().tolist()), key=workgroup_order)


def _folder_key() -> str:
    return f"last case:{os.getcwd()}"


def _remembered(setup: Setup) -> dict[str, object]:
    """The workgroup and parameters are left out, so that the next launch gets pick's best."""
    return {"target": str(setup.target), "shape": setup.shape, "device": setup.device}


def _last_case(lab: Lab, defaults: Setup) -> Job[Setup]:
    """Options on the command line apply on top of it."""
    last = lab.store.setting(_folder_key())
    yield from lab.report_trouble()
    if not last:
        return defaults
    try:
        target = Target.of(last["target"])
    except UsageError:  # its file has gone
        return defaults
    return replace(
        defaults, target=target, shape=defaults.shape or last["shape"], device=defaults.device or last["device"]
    )
