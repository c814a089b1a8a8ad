"""Carries out an order for Live: works out which case it comes to, and runs that until another job takes over."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from kbench.engine import history, roofs
from kbench.engine.errors import KernelFault, UsageError
from kbench.engine.events import Event, Job
from kbench.engine.jobs.run import Began, Ended, Pace, meter_for, run_site
from kbench.engine.lab import Lab
from kbench.engine.meter import Sampled, blank, failed
from kbench.engine.protocol import Catalog, Describe, Enumerate, Site
from kbench.engine.record import Run
from kbench.engine.setup import Setup, named, sites

from .. import last_case
from ..case import Case, workgroup_order
from ..driver import Task
from .live_feed import Feed
from .live_state import Order

if TYPE_CHECKING:
    from ..app import KbenchApp

# Its warm-up is short, since its median soon leaves any slow start behind, and a person is waiting.
_PACE = Pace(warmup_s=0.05, batch_s=0.08, capacity=1 << 16, endless=True)


class LiveTask(Task):
    view = "live"

    def __init__(self, app: KbenchApp, order: Order) -> None:
        self._app, self._order = app, order
        self._case: Case | None = None
        self._feed: Feed | None = None

    def job(self, lab: Lab) -> Job[str]:
        setup = self._order.setup or last_case.recall(lab.store, self._app.defaults)
        yield from lab.report_trouble()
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
        limits = self._app.launch.limits
        job = run_site(lab, site, setup, limits, Pace() if limits else _PACE)
        try:
            while True:
                if isinstance(event := next(job), Began):
                    workgroups = yield from _workgroups(lab, event, setup)
                    self._case = Case(setup, catalog, site, event.spec.config, event.run.config_source, workgroups)
                    last_case.remember(lab.store, setup)
                yield event
        except StopIteration as stop:
            return "DONE" if stop.value.ok else "FAILED"
        except GeneratorExit:
            if self._feed:
                self._feed.stopped()
            raise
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
        app, order, case = self._app, self._order, self._case
        if order.launch and order.setup is None and case and case.setup != app.defaults:
            app.driver.start(lambda: LiveTask(app, order._replace(setup=app.defaults)))
        elif order.launch and case and case.catalog and any(each.variants for each in case.catalog.problems.values()):
            app.refuse_launch(error)
        elif app.wanted is order.setup and app.case.site:
            app.wanted = app.case.setup

    def see(self, event: Event) -> None:
        if isinstance(event, Began | Ended) and not self._feed:
            self._adopt(event.run)
            self._feed = Feed(self._app, event.run, self._order.cause)
        if self._feed and isinstance(event, Sampled):
            self._feed.sampled(event)
        elif self._feed and isinstance(event, Ended):
            self._feed.ended(event.run)

    def _adopt(self, run: Run) -> None:
        """Makes this the app's case. After a broken save, the case that last loaded stays, so that its keys work."""
        app, case = self._app, self._case
        assert case
        if case.site or not app.case.site or app.case.setup.target != case.setup.target:
            app.case = case if case.config or not run.config else replace(case, config=run.config, source="given")
        if app.wanted is self._order.setup or app.wanted is None:
            app.wanted = case.setup


def _workgroups(lab: Lab, began: Began, setup: Setup) -> Job[list[tuple[int, ...]]]:
    if "workgroup" not in began.spec.config:
        return []
    fixed = {name: [value] for name, value in began.spec.config.items() if name != "workgroup"}
    try:
        space = (yield from lab.runner.ask(Enumerate((began.spec.site,), fixed), setup.timeout_s)).space
    except (KernelFault, UsageError):
        return []
    return sorted(map(tuple, space.workgroups().tolist()), key=workgroup_order)
