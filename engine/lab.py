"""What every job works with: a runner, the store and the sensors."""

from dataclasses import replace
from typing import Self

from .events import Job, Notice
from .protocol import Site
from .record import Run
from .sensors import Sensors
from .store import Store, subject
from .supervisor import Supervisor


class Lab:
    def __init__(
        self, runner: Supervisor | None = None, store: Store | None = None, sensors: Sensors | None = None
    ) -> None:
        self.runner = runner or Supervisor()
        self.store = store or Store()
        self.sensors = sensors or Sensors.of_this_machine(lambda: self.runner.pid)
        self._told: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.runner.close()
        self.store.close()
        self.sensors.close()

    def save(self, run: Run, site: Site | None = None, job: str | None = None) -> Job[Run]:
        if site and site.target.path:  # a cluster's worker ran its own copy
            run = replace(run, path=str(site.target.path))
        saved = self.store.add(run, subject(site) if site else "", job)
        yield from self.report_trouble()
        return saved

    def report_trouble(self) -> Job[None]:
        """Tells of each trouble with the store once."""
        if self.store.trouble and self.store.trouble != self._told:
            self._told = self.store.trouble
            yield Notice(self.store.trouble)
