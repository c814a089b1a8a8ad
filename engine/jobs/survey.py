"""What there is to run, and what to run it on."""

from dataclasses import dataclass

from kbench.kernels.device import Device

from ..events import Job
from ..lab import Lab
from ..protocol import Describe, ListDevices, MeasureClock, ProblemInfo
from ..sensors import Machine
from ..setup import NO_OPENCL
from ..target import Target

_LOAD_WINDOW_S = 0.3


@dataclass(frozen=True)
class Survey:
    devices: tuple[Device, ...]
    measured_mhz: float
    machine: Machine
    noise: tuple[str, ...]
    """What makes this machine noisy, or keeps a device from use."""


def problems(lab: Lab, target: Target) -> Job[list[ProblemInfo]]:
    catalog = yield from lab.runner.ask(Describe(target))
    return [each for each in catalog.problems.values() if target.problem in (None, each.name)]


def devices(lab: Lab) -> Job[Survey]:
    found = yield from lab.runner.ask(ListDevices(try_builds=True))
    clock_hz = yield from lab.runner.ask(MeasureClock())
    machine = lab.sensors.sample(_LOAD_WINDOW_S)
    noise = [*machine.warnings(), *machine.advice()]
    noise += [f"device {each.index} is unusable: {each.unusable}" for each in found if each.unusable]
    noise += [NO_OPENCL] if len(found) == 1 else []
    return Survey(found, clock_hz / 1e6, machine, tuple(noise))
