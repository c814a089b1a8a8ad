"""A table that asks only for the rows that it shows, so its cost does not grow with their number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.cells import cell_len
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from .panel import Line, Panel, Piece, cut, wrapped

Row = tuple[Sequence[str], str]
"""The cells and their tone."""


@dataclass(frozen=True)
class Column:
    title: str
    right: bool = False
    optional: int = 0
    """When the table is too narrow, the highest goes first; 0 never goes."""
    sparse: bool = False
    """It takes no room while all of its cells on screen are empty."""


class Table(Panel, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "page(-1000000000)", show=False),
        Binding("end", "page(1000000000)", show=False),
        Binding("enter", "choose", show=False),
    ]

    @dataclass
    class Chosen(Message):
        row: int

    class Moved(Message):
        pass

    def __init__(self, empty: str = "", **options: Any) -> None:
        super().__init__(**options)
        self.cursor = self.count = self._top = 0
        self._empty = empty
        self._columns: Sequence[Column] = ()
        self._fetch: Callable[[int, int], Sequence[Row]] = lambda start, stop: ()

    def show(self, columns: Sequence[Column], count: int, fetch: Callable[[int, int], Sequence[Row]]) -> None:
        self._columns, self.count, self._fetch = columns, count, fetch
        self.cursor = max(0, min(self.cursor, count - 1))
        self.redraw()

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus

    def draw(self, width: int, height: int) -> list[Line]:
        if not self.count:
            return wrapped(self._empty, "muted", width)
        self._top = max(0, self.cursor - height + 2, min(self._top, self.cursor, self.count - height + 1))
        rows = self._fetch(self._top, min(self.count, self._top + height - 1))
        widths = self._widths(rows, width - 1)
        lines: list[Line] = [[(" " + self._joined([column.title for column in self._columns], widths), "muted")]]
        for number, (cells, tone) in enumerate(rows, self._top):
            here = number == self.cursor and self.shows_cursor
            text = ("›" if here else " ") + self._joined(cells, widths)
            piece: Piece = (text + " " * (width - cell_len(text)), "cursor" if here else tone)
            lines.append([piece])
        return lines

    def _widths(self, rows: Sequence[Row], room: int) -> dict[int, int]:
        widths = {
            at: max(len(column.title), *(cell_len(cut(cells[at], 60)) for cells, _ in rows), 0)
            for at, column in enumerate(self._columns)
            if not column.sparse or any(cells[at] for cells, _ in rows)
        }

        def excess() -> int:
            return sum(widths.values()) + 2 * (len(widths) - 1) - room

        for at in sorted(widths, key=lambda at: -self._columns[at].optional):
            if excess() > 0 and self._columns[at].optional:
                del widths[at]
        words = [at for at in widths if not self._columns[at].right]  # a number is never cut
        while excess() > 0 and words and widths[widest := max(words, key=widths.__getitem__)] > 4:
            widths[widest] -= 1
        return widths

    def _joined(self, cells: Sequence[str], widths: dict[int, int]) -> str:
        parts = []
        for at, width in widths.items():
            text = cut(cells[at], width)
            padding = " " * (width - cell_len(text))
            parts.append(padding + text if self._columns[at].right else text + padding)
        return "  ".join(parts)

    def action_move(self, rows: int) -> None:
        self.cursor = max(0, min(self.count - 1, self.cursor + rows))
        self.redraw()
        self.post_message(self.Moved())

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 2))

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen(self.cursor))

    def watch_has_focus(self, focused: bool) -> None:
        super().watch_has_focus(focused)
        self.redraw()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)

    async def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and 0 < offset.y <= self.count - self._top:
            self.action_move(self._top + offset.y - 1 - self.cursor)
            if event.chain > 1:
                self.action_choose()
