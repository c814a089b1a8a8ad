"""A recorded space as a table: a column per parameter, and one of times that names its unit."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from ..errors import Status, UsageError
from ..protocol import Value
from . import sheets
from .trial import UNIT_NS, Trial, failure, timed

_TIME_COLUMN = re.compile(r"(?:run|kernel)?[\W_]*(?:time|duration)(?:[\W_]+in)?[\W_]*([^\W_]*)\W*")
_NUMBER = re.compile(r"[+-]?(\d{1,30}([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?")
_NO_TIME = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "inf", "infinity", "null", "none"}


def trials(text: str, path: Path) -> Iterator[Trial]:
    rows = sheets.rows_in(text, path)
    if not (first := next(rows, None)):
        return
    header = first[1]
    time_at, unit_ns = _time_column(f"{path.name} line {first[0]}", header)
    status_at = next((at for at, name in enumerate(header) if name.lower() == "status"), None)
    parameters = [(at, name) for at, name in enumerate(header) if name and at not in (time_at, status_at)]
    value = functools.cache(_value)
    for line, cells in rows:
        place = f"{path.name} line {line}"
        if len(cells) > len(header):
            raise UsageError(f"{place} has {len(cells)} cells, but the header has {len(header)}")
        cells += [""] * (len(header) - len(cells))
        config = {name: value(cells[at]) for at, name in parameters}
        if "" in config.values():
            raise UsageError(f"{place} has no value for {next(name for name in config if config[name] == '')}")
        if status_at is not None and cells[status_at].lower() not in ("", "ok", "correct"):
            yield Trial(place, config, status=failure(cells[status_at]) or Status.CRASHED)
        else:
            yield timed(place, config, None if cells[time_at].lower() in _NO_TIME else _value(cells[time_at]), unit_ns)


def _time_column(place: str, header: list[str]) -> tuple[int, float]:
    if twice := [name for at, name in enumerate(header) if name and name in header[:at]]:
        raise UsageError(f"{place}: two columns are called {twice[0]!r}")
    units = {at: match[1] for at, name in enumerate(header) if (match := _TIME_COLUMN.fullmatch(name.lower()))}
    timed_columns = [(at, UNIT_NS[unit]) for at, unit in units.items() if unit in UNIT_NS]
    if len(timed_columns) != 1:
        found = ", ".join(header)
        raise UsageError(f"{place}: one column must be time_ms, time_us, time_ns or time_s; the header is {found:.200}")
    return timed_columns[0]


def _value(cell: str) -> Value:
    if not _NUMBER.fullmatch(cell):
        return {"true": True, "false": False}.get(cell.lower(), cell)
    if cell.lstrip("+-").isdigit():
        return int(cell)
    number = float(cell.replace(",", "."))
    return int(number) if number.is_integer() else number
