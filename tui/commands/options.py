"""The options that commands share. They arrive as text, so that the engine words every error the same way."""

import glob
from typing import Annotated, Any

import typer

from kbench.engine.errors import UsageError
from kbench.kernels import catalog

FORMATS = ("text", "json", "csv", "markdown", "gbench", "t4", "gemmlowp")
VARIANTS = ("numba", "opencl", "reference")
"""Those that every built-in problem has."""


def builtin_targets() -> list[str]:
    return [f"{name}/{variant}" for name in catalog.names() for variant in VARIANTS]


def _complete_target(incomplete: str) -> list[str]:
    """Without running anyone's code: built-in names, and files that could hold kernels."""
    files = [path for suffix in (".py", ".json", "/") for path in glob.glob(glob.escape(incomplete) + "*" + suffix)]
    return [each for each in (*catalog.names(), *builtin_targets(), *sorted(files)) if each.startswith(incomplete)]


def text(name: str, metavar: str, help: str, choices: tuple[str, ...] = ()) -> Any:
    complete = (lambda incomplete: [each for each in choices if each.startswith(incomplete)]) if choices else None
    return typer.Option(name, metavar=metavar, help=help, show_default=False, autocompletion=complete)


def target(metavar: str = "TARGET", help: str = "[FILE.py:]PROBLEM[/VARIANT]") -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False, autocompletion=_complete_target)


Target = Annotated[str, target()]
Shape = Annotated[str | None, text("--shape", "SHAPE", "m=512,n=512,k=512, or 512x512x512, or 512.")]
Workgroup = Annotated[
    str | None, text("--workgroup", "16x8", "OpenCL local size, or auto. Default: what pick answers.")
]
Threads = Annotated[str | None, text("--threads", "N", "For threaded kernels. Default: every usable core.")]
Set = Annotated[list[str] | None, text("--set", "NAME=VALUE", "A kernel parameter; repeatable.")]
SetLists = Annotated[list[str] | None, text("--set", "NAME=1,2,4", "The values to try for a parameter; repeatable.")]
Device = Annotated[str | None, text("--device", "X", "An index from `kbench devices`, or part of a name.")]
MaxIters = Annotated[str | None, text("--max-iters", "N", "Stop after this many samples.")]
MaxTime = Annotated[str | None, text("--max-time", "3s", "Stop after measuring this long.")]
Timeout = Annotated[str, text("--timeout", "30s", "The longest kernel call before it counts as hung.")]
Cache = Annotated[
    str, text("--cache", "warm|cold", "cold evicts the buffers before each call, untimed.", ("warm", "cold"))
]
Transfers = Annotated[bool, typer.Option("--transfers", help="Also time copies to and from an OpenCL device.")]
Format = Annotated[str, text("--format", "FORMAT", f"{', '.join(FORMATS)}. Default: text.", FORMATS)]
Seed = Annotated[int, text("--seed", "S", "Makes the order repeatable. Default: 0.")]
Budget = Annotated[str | None, text("--budget", "N", "The most configurations to try. Default: 200.")]
Strategy = Annotated[
    str | None,
    text("--strategy", "NAME", "auto (the default), exhaustive or random.", ("auto", "exhaustive", "random")),
]
Replay = Annotated[str | None, text("--replay", "FILE", "Search a recorded space; needs no device and stores nothing.")]
Cluster = Annotated[str | None, text("--cluster", "ADDRESS", "Spread the work over this Dask scheduler's workers.")]


def params(assignments: list[str] | None) -> dict[str, str]:
    found = {}
    for item in assignments or ():
        name, equals, value = item.partition("=")
        if not (name.strip() and equals and value.strip()):
            raise UsageError(f"--set takes NAME=VALUE, not {item!r}")
        found[name.strip()] = value
    return found
