"""Live: the running case as charts, a result, and tables of iterations and runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from kbench.engine.errors import UsageError
from kbench.engine.text import METRICS, config_brief, figure, percent, shape_brief, time_unit

from .. import wording
from ..chrome import Hint
from ..widgets import bars
from ..widgets.panel import Drawn, Line, Panel, wrapped
from ..widgets.table import Column, Row, Table
from . import live_result
from .live_state import Column as Batch
from .live_state import LiveState
from .view import View

if TYPE_CHECKING:
    from kbench.engine.formats.documents import Document

_RUN_COLUMNS = (
    Column("kernel"),
    Column("shape"),
    Column("config"),
    Column("rate", True),
    Column("spread", True, 1),
    Column("check"),
)


class LiveView(View, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "m", "metric", "Metric", id="live.metric", tooltip="Switch the headline: GFLOPS, GB/s, items/s or time"
        ),
        Binding("b", "baseline", "Baseline", id="live.baseline", tooltip="Compare later runs with this one"),
        Binding("tab", "tables", "Runs", id="live.tables", tooltip="Move between the iterations and the runs so far"),
    ]

    def __init__(self) -> None:
        super().__init__(id="live")
        self._state = LiveState()
        self._chosen_metric = ""
        self._frames = 0
        self._rate, self._time = Drawn(self._rate_chart, id="rate"), Drawn(self._time_chart, id="time")
        self._clock, self._both = Drawn(self._clock_chart, id="clock"), Drawn(self._sparklines, id="both")
        self._result = Drawn(lambda width, height: live_result.result(self._state, self._metric, width), id="result")
        self._spread = Drawn(self._histogram, id="distribution")
        self._machine = Drawn(lambda width, height: live_result.machine(self._state.run, width), id="machine")
        self._iterations, self._runs = Table("No sample yet.", id="iterations"), Table("No run yet.", id="runs")
        self._iterations.can_focus = False

    def compose(self) -> ComposeResult:
        yield Horizontal(self._rate, self._result, id="first")
        yield Horizontal(self._time, self._spread, id="second")
        yield Horizontal(self._clock, self._machine, id="third")
        yield self._both
        yield Horizontal(self._iterations, self._runs, id="tables")

    def begin(self, fresh: bool) -> None:
        self.kbench.run_live(self.kbench.wanted, cause="restart")

    def hints(self) -> Sequence[Hint]:
        site = self.kbench.case.site
        step = (
            "Threads"
            if site and site.variant.threaded
            else "Workgroup"
            if site and site.variant.kind == "opencl"
            else ""
        )
        return [
            self.space_hint("Start"),
            ("r", "Restart", "app.restart"),
            ("[ ]", "Shape", "app.case('larger')"),
            *([("- +", step, "app.case('next')")] if step else []),
            ("i", "Inspect", "app.case('inspect')"),
            ("b", "Baseline", "app.press('b')"),
        ]

    def document(self) -> Document:
        from kbench.engine.formats.documents import of_runs

        if not self.kbench.live.runs:
            raise UsageError("there is no run to export yet")
        return of_runs(self.kbench.live.runs[::-1])

    @property
    def _metric(self) -> str:
        return self._chosen_metric if self._chosen_metric in self._metrics else self._metrics[0]

    @property
    def _metrics(self) -> list[str]:
        return [*(self._state.run.metrics if self._state.run else ()), "time"]

    def action_metric(self) -> None:
        metrics = self._metrics
        self._chosen_metric = metrics[(metrics.index(self._metric) + 1) % len(metrics)]
        self.enter()

    def action_tables(self) -> None:
        self.toggle_class("-runs")
        (self._runs if self.has_class("-runs") else self).call_after_refresh(
            (self._runs if self.has_class("-runs") else self).focus
        )

    def action_baseline(self) -> None:
        from kbench.engine import history

        run, lab = (
            self._state.runs[self._runs.cursor if self._runs.has_focus else 0] if self._state.runs else None,
            self.kbench.driver.lab,
        )
        with self.kbench.refusals():
            if not (run and run.time_ns and lab):
                raise UsageError("there is no measured run to make the baseline")
            history.set_baseline(lab.store, stored := run if run.id else lab.store.add(run))
            self.kbench.baseline = stored
            self.kbench.say(f"The baseline is now {stored.target} at {wording.headline(stored)}.", "good")

    def on_table_chosen(self, event: Table.Chosen) -> None:
        self.kbench.send_to_live(self._state.runs[event.row])

    def enter(self) -> None:
        self._frames = -1
        self.paint()

    def paint(self) -> None:
        before, self._state = self._state, replace(self.kbench.live, baseline=self.kbench.baseline)
        self._frames += 1
        panels: list[Panel] = [self._rate, self._result, self._time, self._clock, self._both]
        # Text that changes four times a second cannot be read, and it costs as much to draw as the charts.
        moving = self.kbench.driver.activity.running and not self.kbench.driver.activity.paused
        if self._frames % 2 == 0 or not moving or not before.iterations or before.serial != self._state.serial:
            panels += [self._spread, self._machine]
            self._show_tables()
        for panel in panels:
            panel.redraw()
        self._entitle()

    def _entitle(self) -> None:
        run, state, compact = self._state.run, self._state, not self._result.size.width
        name = METRICS.get(self._metric) or f"Time, {self._unit[0]}"
        each = "per iteration" if not state.columns or state.columns[-1].samples == 1 else "by batch of iterations"
        if run and not run.ok:
            self._rate.entitle(f"{run.status.upper()}: {run.target}")
        elif compact and run and run.time_ns:
            self._rate.entitle(live_result.summary(state, self._metric), live_result.standing(run)[0])
        else:
            self._rate.entitle(f"{name} {each}" if run else "Speed")
        whose, source = "GPU" if run and run.gpu else "CPU", run.clock.source if run and run.time_ns else "measured"
        machine = run.machine if run else None
        said = (
            f"; OS says {machine.os_mhz / 1e3:.2f}, {machine.os_source}"
            if machine and machine.os_mhz and whose == "CPU"
            else ""
        )
        self._clock.entitle(
            f"{whose} clock, GHz ({source}{said})" if source != "nominal" else "Clock: this GPU has no sensor"
        )
        self._time.entitle(f"Time {each}, {self._unit[0]}")
        time_top, clock_top = (bars.tick(scaled(self._both)[1]) for scaled in (self._times, self._clocks))
        self._both.entitle(f"{self._unit[0]} (0-{time_top}) and {whose} GHz (0-{clock_top}, {source}{said})")
        self._result.entitle("Result")
        self._spread.entitle("Distribution")
        self._machine.entitle("Machine")
        self._iterations.entitle("Iterations", "tab: runs" if compact else "newest first")
        self._runs.entitle("Runs", "enter: run again" if self._runs.has_focus else "tab: choose one")

    @property
    def _unit(self) -> tuple[str, float]:
        run, columns = self._state.run, self._state.columns
        return time_unit(run.median_ns if run and run.time_ns else columns[-1].time_ns if columns else 1e6)

    def _shown(self, panel: Panel) -> Sequence[Batch]:
        return self._state.columns[-max(1, panel.size.width - bars.AXIS_WIDTH) :]

    def _scaled(
        self, shown: Sequence[Batch], values: Sequence[float | None], tone: str
    ) -> tuple[list[bars.Bar], float]:
        """The scale follows the current run: another run, or an outlier, may stretch it only so far."""
        own = sorted(
            value for batch, value in zip(shown, values, strict=True) if value and batch.serial == shown[-1].serial
        )
        top = min(max(filter(None, values)), 3 * own[len(own) // 2]) if own else 0
        tones = ["muted" if batch.warmup else "warn" if batch.flagged else tone for batch in shown]
        return list(zip(values, tones, strict=True)), bars.round_up(top * 1.02)

    def _times(self, panel: Panel) -> tuple[list[bars.Bar], float]:
        shown, length_ns = self._shown(panel), self._unit[1]
        return self._scaled(shown, [batch.time_ns / length_ns for batch in shown], "two")

    def _clocks(self, panel: Panel) -> tuple[list[bars.Bar], float]:
        shown = self._shown(panel)
        return self._scaled(shown, [batch.clock_hz and batch.clock_hz / 1e9 for batch in shown], "three")

    def _rate_chart(self, width: int, height: int) -> list[Line]:
        run, shown, metric = self._state.run, self._shown(self._rate), self._metric
        if run and not run.ok:
            return [*wrapped(str(run.message), "bad", width), [], *wrapped((run.detail or "")[:4000], "muted", width)]
        if not shown:
            return wrapped("Waiting for the first sample. A first compile takes a few seconds.", "muted", width)
        rates = [batch.work.rate(metric, batch.time_ns) for batch in shown] if metric != "time" else []
        drawn = self._scaled(shown, rates, "one") if rates else self._times(self._rate)
        return [*bars.chart(*drawn, height - 1), bars.marks([batch.mark for batch in shown], width - bars.AXIS_WIDTH)]

    def _time_chart(self, width: int, height: int) -> list[Line]:
        return bars.chart(*self._times(self._time), height) if self._state.columns else []

    def _clock_chart(self, width: int, height: int) -> list[Line]:
        return bars.chart(*self._clocks(self._clock), height) if self._state.columns else []

    def _sparklines(self, width: int, height: int) -> list[Line]:
        drawn = [self._times(self._both), self._clocks(self._both)] if self._state.columns else []
        return [[(f"{figure(each[-1][0])[:5]:>5} ┤", "muted"), *bars.rows(each, top, 1)[0]] for each, top in drawn]

    def _histogram(self, width: int, height: int) -> list[Line]:
        return bars.histogram(self._state.run.times, width, height) if self._state.run else []

    def _show_tables(self) -> None:
        state, metric, (unit, length_ns) = self._state, self._metric, self._unit
        run, walls = state.run, bool(state.iterations and state.iterations[0].wall_ns)
        rated = metric != "time"

        def iterations(start: int, stop: int) -> list[Row]:
            assert run
            rows: list[Row] = []
            for each in state.iterations[start:stop]:
                note = "clock" if each.flagged else "slow" if each.time_ns > 1.5 * run.median_ns else ""
                cells = [f"{each.number:,}", figure(each.time_ns / length_ns, 4)]
                cells += [figure(each.wall_ns and each.wall_ns / length_ns, 4)] if walls else []
                cells += [figure(run.work.rate(metric, each.time_ns))] if rated else []
                rows.append(
                    ([*cells, f"{each.clock_hz / 1e9:.2f}" if each.clock_hz else "-", note], "warn" if note else "text")
                )
            return rows

        def runs(start: int, stop: int) -> list[Row]:
            return [
                (
                    (
                        each.name,
                        shape_brief(each.shape).replace("float", "f"),
                        config_brief(each.config),
                        wording.headline(each, metric) if each.ok else "-",
                        percent(each.spread),
                        wording.check_mark(each),
                    ),
                    "bad" if not each.ok else "strong" if each is run else "text",
                )
                for each in state.runs[start:stop]
            ]

        titles = ["#", f"kernel {unit}", *([f"wall {unit}"] * walls), *([METRICS.get(metric, "")] * rated), "GHz"]
        self._iterations.show(
            [*(Column(f"{title:>4}", True) for title in titles), Column("note", optional=1)],
            len(state.iterations),
            iterations,
        )
        self._runs.show(_RUN_COLUMNS, len(state.runs), runs)
