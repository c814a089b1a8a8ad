"""The app's few text styles, from the theme's variables.

As CSS component classes they would cost each widget a dozen style look-ups at start-up and at every change of focus.
"""

from rich.style import Style
from textual.color import Color
from textual.widget import Widget

_VARIABLES = {
    "text": "foreground",
    "muted": "foreground",
    "strong": "foreground",
    "key": "text-accent",
    "good": "text-success",
    "warn": "text-warning",
    "bad": "text-error",
    "cursor": "primary",
    "one": "success",
    "two": "text-primary",
    "three": "accent",
}


def style(widget: Widget, tone: str) -> Style:
    colour, ground = Color.parse(widget.app.theme_variables[_VARIABLES[tone]]), widget.background_colors[1]
    if tone == "cursor":
        return Style(color=colour.get_contrast_text(1).rich_color, bgcolor=colour.rich_color, bold=True)
    if colour.ansi is None:
        colour = ground.blend(colour, colour.a * (0.62 if tone == "muted" else 1), 1)
    return Style(color=colour.rich_color, bgcolor=ground.rich_color, bold=tone in ("strong", "key") or None)
