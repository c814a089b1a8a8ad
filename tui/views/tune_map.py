"""The heat map: speed over two axes of a space. A cell stands for the best of the configurations that it covers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from textual.binding import Binding, BindingType
from textual.message import Message

from kbench.engine.jobs.tune import score
from kbench.engine.protocol import Value
from kbench.engine.record import Run
from kbench.engine.space import Space
from kbench.engine.text import duration, figure

from ..widgets.panel import Line, Panel, Piece, cut

Cell = tuple[int, int]
_WIDTHS = (9, 15)
_MAX_HEIGHT = 3
_SHADES = ((0.95, "█", "good"), (0.8, "▓", "one"), (0.5, "▒", "two"), (0.0, "░", "muted"))
_FAILURES = {"compile_error": "build", "crashed": "crash", "timeout": "hung", "skipped": "skip", "invalid": "limit"}


def short(name: str) -> str:
    return name.removeprefix("workgroup.")


@dataclass(frozen=True, eq=False)
class Projection:
    """A space seen along two axes; `across` is None where only one axis varies."""

    space: Space
    across: int | None
    down: int | None
    allowed: NDArray[np.bool_]

    def codes(self, axis: int | None) -> list[int]:
        """The axis's values in the order shown."""
        values: Sequence[Any] = self.space.values[axis] if axis is not None else [0]
        return sorted(range(len(values)), key=lambda code: (isinstance(values[code], str), values[code]))

    def cell(self, row: int) -> Cell:
        x, y = (0 if axis is None else int(self.space.codes[row, axis]) for axis in (self.across, self.down))
        return x, y

    def values(self, cell: Cell) -> dict[str, Value]:
        axes = [(axis, code) for axis, code in zip((self.across, self.down), cell, strict=True) if axis is not None]
        return {self.space.names[axis]: self.space.values[axis][code] for axis, code in axes}

    def rows(self, cell: Cell) -> NDArray[np.intp]:
        return np.flatnonzero(self.space.matching(self.values(cell)) & self.allowed)

    @cached_property
    def valid(self) -> NDArray[np.bool_]:
        codes = self.space.codes[self.allowed]
        table = np.zeros((len(self.codes(self.across)), len(self.codes(self.down))), bool)
        table[
            tuple(np.zeros(len(codes), int) if axis is None else codes[:, axis] for axis in (self.across, self.down))
        ] = True
        return table

    def best(self, trials: Mapping[int, Run]) -> dict[Cell, int]:
        """The best row tried in each cell."""
        rows = [row for row in trials if self.allowed[row]]
        return {self.cell(row): row for row in sorted(rows, key=lambda row: score(trials[row]), reverse=True)}


def value_text(run: Run) -> str:
    return figure(run.rate(run.metrics[0])) if run.metrics else duration(score(run)).replace(" ", "")


class HeatMap(Panel, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"move({x}, {y})", show=False)
        for key, x, y in (("left", -1, 0), ("right", 1, 0), ("up", 0, -1), ("down", 0, 1))
    ]

    class Moved(Message):
        pass

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.projection: Projection | None = None
        self.cursor: Cell = (0, 0)
        self.steered = False
        """Until the user moves it, the cursor follows the leader."""
        self._trials: Mapping[int, Run] = {}
        self._marks: Mapping[int, str] = {}
        self._flying: frozenset[int] = frozenset()
        self._corner = [0, 0]

    def show(
        self, projection: Projection, trials: Mapping[int, Run], marks: Mapping[int, str], flying: frozenset[int]
    ) -> None:
        """`marks` has * for the best row and = for those tied with it."""
        before, self.projection = self.projection, projection
        self._trials, self._marks, self._flying = trials, marks, flying
        self.steered &= bool(
            before
            and (before.space.values, before.across, before.down)
            == (projection.space.values, projection.across, projection.down)
        )
        if not self.steered:
            self.cursor = projection.cell(next(iter(marks), 0))
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        if not (view := self.projection):
            return [[], [("  Press space to tune the current case: its workgroups, parameters and threads.", "muted")]]
        names = [short(view.space.names[axis]) if axis is not None else "" for axis in (view.down, view.across)]
        corner = cut(" \\ ".join(filter(None, names)), 22)
        across, down = view.codes(view.across), view.codes(view.down)
        margin = max(len(corner), *(len(self._label(view.down, y)) for y in down))
        wide = min(max(_WIDTHS[0] + 2 * (not self._rated), (width - margin - 1) // len(across)), _WIDTHS[1])
        tall = min(max(1, (height - 1) // len(down)), _MAX_HEIGHT)
        xs = self._window(0, across, max(1, (width - margin - 1) // wide))
        ys = self._window(1, down, max(1, (height - 1) // tall))
        best, flying = view.best(self._trials), {view.cell(row) for row in self._flying}
        best |= {view.cell(row): row for row in reversed(list(self._marks))}
        fastest_ns = min((score(self._trials[row]) for row in best.values()), default=1.0)
        heads = [(self._label(view.across, x).center(wide), "strong") for x in xs]
        more = "›" if xs[-1] != across[-1] else "‹" if xs[0] != across[0] else ""
        lines: list[Line] = [[(corner.rjust(margin), "muted"), *heads, (more, "key")]]
        for y in ys:
            cells = [(x, *self._look(best.get((x, y)), fastest_ns, (x, y) in flying, view.valid[x, y])) for x in xs]
            for floor in range(tall):
                middle = floor == (tall - 1) // 2
                line: list[Piece] = [(self._label(view.down, y).rjust(margin) if middle else " " * margin, "strong")]
                for x, words, shade, tone in cells:
                    body = (
                        (f" {words} " if len(words) < wide - 4 else words).center(wide - 2, shade)
                        if middle
                        else shade * (wide - 2)
                    )
                    here = middle and (x, y) == self.cursor
                    line.append(
                        (
                            f"[{body}]" if here else f" {body} ",
                            "cursor" if here and self.has_focus else tone,
                            f"point({x}, {y})",
                        )
                    )
                lines.append(line)
        return lines

    @property
    def _rated(self) -> bool:
        return any(run.metrics for run in self._trials.values())

    def _label(self, axis: int | None, code: int) -> str:
        return "" if axis is None or not self.projection else cut(str(self.projection.space.values[axis][code]), 8)

    def _look(self, row: int | None, fastest_ns: float, flying: bool, valid: bool) -> tuple[str, str, str]:
        """A cell's words, its shade and its tone."""
        if flying or row is None:
            return "…" if flying else "·" if valid else "", " ", "key" if flying else "muted"
        if not (run := self._trials[row]).ok:
            return f"✗ {_FAILURES.get(run.status, run.status)}", " ", "bad"
        shade, tone = next(each[1:] for each in _SHADES if fastest_ns / score(run) >= each[0])
        return value_text(run) + self._marks.get(row, ""), shade, tone

    def _window(self, axis: int, codes: list[int], room: int) -> list[int]:
        at = codes.index(self.cursor[axis])
        self._corner[axis] = first = max(0, at - room + 1, min(self._corner[axis], at, len(codes) - room))
        return codes[first : first + room]

    def action_move(self, x: int, y: int) -> None:
        if view := self.projection:
            orders = view.codes(view.across), view.codes(view.down)
            moved = [
                order[max(0, min(len(order) - 1, order.index(code) + step))]
                for order, code, step in zip(orders, self.cursor, (x, y), strict=True)
            ]
            self.action_point(*moved)

    def action_point(self, x: int, y: int) -> None:
        self.cursor, self.steered = (x, y), True
        self.redraw()
        self.post_message(self.Moved())
