"""What `hypersweep run` prints."""

from pathlib import Path
from typing import Self

from hypersweep_operator.core import records, summary
from hypersweep_operator.core.state import SweepState
from hypersweep_operator.runtime.runner import Commit


class Progress:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def say(self, text: str) -> None:
        print(text, flush=True)

    def show(self, commit: Commit) -> None:
        for record in commit.records:
            if isinstance(record, records.TrialRecord) and (why := getattr(record, "why", None)):
                elapsed = record.at - commit.state.started_at
                self.say(f"{elapsed:7.1f}s trial {record.trial} {type(record).__name__}: {why.detail}")

    def conclude(self, state: SweepState) -> None:
        self.say(f"{state.phase}. {state.finished.why.detail if state.finished else 'Run it again to resume.'}")
        if best := summary.best(state):
            self.say(f"Best: {best.model_dump_json()}")
