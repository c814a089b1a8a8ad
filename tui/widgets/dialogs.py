"""The three dialogs: type a value, pick one from a list, and read a long text."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input, Static

from kbench.engine.errors import UsageError
from kbench.engine.text import plain

from .panel import Line, Panel, wrapped
from .table import Column, Table

T = TypeVar("T")


class Dialog(Vertical, Generic[T]):
    """A layer over the view. As a modal screen, it would have the whole terminal drawn again at every frame."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "leave", show=False)]

    def __init__(self, heading: str, keys: str) -> None:
        super().__init__()
        self.border_title, self.border_subtitle = Content(plain(heading)), keys
        self.ready = asyncio.Event()
        """Set once it takes keys."""
        self._close: Callable[[T | None], None] | None = None

    def open(self, screen: Screen[Any], then: Callable[[T | None], object]) -> None:
        """`then` gets the answer, or None."""
        focused = screen.focused

        def close(answer: T | None) -> None:
            self._close = None  # keys can arrive faster than a dialog goes
            self.ready.set()
            screen.set_focus(focused)
            self.display = False
            for part in self.walk_children(Widget, with_self=True):
                part.refresh()  # drops its drawn lines, which Textual would keep for a thousand more dialogs
            self.remove()
            then(answer)

        self._close = close
        screen.mount(self)

    def on_mount(self) -> None:
        if self._close:
            self.screen.set_focus(self.children[0])
        self.ready.set()

    def finish(self, answer: T | None) -> None:
        if self._close:
            self._close(answer)

    def action_leave(self) -> None:
        self.finish(None)


def _field(**options: Any) -> Input:
    field = Input(compact=True, **options)
    field.cursor_blink = False
    return field


class Prompt(Dialog[T]):
    """`read` turns the text into a value and its description, or raises UsageError, as the user types."""

    def __init__(self, heading: str, text: str, hint: str, read: Callable[[str], tuple[T, str]]) -> None:
        super().__init__(heading, "enter: use · esc: cancel")
        self._text, self._hint, self._read = plain(text), hint, read

    def compose(self) -> ComposeResult:
        yield _field(value=self._text, max_length=1000)
        yield Static(id="verdict")
        yield Static(Content(plain(self._hint)), classes="hint")

    def _check(self, text: str) -> tuple[T] | None:
        verdict = self.query_one("#verdict", Static)
        try:
            value, words = self._read(text)
        except UsageError as error:
            verdict.set_classes("bad").update(Content(plain(f"✗ {error}")))
            return None
        verdict.set_classes("good").update(Content(plain(f"✓ {words}")))
        return (value,)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._check(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if valid := self._check(event.value):
            self.finish(valid[0])


class Picker(Dialog[T]):
    """Typing narrows the list. Each option is its name, a remark and its value."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"move({rows})", show=False)
        for key, rows in (("up", -1), ("down", 1), ("pageup", -10), ("pagedown", 10))
    ]

    def __init__(self, heading: str, options: Sequence[tuple[str, str, T]], current: int = 0) -> None:
        super().__init__(heading, "type to narrow · enter: use · esc: cancel")
        self._options = self._shown = options
        self._table = _Options("Nothing matches.")
        self._table.cursor = current
        self._table.styles.height = min(16, len(options) + 1)

    def compose(self) -> ComposeResult:
        yield _field(placeholder="filter", max_length=200)
        yield self._table

    def on_mount(self) -> None:
        self._list("")

    def _list(self, text: str) -> None:
        typed, words = text.lower().strip(), text.lower().split()
        shown = [each for each in self._options if all(word in f"{each[0]} {each[1]}".lower() for word in words)]
        self._shown = shown = sorted(
            shown, key=lambda each: (each[0].lower() != typed, not each[0].lower().startswith(typed))
        )
        columns = Column(""), Column("", optional=1)
        self._table.show(columns, len(shown), lambda start, stop: [(each[:2], "text") for each in shown[start:stop]])

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value:
            self._table.cursor = 0
        self._list(event.value)

    def action_move(self, rows: int) -> None:
        self._table.action_move(rows)

    def on_input_submitted(self) -> None:
        self._table.action_choose()

    def on_table_chosen(self, event: Table.Chosen) -> None:
        event.stop()
        self.finish(self._shown[min(event.row, len(self._shown) - 1)][2] if self._shown else None)


class _Options(Table, can_focus=False):
    """The filter keeps the focus, so the cursor shows without it."""

    @property
    def shows_cursor(self) -> bool:
        return True


class Page(Panel, can_focus=True):
    """Long text. Lines that start with # are headings."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"move({rows})", show=False)
        for key, rows in (
            ("up", -1),
            ("down", 1),
            ("pageup", -20),
            ("pagedown,space", 20),
            ("home", -(10**9)),
            ("end", 10**9),
        )
    ]

    def __init__(self, text: str, **options: Any) -> None:
        super().__init__(**options)
        self._text, self._top = plain(text).splitlines(), 0

    def draw(self, width: int, height: int) -> list[Line]:
        def lines(start: int) -> list[Line]:
            shown = self._text[start : start + height]
            return [
                part
                for line in shown
                for part in (
                    wrapped(line[2:], "key", width) if line.startswith("# ") else wrapped(line or " ", "text", width)
                )
            ]

        last = next(
            (
                start
                for start in range(max(0, len(self._text) - height), len(self._text))
                if len(lines(start)) <= height
            ),
            0,
        )
        self._top = max(0, min(self._top, last))
        return lines(self._top)

    def action_move(self, rows: int) -> None:
        self._top += rows
        self.redraw()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)


class Pager(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,question_mark,f1,i", "leave", show=False),
        Binding("q", "app.quit", show=False),
    ]

    def __init__(self, heading: str, text: str) -> None:
        super().__init__(heading, "↑ ↓ page: scroll · esc: close")
        self._text = text

    def compose(self) -> ComposeResult:
        yield Page(self._text)
