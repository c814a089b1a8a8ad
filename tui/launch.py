"""`kbench-tui`: reads the command line and starts the app."""

import contextlib
import sys
from typing import Annotated

import typer

from kbench.engine.errors import UsageError
from kbench.engine.setup import Setup
from kbench.engine.stopping import Limits
from kbench.engine.supervisor import Supervisor

from .commands import options, shell

command = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@command.command(context_settings={"help_option_names": ["-h", "--help"]})
def launch(
    target: Annotated[
        str | None, options.target("[TARGET | FILE.py]", "Default: the last case used here, else gemm/numba.")
    ] = None,
    shape: options.Shape = None,
    workgroup: options.Workgroup = None,
    threads: options.Threads = None,
    params: options.Set = None,
    device: options.Device = None,
    max_iters: options.MaxIters = None,
    max_time: options.MaxTime = None,
    timeout: options.Timeout = "30s",
    cache: options.Cache = "warm",
    transfers: options.Transfers = False,
    budget: options.Budget = None,
    strategy: options.Strategy = None,
    seed: options.Seed = 0,
    replay: options.Replay = None,
    cluster: options.Cluster = None,
) -> None:
    """Watch a kernel being measured, and change it from the keyboard. Press ? in the app for help."""
    with shell.guarded(), contextlib.closing(Supervisor()) as runner:
        setup = Setup.of(
            target or "gemm/numba",
            shape=shape,
            workgroup=workgroup,
            threads=threads,
            params=options.params(params),
            device=device,
            cache=cache,
            timeout=timeout,
            transfers=transfers,
        )
        limits, plan = Limits.of(max_iters, max_time), None
        if budget or strategy or seed or cluster or replay:
            from kbench.engine.jobs.tune import Plan

            plan = Plan.of(strategy, budget, max_time, seed, cluster=cluster)
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise UsageError("kbench-tui needs a terminal; `kbench run` prints the same figures without one")
        if not replay:
            runner.start()  # it imports numba while this process imports Textual
        from .app import KbenchApp, Launch

        app = KbenchApp(Launch(setup, target is not None, limits, plan, replay), runner)
        if refusal := app.run():
            raise UsageError(refusal)
    raise typer.Exit(app.return_code or 0)


def main() -> None:
    command(prog_name="kbench-tui")
