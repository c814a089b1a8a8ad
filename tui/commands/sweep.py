"""`kbench sweep`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from kbench.engine.text import config_brief, counted, duration, figure, pairs

from .. import wording
from . import options, shell

if TYPE_CHECKING:
    from kbench.engine.jobs.sweep import Sweep

SETS = ("cubes", "all", "googlenet", "small-model", "transpose", "blas")


def sweep(
    targets: Annotated[list[str], options.target("TARGET...")],
    shapes: Annotated[
        str, options.text("--shapes", "SET", f"{', '.join(SETS)}, a range such as n=1k..16M, or a CSV file.", SETS)
    ],
    passes: Annotated[str, options.text("--passes", "4", "Each in a new random order; a shape keeps its best.")] = "4",
    seed: options.Seed = 0,
    shape: Annotated[
        str | None, options.text("--shape", "SHAPE", "The keys that the set leaves open, such as dtype.")
    ] = None,
    workgroup: options.Workgroup = None,
    threads: Annotated[str | None, options.text("--threads", "1,2,4", "Default: every usable core.")] = None,
    params: options.SetLists = None,
    device: options.Device = None,
    max_iters: Annotated[str | None, options.text("--max-iters", "N", "Samples per shape in each pass.")] = None,
    max_time: Annotated[str | None, options.text("--max-time", "25ms", "Time per shape in each pass.")] = None,
    timeout: options.Timeout = "30s",
    cache: options.Cache = "warm",
    cluster: options.Cluster = None,
    format: options.Format = "text",
) -> None:
    """Time targets over a set of shapes.

    A sweep that was stopped resumes where it was.
    """
    with shell.laboratory(format) as lab:
        from kbench.engine.formats.documents import of_sweep
        from kbench.engine.jobs.sweep import Method, sweep
        from kbench.engine.setup import Setup

        given = options.params(params)
        setups = [
            Setup.with_lists(
                target,
                shape=shape,
                workgroup=workgroup,
                threads=threads,
                params=given,
                device=device,
                cache=cache,
                timeout=timeout,
            )
            for target in targets
        ]
        result = shell.perform(sweep(lab, setups, shapes, Method.of(passes, seed, max_time, max_iters, cluster)))
        shell.emit(format, of_sweep(result), lambda: _sweep_text(result))
        shell.conclude(result.runs, format)


def _sweep_text(result: Sweep) -> list[str]:
    rows = [
        (
            run.target,
            pairs(run.shape),
            config_brief(run.config),
            wording.headline(run) if run.ok else "",
            duration(run.median_ns),
            wording.check_mark(run),
            run.message or "",
        )
        for run in result.runs
    ]
    totals = [
        f"{each.target}, whole model ({counted(each.products, 'product')}): {duration(each.time_ns)}"
        + (f", {figure(each.gflops)} GFLOPS" if each.gflops else "")
        for each in result.totals
    ]
    return [
        wording.aligned(("target", "shape", "config", "rate", "median", "check", "message"), rows, right=(3, 4)),
        *totals,
    ]
