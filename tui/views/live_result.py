"""Live's panels of words: the result, how far to trust it, and the machine."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kbench.engine.text import counted, duration, figure, percent

from .. import wording
from ..widgets.panel import Line, cut, wrapped
from .live_state import LiveState

if TYPE_CHECKING:
    from kbench.engine.record import Run


def standing(run: Run) -> tuple[str, str]:
    samples = counted(run.samples, "sample")
    if run.stop == "converged":
        return f"✓ stable, {samples}", "good"
    if run.stop == "noise_plateau":
        return f"≈ noise plateau, {samples}", "warn"
    return f"{'… settling' if run.stop is None else 'done'}, {samples}", "muted"


def _comparisons(state: LiveState, run: Run) -> dict[str, str]:
    from .live_task import against

    same = [
        each for each in state.runs[1:] if (each.problem, each.shape, each.cache) == (run.problem, run.shape, run.cache)
    ]
    reference = next((each for each in same if each.target.endswith("/reference") and each.time_ns), None)
    baseline = state.baseline if state.baseline and state.baseline.problem == run.problem else None
    others = {
        "previous": state.previous,
        "baseline": baseline,
        "reference": None if run.target.endswith("/reference") else reference,
    }
    return {name: words for name, other in others.items() if other and (words := against(other, run))}


def _roof(state: LiveState, run: Run) -> str | None:
    from kbench.engine.roofs import place

    placement = place(run, state.roofs)
    return wording.placement(placement) if placement else None


def summary(state: LiveState, metric: str) -> str:
    """The result in one line, for a screen with no room for its panel."""
    run = state.runs[0]
    parts = [
        f"{wording.headline(run, metric)} {wording.uncertainty(run)}",
        *([duration(run.median_ns)] * (metric != "time")),
    ]
    parts += [f"{words} vs {name}" for name, words in _comparisons(state, run).items()][:1]
    return " · ".join([*parts, *filter(None, [_roof(state, run)])])


def result(state: LiveState, metric: str, width: int) -> list[Line]:
    if not (run := state.run) or not run.time_ns:
        return [[("No speed: the run failed." if run and not run.ok else "No result yet.", "muted")]]
    error = f"  {wording.uncertainty(run)} (95%)" if run.error is not None else ""
    lines: list[Line] = [
        [(wording.headline(run, metric), "strong"), (error, "muted")],
        [(f"{duration(run.median_ns)} median", "text"), (f", spread {percent(run.spread)}", "muted")],
    ]
    if run.flops_per_cycle:
        lines.append([(f"{figure(run.flops_per_cycle)} FLOP per cycle", "text")])
    lines.append([standing(run)])
    lines += [
        [(f"vs {name:<10}", "muted"), (cut(words, width - 13), "text")]
        for name, words in _comparisons(state, run).items()
    ]
    if roof := _roof(state, run):
        lines += wrapped(roof, "warn" if "ABOVE" in roof else "text", width)
    batched = [f"{run.calls_per_sample:,} calls a sample"] if run.calls_per_sample > 1 else []
    for words in (*wording.transfers(run), *wording.launches(run), *batched):
        lines += wrapped(words, "muted", width)
    return lines + [line for note in run.notes for line in wrapped(note, "warn", width)]


def machine(run: Run | None, width: int) -> list[Line]:
    if not run or not run.time_ns:
        return []
    facts = wording.machine_facts(run)
    facts += [f"UI {run.machine.ui_load:.0%}"] if run.machine.ui_load is not None else []
    facts += [f"{run.flagged_samples:,} flagged"] if run.flagged_samples else []
    text = ", ".join(each.replace(" ", "\u00a0") for each in facts)
    return wrapped(text, "warn" if run.machine.warnings() else "text", width)
