"""The two interfaces that a runner needs: a journal that stores records, and a backend that runs workers."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.core.engine.desired import WantedWorker
from hypersweep_operator.core.model.records import Record


class Journal(Protocol):
    async def load(self) -> Sequence[Record]:
        """Every committed record. Called once, before any append."""

    async def append(self, commit: Sequence[Record]) -> None:
        """Store all of the records or none. Any exception ends the runner, and a new one must replay."""


class Backend(Protocol):
    def want(self, spec: SweepSpec, changed: Mapping[int, WantedWorker | None]) -> None:
        """Note the workers that changed, and return at once. None means that the sweep no longer has that worker.

        The first call names every worker. What becomes of them is told to `Runner.observe`.
        """
