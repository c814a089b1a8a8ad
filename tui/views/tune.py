"""Tune: a heat map that fills in as the search goes, and the user's hand on that search."""

import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from kbench.engine.errors import UsageError
from kbench.engine.events import Job
from kbench.engine.formats.documents import Document, of_tuning
from kbench.engine.jobs import tune_live, tune_replay
from kbench.engine.jobs.tune import Plan, Steering, Tuning, score
from kbench.engine.lab import Lab
from kbench.engine.protocol import Config
from kbench.engine.record import Run
from kbench.engine.setup import Setup
from kbench.engine.space import Rule, Space
from kbench.engine.text import METRICS, config_brief, duration, minutes, pairs

from .. import wording
from ..chrome import Hint
from ..widgets import bars
from ..widgets.dialogs import Picker
from ..widgets.panel import Drawn, Line, cut, wrapped
from ..widgets.table import Column, Row, Table
from .tune_map import HeatMap, Projection, short
from .tune_task import TuneState, TuneTask
from .view import View

_BOARD = Column("#", True), Column(" "), Column("configuration"), Column("speed", True), Column("of best", True, 1)


class TuneView(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("m", "measure", "Measure now", id="tune.measure", tooltip="Measure the cell under the cursor now"),
        Binding("enter", "use", "Use in Live", id="tune.use", tooltip="Send the cell under the cursor to Live"),
        Binding("f", "rules", "Pin or exclude", id="tune.rules", tooltip="Pin or exclude a value, or lift that"),
        Binding("a", "axes", "Axes", id="tune.axes", tooltip="Choose the map's two axes"),
        Binding("z", "stop", "Stop", id="tune.stop", tooltip="Stop searching, and re-measure the best so far"),
    ]

    def __init__(self) -> None:
        super().__init__(id="tune")
        self._published = self._state = TuneState()
        self._steering = Steering()
        self._setup: Setup | None = None
        self._rules: list[Rule] = []
        self._axes: tuple[str, ...] = ()
        self._projection: Projection | None = None
        self._trials: dict[int, Run] = {}
        self._ranked: list[int] = []
        self._marks: dict[int, str] = {}
        self._map, self._board = HeatMap(id="map"), Table("No trial yet.", id="board")
        self._detail, self._curve = Drawn(self._detail_lines, classes="detail"), Drawn(self._curve_lines, id="curve")
        self._cell = Drawn(self._cell_lines, id="cell")

    def compose(self) -> ComposeResult:
        yield Horizontal(self._map, self._detail, id="tune-top")
        yield self._cell
        yield Horizontal(self._board, self._curve, id="tune-bottom", classes="extra")

    def hints(self) -> Sequence[Hint]:
        keys = [("m", "Measure"), ("f", "Pin"), ("a", "Axes"), ("z", "Stop"), ("enter", "Live")]
        return [self.space_hint("Start"), *((key, word, f"app.press('{key}')") for key, word in keys)]

    def document(self) -> Document:
        if not self._state.trials:
            raise UsageError("there is no trial to export yet")
        return of_tuning(
            self._state.tuning or Tuning(None, [], list(self._state.trials.values()), recorded=self._state.recorded)
        )

    def begin(self, fresh: bool) -> None:
        setup = replace(self.kbench.asked_case.setup, workgroup=None, threads=None, params={})
        if setup != self._setup:
            self._setup, self._rules, self._projection = setup, [], None
        self._start(replace(self.kbench.launch.plan or Plan(), fresh=fresh), Steering())

    def _start(self, plan: Plan, steering: Steering) -> None:
        setup, replay, known = self._setup, self.kbench.launch.replay, {} if plan.fresh else self._state.trials
        self._steering, steering.rules = steering, self._rules

        def tune(lab: Lab) -> Job[Tuning]:
            assert setup
            return (
                tune_replay.replay(replay, plan, steering, known)
                if replay
                else tune_live.tune(lab, setup, plan, (), steering)
            )

        self.kbench.driver.start(
            lambda: TuneTask(self.kbench.driver, tune, lambda state: setattr(self, "_published", state))
        )

    @property
    def _searching(self) -> bool:
        activity, progress = self.kbench.driver.activity, self._published.progress
        return (
            activity.running and activity.view == "tune" and not (progress and progress.label != self._published.name)
        )

    def paint(self) -> None:
        state = self._state = self._published
        if space := state.space:
            if not self._projection or self._projection.space is not space:
                self._project(space)
            assert self._projection
            self._rank(space, self._projection.allowed)
            self._map.show(self._projection, self._trials, self._marks, state.flying)
        else:  # nothing yet, or a tuning that failed before it had a space
            self._projection = self._map.projection = None
            self._trials, self._ranked, self._marks = {}, [], {}
            self._map.redraw()
        self._board.show(_BOARD, len(self._ranked), self._board_rows)
        for panel in (self._detail, self._curve, self._cell):
            panel.redraw()
        unit = next((METRICS[run.metrics[0]] for run in state.trials.values() if run.metrics), "Time")
        count = f" · {len(state.trials):,} of {len(state.space):,}" if state.space else ""
        left = f" · {minutes(state.progress.seconds_left or 0)} left" if state.progress and self._searching else ""
        title = f"{'RECORDED ' * state.recorded}{unit} · {state.name}{count}{left}" if state.space else "Tune"
        self._map.entitle(title, "░▒▓█ slow to fast  * best  = tied  ✗ failed  · untried" * bool(state.space))
        self._board.entitle("Leaderboard")
        self._curve.entitle("Best so far, % of the best")
        self._detail.entitle("Search")

    def _project(self, space: Space) -> None:
        varied = [name for name, values in zip(space.names, space.values, strict=True) if len(values) > 1]
        names = self._axes if self._axes and set(self._axes) <= set(varied) else varied[:2]
        axes = [space.names.index(name) for name in names]
        # A lone axis runs down the map, where there is room for its values.
        across, down = axes if len(axes) == 2 else (None, axes[0] if axes else None)
        self._projection = Projection(space, across, down, space.allowed_by(self._rules))

    def _rank(self, space: Space, allowed: NDArray[np.bool_]) -> None:
        """The final's figures replace the quick trials' own."""
        tuning = self._state.tuning
        self._trials, self._marks = dict(self._state.trials), {}
        for run in [tuning.best, *tuning.ties] if tuning and tuning.best else ():
            if (row := space.row(run.config)) is not None:
                self._trials[row], self._marks[row] = run, "=" if self._marks else "*"
        self._trials |= {
            row: run for run in (tuning.beaten if tuning else ()) if (row := space.row(run.config)) is not None
        }
        rows = [row for row in self._trials if row not in self._marks and allowed[row]]
        self._ranked = [*self._marks, *sorted(rows, key=lambda row: score(self._trials[row]))]
        if not self._marks and self._ranked and self._trials[self._ranked[0]].ok:
            self._marks = {self._ranked[0]: "*"}

    def _board_rows(self, start: int, stop: int) -> list[Row]:
        best_ns, rows = score(self._trials[self._ranked[0]]), list[Row]()
        # A quick trial ran at another time than the final, and so at another clock: the two do not compare.
        decided = bool(self._state.tuning and not self._state.recorded)
        for place, row in enumerate(self._ranked[start:stop], start + 1):
            run, mark = self._trials[row], self._marks.get(row, "")
            cells = (
                str(place),
                mark,
                config_brief(run.config),
                wording.headline(run),
                "" if not run.ok else "quick" if decided and run.kind == "trial" else f"{best_ns / score(run):.0%}",
            )
            rows.append((cells, "good" if mark else "text" if run.ok else "bad"))
        return rows

    def _curve_lines(self, width: int, height: int) -> list[Line]:
        so_far = list(itertools.accumulate(map(score, self._state.trials.values()), min))
        if not so_far or so_far[-1] == np.inf:
            return []
        room = width - bars.AXIS_WIDTH
        picks = np.linspace(0, len(so_far) - 1, min(room, len(so_far))).round().astype(int)
        return bars.chart([(100 * so_far[-1] / so_far[at], "one") for at in picks], 100, height)

    def _under_cursor(self) -> int | None:
        if self._board.has_focus and self._ranked:
            return self._ranked[self._board.cursor]
        if not (view := self._projection):
            return None
        marked = next((row for row in self._marks if view.cell(row) == self._map.cursor), None)
        return marked if marked is not None else view.best(self._trials).get(self._map.cursor)

    def _cell_lines(self, width: int, height: int) -> list[Line]:
        if not (view := self._projection):
            return []
        if (row := self._under_cursor()) is None:
            values = pairs({short(name): value for name, value in view.values(self._map.cursor).items()})
            state = (
                "not tried yet; m measures it"
                if view.valid[self._map.cursor]
                else "ruled out by the device, the grid, a restriction or your pins"
            )
            return [[(cut(f"{values}: {state}", width), "muted")]]
        run = self._trials[row]
        words = (
            f"{wording.headline(run)}, {duration(run.median_ns)} {wording.check_mark(run) * (not self._state.recorded)}"
            if run.ok
            else f"{run.status}: {run.message}"
        )
        return wrapped(f"{config_brief(run.config)}: {words}", "text" if run.ok else "bad", width)

    def _detail_lines(self, width: int, height: int) -> list[Line]:
        state, lines = self._state, list[Line]()
        if progress := state.progress:
            lines += [
                [
                    (bars.across(progress.done / progress.total, width - 5), "two"),
                    (f" {progress.done / progress.total:>4.0%}", "text"),
                ]
            ]
            lines += [
                [
                    (
                        f"trial {progress.done:,.0f} of {progress.total:,.0f}"
                        if progress.label == state.name
                        else progress.label,
                        "muted",
                    )
                ],
                [],
            ]
        if self._marks:
            best = self._trials[next(iter(self._marks))]
            lines += [
                [
                    ("Best " if state.tuning else "Leader ", "muted"),
                    (f"{wording.headline(best)} {wording.uncertainty(best) * bool(state.tuning)}", "strong"),
                ]
            ]
            lines += [*wrapped(pairs(best.config), "good", width), []]
        for words in wording.gains(state.tuning) if state.tuning else ():
            lines += wrapped(words, "text", width)
        rules = [f"{short(name)} {'=' if pinned else '≠'} {value}" for name, value, pinned in self._rules]
        return [*lines, *([[], *wrapped("Pins: " + ", ".join(rules), "warn", width)] if rules else [])]

    def on_heat_map_moved(self) -> None:
        self._cell.redraw()

    on_table_moved = on_heat_map_moved

    def on_table_chosen(self) -> None:
        self.action_use()

    def _candidate(self, untried_first: bool) -> Config:
        """In a cell of several configurations: the one most like the leader."""
        if not (view := self._projection):
            raise UsageError("press space to start a tuning first")
        if (row := self._under_cursor()) is not None and (self._board.has_focus or not untried_first):
            return view.space.config(row)
        if not len(rows := view.rows(self._map.cursor)):
            raise UsageError("no valid configuration is in this cell")
        unlike = (view.space.codes[rows] != view.space.codes[next(iter(self._marks), 0)]).sum(axis=1)
        return view.space.config(rows[np.argmin(unlike + len(view.space.names) * np.isin(rows, list(self._trials)))])

    def action_measure(self) -> None:
        with self.kbench.refusals():
            config = self._candidate(untried_first=True)
            self._map.steered = True
            if self._searching:
                self._steering.asked.append(config)
                if self.kbench.driver.activity.paused:
                    self.kbench.driver.toggle_pause()
            else:  # the store gives back the earlier trials, so only this one and the final are measured
                self._start(self.kbench.launch.plan or Plan(), Steering(deque([config]), stopped=True))
            self.kbench.say(f"Measuring {config_brief(config)} next.")

    def action_use(self) -> None:
        with self.kbench.refusals():
            config = self._candidate(untried_first=False)
            if self._state.recorded:
                raise UsageError("a recorded space has no kernel to run in Live")
            assert self._setup
            self.kbench.run_live(self._setup.choosing(config), exact=True)
            self.app.call_later(self.kbench.action_view, "live")

    def action_stop(self) -> None:
        if self._searching:
            self._steering.stopped = True
            if self.kbench.driver.activity.paused:
                self.kbench.driver.toggle_pause()
            self.kbench.say("Stopping: the best so far go to the final.")

    def action_rules(self) -> None:
        if not (view := self._projection) or len(view.space) < 2:
            return self.kbench.say("There is no value to pin yet; space starts a tuning.", "bad")
        space, here = view.space, view.values(self._map.cursor)
        values = [
            *here.items(),
            *(
                (name, value)
                for name, each in zip(space.names, space.values, strict=True)
                if len(each) > 1
                for value in each
            ),
        ]
        rules = dict.fromkeys(
            [*self._rules, *((name, value, pinned) for name, value in values for pinned in (True, False))]
        )
        options = [
            (
                f"{'lift: ' * (rule in self._rules)}{'pin' if rule[2] else 'exclude'} {short(rule[0])}={rule[1]}",
                "",
                rule,
            )
            for rule in rules
        ]

        def toggle(rule: Rule) -> None:
            self._rules = (
                [each for each in self._rules if each != rule] if rule in self._rules else [*self._rules, rule]
            )
            self._steering.rules = self._rules
            self._project(space)
            count = int(space.allowed_by(self._rules).sum())
            self.kbench.say(f"{count:,} of {len(space):,} configurations are open to the search.")

        self.kbench.ask(Picker("Pin or exclude", options), toggle)

    def action_axes(self) -> None:
        space = self._state.space
        varied = (
            [name for name, values in zip(space.names, space.values, strict=True) if len(values) > 1] if space else []
        )
        if not space or len(varied) < 2:
            return self.kbench.say("There is no other pair of axes.", "bad")

        def choose(axes: tuple[str, ...]) -> None:
            self._axes = axes
            self._project(space)
            self.paint()

        options = [(f"{short(x)} across, {short(y)} down", "", (x, y)) for x, y in itertools.permutations(varied, 2)]
        self.kbench.ask(Picker("Axes", options), choose)
