"""Sweep: rate against size for several targets, drawn as the points arrive."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from kbench.engine import parsing, roofs, shapesets
from kbench.engine.errors import UsageError
from kbench.engine.events import Event, Job, Progress
from kbench.engine.formats.documents import Document, of_sweep
from kbench.engine.jobs.sweep import Method, Sweep, Swept, sweep
from kbench.engine.lab import Lab
from kbench.engine.record import Run
from kbench.engine.setup import Setup
from kbench.engine.target import Target
from kbench.engine.text import METRICS, config_brief, counted, duration, figure, minutes, shape_brief

from .. import wording
from ..chrome import Hint
from ..driver import Driver
from ..widgets import bars
from ..widgets.dialogs import Picker, Prompt
from ..widgets.panel import Drawn, Line, cut, wrapped
from ..widgets.plot import MARKERS, TONES, Plot, Series
from ..widgets.table import Column, Row, Table
from .view import View

_COLUMNS = (
    Column("target"),
    Column("shape"),
    Column("config", optional=2),
    Column("rate", True),
    Column("median", True, 1),
    Column("check"),
)
_MOST_DRAWN = 150
_REPLOT_S = 1.0


@dataclass(eq=False)
class SweepTask:
    """Its points are added in place, as there may be 27,000 of them; the view copies what it needs."""

    driver: Driver
    setups: Sequence[Setup]
    shapes: str
    method: Method
    view: str = "sweep"
    points: dict[int, Swept] = field(default_factory=dict)
    progress: Progress | None = None
    result: Sweep | None = None

    def job(self, lab: Lab) -> Job[str]:
        self.result = result = yield from sweep(lab, self.setups, self.shapes, self.method)
        self.progress, failures = None, [run for run in result.runs if not run.ok]
        totals = [f"{each.target} runs the whole model in {duration(each.time_ns)}" for each in result.totals]
        failed = [f"{len(failures):,} failed, as in: {failures[0].message}"] if failures else []
        self.driver.say(
            "; ".join([f"Swept {counted(len(result.runs), 'point')}", *totals, *failed]) + ".",
            "warn" if failures else "good",
        )
        return "DONE" if len(failures) < len(result.runs) else "FAILED"

    def see(self, event: Event) -> None:
        if isinstance(event, Swept):
            self.points[event.number] = event
        elif isinstance(event, Progress):
            self.progress = event

    def refused(self, error: UsageError) -> None:
        pass


class SweepView(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "shapes", "Shapes", id="sweep.shapes", tooltip="Type the set of shapes, and sweep it"),
        Binding("a", "targets", "Targets", id="sweep.targets", tooltip="Add or remove a target"),
    ]

    def __init__(self) -> None:
        super().__init__(id="sweep")
        self._sweep: SweepTask | None = None
        self._shapes: str | None = None
        self._others: list[Target] | None = None
        self._problem: object = None
        self._sizes: Sequence[str] = ()
        self._points: dict[int, Swept] = {}
        self._order: list[int] = []
        self._series: list[str] = []
        self._plotted = 0.0
        self._plot, self._table = Plot(), Table("No point yet.", id="points")
        self._detail = Drawn(self._detail_lines, classes="detail")

    def compose(self) -> ComposeResult:
        yield Horizontal(self._plot, self._detail, id="sweep-top")
        yield self._table

    def hints(self) -> Sequence[Hint]:
        keys = [("s", "Shapes"), ("a", "Targets"), ("enter", "Live")]
        return [self.space_hint("Start"), *((key, word, f"app.press('{key}')") for key, word in keys)]

    def document(self) -> Document:
        if not (self._sweep and self._points):
            raise UsageError("there is no point to export yet")
        return of_sweep(self._sweep.result or Sweep([self._points[number].run for number in self._order]))

    def _plan(self) -> tuple[list[Target], str]:
        """The case's kernel beside its reference, over a range that suits it, until the user says otherwise."""
        site = self.kbench.case.known
        if (problem := (site.target.path, site.problem.name)) != self._problem:
            self._problem, self._shapes, self._others = problem, None, None
        if self._others is None:
            self._others = [replace(site.target, variant="reference")] if "reference" in site.problem.variants else []
        sizes = site.problem.sizes
        largest = max((int(site.shape[key]) for key in sizes), default=1)
        usual = (
            "cubes"
            if len(sizes) == 3
            else f"{sizes[0]}={max(1, min(1024, largest // 64))}..{4 * largest}"
            if len(sizes) == 1
            else f"8..{min(4096, 2 * max(8, largest))}"
        )
        return list(dict.fromkeys([site.target, *self._others])), self._shapes or usual

    def begin(self, fresh: bool) -> None:
        (targets, shapes), case, plan = self._plan(), self.kbench.case, self.kbench.launch.plan
        setups = [replace(case.setup, target=target, workgroup=None, params={}) for target in targets]
        method = Method(cluster=plan.cluster if plan else None, fresh=fresh)
        self._sweep = task = SweepTask(self.kbench.driver, setups, shapes, method)
        self._sizes = case.known.problem.sizes
        self.kbench.driver.start(lambda: task)
        self.kbench.say(f"Sweeping {shapes}: {method.passes} passes in random order; each shape keeps its best.")

    def action_shapes(self) -> None:
        def read(text: str) -> tuple[str, str]:
            problem = self.kbench.case.known.problem
            shapes = shapesets.expand(problem, text)
            for each in (*shapes[:50], shapes[-1]):
                parsing.shape(problem, each)
            return text.strip(), counted(len(shapes), "shape")

        def choose(shapes: str) -> None:
            self._shapes = shapes
            self.begin(fresh=False)

        with self.kbench.refusals():
            hint = f"{', '.join(shapesets.NAMED)}; a range such as n=1k..16M or 64..512:64; or a CSV file."
            self.kbench.ask(Prompt("Shapes", self._plan()[1], hint, read), choose)

    def action_targets(self) -> None:
        def toggle(target: Target) -> None:
            others = self._others or []
            self._others = [each for each in others if each != target] if target in others else [*others, target]
            self.kbench.say(f"Targets: {', '.join(map(str, self._plan()[0]))}. r sweeps them.")

        with self.kbench.refusals():
            (first, *others), site = self._plan()[0], self.kbench.case.known
            targets = [target for name in site.problem.variants if (target := replace(first, variant=name)) != first]
            self.kbench.ask(
                Picker(
                    "Add or remove a target", [(str(each), "in the sweep" * (each in others), each) for each in targets]
                ),
                toggle,
            )

    def on_table_chosen(self, event: Table.Chosen) -> None:
        self.kbench.send_to_live(self._points[self._order[event.row]].run)

    def paint(self) -> None:
        task = self._sweep
        self._points = points = dict(task.points) if task else {}
        self._order = sorted(points)
        self._table.show(_COLUMNS, len(self._order), self._rows)
        self._table.entitle("Points", "enter: use in Live")
        progress = task and task.progress
        if not progress or time.monotonic() - self._plotted > _REPLOT_S * (1 + len(points) / 5000):
            self._plotted = time.monotonic()
            self._draw([points[number] for number in self._order])
        metric = next((point.run.metrics[0] for point in points.values() if point.run.metrics), None)
        state = f" · {progress.label} · {minutes(progress.seconds_left or 0)} left" if progress else ""
        legend = "  ".join(
            f"{MARKERS[at % len(MARKERS)]} {name.rpartition('/')[2]}" for at, name in enumerate(self._series)
        )
        title = (
            f"{METRICS[metric] if metric else 'Calls per second'} by size · {task.shapes}{state}"
            if task and points
            else "Sweep · space starts it"
        )
        self._plot.entitle(title, legend)
        self._detail.entitle("Sweep")
        self._detail.redraw()

    def _side(self, run: Run) -> float:
        """The side of a cube of the same volume."""
        return (
            statistics.geometric_mean(int(run.shape[key]) for key in self._sizes)
            if self._sizes
            else max(1, run.work.footprint_bytes)
        )

    def _draw(self, points: Sequence[Swept]) -> None:
        groups: dict[str, list[Run]] = {}
        for point in points:
            groups.setdefault(point.series, []).extend([point.run] * point.run.ok)
        self._series, series, footprints = list(groups), [], dict[int, float]()
        for at, runs in enumerate(groups.values()):
            runs = runs[:: len(runs) // _MOST_DRAWN + 1]
            xy = sorted(
                (self._side(run), (run.rate(run.metrics[0]) or 0) if run.metrics else 1e9 / run.median_ns)
                for run in runs
            )
            footprints |= {run.work.footprint_bytes: self._side(run) for run in runs if run.work.footprint_bytes}
            curve = (
                all(len({run.shape[key] for key in self._sizes}) <= 1 for run in runs)
                or len({x for x, _ in xy}) == len(xy) < 20
            )
            series.append(
                Series(
                    [x for x, _ in xy], [y for _, y in xy], TONES[at % len(TONES)], MARKERS[at % len(MARKERS)], curve
                )
            )
        known = np.log(sorted(footprints.items())) if footprints else None
        rules = [
            (math.exp(np.interp(math.log(size), known[:, 0], known[:, 1])), name)
            for name, size in roofs.cache_sizes()
            if known is not None and min(footprints) < size < max(footprints)
        ]
        self._plot.show(series, rules)

    def _rows(self, start: int, stop: int) -> list[Row]:
        rows: list[Row] = []
        for point in (self._points[number] for number in self._order[start:stop]):
            run = point.run
            check = wording.check_mark(run) if run.ok else f"{run.status}: {run.message}"
            cells = (
                point.series.rpartition(":")[2],
                shape_brief(run.shape),
                config_brief(run.config),
                wording.headline(run) if run.ok else "-",
                duration(run.median_ns),
                check,
            )
            rows.append((cells, "text" if run.ok else "bad"))
        return rows

    def _detail_lines(self, width: int, height: int) -> list[Line]:
        if not (task := self._sweep):
            return wrapped(
                "space sweeps the current kernel and its reference. s chooses the shapes, and a the targets.",
                "muted",
                width,
            )
        lines: list[Line] = [
            [
                (f"{MARKERS[at % len(MARKERS)]} ", TONES[at % len(TONES)]),
                (cut(name.rpartition(":")[2], width - 2), "text"),
            ]
            for at, name in enumerate(self._series)
        ]
        lines += [[("┊ where the arrays fill a cache", "muted")], []]
        if progress := task.progress:
            lines += [
                [
                    (bars.across(progress.done / progress.total, width - 5), "two"),
                    (f" {progress.done / progress.total:>4.0%}", "text"),
                ]
            ]
        for total in task.result.totals if task.result else ():
            lines += wrapped(
                f"{total.target}, whole model: {duration(total.time_ns)}, {figure(total.gflops)} GFLOPS",
                "strong",
                width,
            )
        return lines
