"""What the compiler made of a kernel."""

from dataclasses import dataclass
from typing import Any

from ..errors import KernelFault, Status
from ..events import Job
from ..lab import Lab
from ..protocol import Config, Inspect, Shape
from ..setup import Setup, sites
from .run import meter_for


@dataclass(frozen=True)
class Report:
    target: str
    device: str
    shape: Shape
    config: Config
    status: Status
    message: str | None
    facts: dict[str, Any]
    listing: str
    """numba's assembly, or OpenCL's build log."""


def inspect(lab: Lab, setup: Setup) -> Job[list[Report]]:
    reports = []
    for site in (yield from sites(lab, setup)):
        where = str(site.target), site.device.name, site.shape
        try:
            spec = (yield from meter_for(lab, site, setup)).spec
            found = yield from lab.runner.ask(Inspect(spec), setup.timeout_s)
            reports.append(Report(*where, spec.config, Status.OK, None, found.facts, found.listing))
        except KernelFault as fault:
            reports.append(Report(*where, setup.given(site), fault.status, fault.message, {}, fault.detail))
    return reports
