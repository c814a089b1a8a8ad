"""`kbench`: the headless commands."""

import typer

from .commands import catalog, compare, history, roofline, run, sweep, tune

app = typer.Typer(
    help="Measure and tune numba and OpenCL kernels. For the live app, run kbench-tui.\n\n"
    "A target is [FILE.py:]PROBLEM[/VARIANT], such as gemm/numba. Exit status: 0 done; 1 a run failed or a gate "
    "tripped; 2 bad input.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("list")(catalog.list_problems)
for command in (
    catalog.devices,
    catalog.new,
    run.run,
    run.check,
    run.inspect,
    tune.tune,
    tune.pick,
    sweep.sweep,
    compare.compare,
    compare.report,
    roofline.roofline,
    history.history,
):
    app.command()(command)


def main() -> None:
    app(prog_name="kbench")
