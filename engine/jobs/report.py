"""clBLAS's performance recorder: per function, the reference against the kernel, averaged over a set of sizes."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .. import parsing, shapesets
from ..errors import UsageError
from ..events import Job, Progress
from ..lab import Lab
from ..protocol import Site
from ..record import Run
from ..setup import Setup, require_applicable, sites
from ..stopping import Limits
from .compare import Comparison, head_to_head

_LENGTHS = (4096, 65_536, 819_430)
_SIDES = (64, 256, 1000)
_IMAGE_SIDES = (14, 28, 56)
_LIMITS = Limits(max_time_s=0.1)


@dataclass(frozen=True)
class Rates:
    gflops: float | None
    gbps: float | None


@dataclass(frozen=True)
class Function:
    """Averages are unweighted means of each case's figure. Cases that failed are left out of them, and counted."""

    function: str
    target: str
    cases: int
    failed: int
    reference: Rates
    kernel: Rates
    time_ratio: float | None
    """The reference's time over the kernel's: above 1, the kernel is faster."""
    geometric_mean: float | None
    comparisons: Sequence[Comparison]


def summarise(function: str, target: str, comparisons: Sequence[Comparison]) -> Function:
    good = [each for each in comparisons if each.speedup]
    ratios = [each.speedup for each in good if each.speedup]
    return Function(
        function,
        target,
        cases=len(good),
        failed=len(comparisons) - len(good),
        reference=_rates([each.a for each in good]),
        kernel=_rates([each.b for each in good]),
        time_ratio=statistics.fmean(ratios) if ratios else None,
        geometric_mean=statistics.geometric_mean(ratios) if ratios else None,
        comparisons=comparisons,
    )


def _rates(runs: Sequence[Run]) -> Rates:
    columns = [[rate for run in runs if (rate := run.rate(metric))] for metric in ("gflops", "gbps")]
    return Rates(*(statistics.fmean(column) if column else None for column in columns))


def report(lab: Lab, setups: Sequence[Setup], shapes: Any = None, limits: Limits | None = None) -> Job[list[Function]]:
    """A bare built-in problem stands for its numba variant, a user's for all of its own. A dtype is a function."""
    plans = []
    for setup in setups:
        bare_builtin = not (setup.target.variant or setup.target.path or setup.target.parcel)
        wanted = replace(setup, target=replace(setup.target, variant="numba")) if bare_builtin else setup
        for site in (yield from sites(lab, wanted, strict=False)):
            if site.variant.name == "reference" and not setup.target.variant:
                continue
            if "reference" not in site.problem.variants:
                raise UsageError(f"{site.problem.name} has no reference to report against; declare one with .reference")
            (reference,) = yield from sites(
                lab, replace(setup, target=replace(site.target, variant="reference")), False
            )
            dtypes = [None] if "dtype" in str(setup.shape) else site.problem.choices.get("dtype", [None])
            for dtype in dtypes:
                base = site.shape | ({"dtype": dtype} if dtype else {})
                whole = [parsing.shape(site.problem, each, base) for each in _shapes(site, setup, shapes)]
                name = f"{site.problem.name} {base.get('dtype', '')}".strip()
                plans.append((name, setup, reference, site, whole))
    if not plans:
        raise UsageError("there is no kernel to report on, only references")
    require_applicable(setups[0], [plan[3] for plan in plans])
    functions, total, done = [], sum(len(plan[4]) for plan in plans), 0
    for name, setup, reference, site, whole in plans:
        comparisons = []
        for shape in whole:
            yield Progress(name, done, total)
            a, b = ((replace(each, shape=shape), setup) for each in (reference, site))
            comparisons.append((yield from head_to_head(lab, a, b, limits or _LIMITS, warmup_s=0.005)))
            done += 1
        functions.append(summarise(name, str(site.target), comparisons))
    return functions


def _shapes(site: Site, setup: Setup, shapes: Any) -> list[Any]:
    if shapes is not None:
        return shapesets.expand(site.problem, shapes)
    sizes = site.problem.sizes
    if not sizes or any(site.shape[key] != site.problem.defaults[key] for key in sizes):
        return [{}]  # the user has given the size
    image = any(type(value) is int and key not in sizes for key, value in site.shape.items()) and len(site.shape) > 3
    return shapesets.equal_sides(site.problem, _LENGTHS if len(sizes) == 1 else _IMAGE_SIDES if image else _SIDES)
