"""`kbench compare` and `report`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kbench.engine.text import config_brief, duration, figure, pairs
from kbench.kernels import catalog

from .. import wording
from . import options, shell

if TYPE_CHECKING:
    from kbench.engine.jobs.compare import Comparison
    from kbench.engine.jobs.report import Function

_SIDE = "A target, or a stored run's id or label."


def compare(
    a: Annotated[str, options.target("A", _SIDE)],
    b: Annotated[str, options.target("B", _SIDE)],
    fail_slower: Annotated[
        str | None, options.text("--fail-slower", "5%", "Exit 1 if B is surely slower by more.")
    ] = None,
    shape: options.Shape = None,
    workgroup: options.Workgroup = None,
    threads: options.Threads = None,
    params: options.Set = None,
    b_workgroup: Annotated[str | None, options.text("--b-workgroup", "16x8", "For B alone.")] = None,
    b_threads: Annotated[str | None, options.text("--b-threads", "N", "For B alone.")] = None,
    b_params: Annotated[list[str] | None, options.text("--b-set", "NAME=VALUE", "For B alone.")] = None,
    device: options.Device = None,
    max_iters: Annotated[str | None, options.text("--max-iters", "N", "Stop after this many rounds.")] = None,
    max_time: options.MaxTime = None,
    timeout: options.Timeout = "30s",
    cache: options.Cache = "warm",
    format: options.Format = "text",
) -> None:
    """Say whether B is faster than A, in interleaved rounds."""
    with shell.laboratory(format) as lab:
        from kbench.engine import history, parsing
        from kbench.engine.formats.documents import of_comparisons
        from kbench.engine.jobs.compare import compare
        from kbench.engine.stopping import Limits

        gate = None if fail_slower is None else parsing.share("--fail-slower", fail_slower)
        both: dict[str, Any] = {"shape": shape, "device": device, "cache": cache, "timeout": timeout}
        given = options.params(params)
        first = history.side(lab.store, a, **both, workgroup=workgroup, threads=threads, params=given)
        own = {
            "workgroup": b_workgroup or workgroup,
            "threads": b_threads or threads,
            "params": given | options.params(b_params),
        }
        second = history.side(lab.store, b, **both, **own)
        results = shell.perform(compare(lab, first, second, Limits.of(max_iters, max_time)))
        shell.emit(format, of_comparisons(results), lambda: "\n\n".join(map(_comparison_text, results)))
        shell.conclude([run for each in results for run in (each.a, each.b)], format)
    if tripped := [each for each in results if gate is not None and each.slower_by(gate)]:
        shell.warn(f"{tripped[0].b.target} is slower by more than {fail_slower}")
    if tripped or all(each.speedup is None for each in results):
        raise typer.Exit(1)


def _comparison_text(comparison: Comparison) -> str:
    rows = [
        (
            side,
            run.target,
            pairs(run.shape),
            config_brief(run.config),
            duration(run.median_ns),
            wording.headline(run) if run.ok else "",
            wording.check_mark(run),
            run.id or "",
        )
        for side, run in (("A", comparison.a), ("B", comparison.b))
    ]
    table = wording.aligned(("", "target", "shape", "config", "median", "rate", "check", "run"), rows, right=(4, 5, 7))
    how = f", over {comparison.rounds} interleaved rounds" if comparison.rounds else ""
    return "\n".join([table, wording.verdict(comparison) + how, *(f"  note: {note}" for note in comparison.notes)])


def report(
    targets: Annotated[list[str] | None, options.target("[PROBLEM]...", "Default: every built-in problem.")] = None,
    shapes: Annotated[str | None, options.text("--shapes", "SET", "As for sweep. Default: three sizes.")] = None,
    shape: options.Shape = None,
    threads: options.Threads = None,
    device: options.Device = None,
    max_iters: Annotated[str | None, options.text("--max-iters", "N", "Rounds per size.")] = None,
    max_time: Annotated[str | None, options.text("--max-time", "100ms", "Time per size.")] = None,
    timeout: options.Timeout = "30s",
    cache: options.Cache = "warm",
    format: options.Format = "text",
) -> None:
    """Per function, the reference against the kernel: average rates and time ratio."""
    with shell.laboratory(format) as lab:
        from kbench.engine.formats.documents import of_report
        from kbench.engine.jobs.report import report
        from kbench.engine.setup import Setup
        from kbench.engine.stopping import Limits

        setups = [
            Setup.of(target, shape=shape, threads=threads, device=device, cache=cache, timeout=timeout)
            for target in targets or catalog.names()
        ]
        functions = shell.perform(report(lab, setups, shapes, Limits.of(max_iters, max_time)))
        document = of_report(functions)
        shell.emit(format, document, lambda: _report_text(functions))
        shell.conclude(document.runs, "" if format == "text" else format)


def _report_text(functions: Sequence[Function]) -> list[str]:
    rows = [
        (
            each.function,
            each.target,
            each.cases,
            *map(
                figure,
                (
                    each.reference.gflops,
                    each.kernel.gflops,
                    each.reference.gbps,
                    each.kernel.gbps,
                    each.time_ratio,
                    each.geometric_mean,
                ),
            ),
            each.failed or "",
        )
        for each in functions
    ]
    header = ("function", "kernel", "sizes", "ref GFLOPS", "GFLOPS", "ref GB/s", "GB/s", "ratio", "geomean", "failed")
    return [
        wording.aligned(header, rows, right=range(2, 10)),
        "",
        "Ratios are the reference's time over the kernel's: above 1, the kernel is faster.",
    ]
