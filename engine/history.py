"""Finds, labels and deletes stored runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from . import parsing
from .errors import UsageError, unknown
from .record import Run
from .roofs import Placement, Roofs, place
from .setup import Setup
from .store import Store
from .target import Target

BASELINE = "baseline"
"""The label of the run that the Live view compares with."""


def _filter(words: str) -> tuple[str, list[str]]:
    terms = words.lower().split()[:20]
    return " AND ".join(["1", *["(instr(words, ?) OR instr(lower(label), ?))"] * len(terms)]), [
        t for t in terms for _ in "ab"
    ]


def ids(store: Store, words: str = "", limit: int | None = None) -> list[int]:
    """Newest first. Each word must be in a run's target, kind, status, device, shape, configuration or label."""
    where, values = _filter(words)
    return [
        row[0]
        for row in store.execute(f"SELECT id FROM runs WHERE {where} ORDER BY id DESC LIMIT ?", [*values, limit or -1])
    ]


def search(store: Store, name: str | int | None, words: str, limit: int | None, samples: bool) -> list[Run]:
    """The one run of this name, or else the newest that match. A store that cannot be read at all is an error."""
    if name is not None:
        return [require(store, name)]
    where, values = _filter(words)
    runs = store.runs(f"{where} ORDER BY id DESC LIMIT ?", [*values, limit or -1], samples)
    if store.trouble and not runs:
        raise UsageError(store.trouble)
    return runs


def placed(
    store: Store, roofs: Sequence[Roofs], first: Sequence[Run] = (), most: int = 12
) -> list[tuple[Run, Placement]]:
    """The newest run of each target, shape and thread count that these roofs apply to, after those in `first`."""
    found: dict[object, tuple[Run, Placement]] = {}
    for run in (*first, *store.runs("job IS NULL ORDER BY id DESC LIMIT 200")):
        if run.time_ns and (placement := place(run, roofs)):
            found.setdefault((run.target, *run.shape.values(), run.config.get("threads")), (run, placement))
    return list(found.values())[:most]


def load(store: Store, wanted: Sequence[int]) -> list[Run]:
    return store.runs(f"id IN ({', '.join('?' * len(wanted))}) ORDER BY id DESC", wanted)


def find(store: Store, name: str | int) -> Run | None:
    """By id, or the newest run with this label. It comes with its samples."""
    text = str(name).strip().removeprefix("#")
    if text.isdecimal() and len(text) < 19:
        return next(iter(store.runs("id = ?", (int(text),), samples=True)), None)
    if text == BASELINE and (marked := store.setting(BASELINE)):
        return find(store, marked)
    return next(iter(store.runs("label = ? ORDER BY id DESC LIMIT 1", (str(name).strip(),), samples=True)), None)


def sides(
    store: Store, a: Any, b: Any, options: Mapping[str, Any], b_options: Mapping[str, Any]
) -> tuple[Setup | list[Run], Setup | list[Run]]:
    """`options` apply to both sides of a comparison. `b_options` override them for B, parameter by parameter."""
    own = {name: value for name, value in b_options.items() if value is not None}
    own["params"] = {**(options.get("params") or {}), **own.get("params", {})}
    return _side(store, a, options), _side(store, b, {**options, **own})


def _side(store: Store, given: Any, options: Mapping[str, Any]) -> Setup | list[Run]:
    """One side of a comparison: a run, a stored run's id, a label (the newest run of each target), or else a target."""
    if isinstance(given, Run):
        return [given]
    if isinstance(given, str) and (labelled := store.runs("label = ? ORDER BY id", (given.strip(),))):
        return list({run.name: run for run in labelled}.values())
    if isinstance(given, int) or (isinstance(given, str) and (given.lstrip("#").isdecimal() or find(store, given))):
        return [require(store, given)]
    try:
        return Setup.of(given, **options)
    except UsageError as error:
        if str(error).startswith("unknown problem"):
            raise UsageError(f"{given!r} is no stored run's label, and no target: {error}") from None
        raise


def require(store: Store, name: str | int) -> Run:
    if run := find(store, name):
        return run
    if store.trouble:
        raise UsageError(store.trouble)
    if str(name).lstrip("#").isdecimal():
        newest = ids(store, limit=1)
        raise UsageError(
            f"there is no stored run {name}; " + (f"the newest is {newest[0]}" if newest else "there is none yet")
        )
    labels = store.execute("SELECT DISTINCT label FROM runs WHERE label IS NOT NULL ORDER BY id DESC LIMIT 20")
    raise unknown("label", name, [row[0] for row in labels])


def label(store: Store, run: Run, text: str) -> Run:
    _change(store, "UPDATE runs SET label = ? WHERE id = ? RETURNING id", (parsing.label(text), run.id))
    return replace(run, label=parsing.label(text))


def delete(store: Store, run: Run) -> None:
    _change(store, "DELETE FROM runs WHERE id = ? RETURNING id", (run.id,))


def set_baseline(store: Store, run: Run | None) -> None:
    if run and not run.ok:
        raise UsageError(f"a run with status {run.status} has no time, so it cannot be the baseline")
    _change(
        store,
        "INSERT OR REPLACE INTO settings VALUES (?, ?) RETURNING name",
        (BASELINE, str(run.id) if run else "null"),
    )


def _change(store: Store, sql: str, values: Sequence[object]) -> None:
    if not store.execute(sql, values):
        raise UsageError(store.trouble or "that run is no longer stored")


def setup_of(run: Run) -> Setup:
    """What would measure this run again, with its kernel as it is now."""
    file, _, name = run.target.rpartition(":")
    if run.in_memory:
        raise UsageError(f"{run.target} came from a script or a notebook, so only that can run it again")
    if run.path and not Path(run.path).is_file():
        raise UsageError(f"{run.path} is gone, so this run cannot be made again")
    target = (
        replace(Target.of(f"{run.path}:{name}".rstrip(":") if file else run.path), file=file or run.target)
        if run.path
        else Target.of(name)
    )
    device = run.device if "workgroup" in run.config else None
    return Setup.of(target, shape=run.shape or None, device=device, cache=run.cache).choosing(run.config)
