"""Journals of each format, with every kind of record, must open for ever.

`python -m tests.core.test_golden_journal` writes the newest. A released format's files are never written again.
"""

from pathlib import Path

import pytest

from hypersweep_operator.core import observations as seen
from hypersweep_operator.core import records, summary
from hypersweep_operator.core.replay import replay
from hypersweep_operator.core.sweep import Sweep
from hypersweep_operator.runtime import journal_format
from tests.core.agents import Script
from tests.core.world import World

GOLDEN = Path(__file__).parent / "golden"
KINDS = {kind for kind in vars(records).values() if isinstance(kind, type) and issubclass(kind, records.Record)}


def read(name):
    return list(journal_format.decode(next(GOLDEN.glob(f"{name}-?.jsonl")).read_text()))


def test_the_golden_journals_hold_every_kind_of_record():
    abstract = {records.Record, records.TrialRecord, records.AttemptRecord, records.WorkerRecord}
    journals = (read(name) for name in ("resizes", "folds", "plans", "changes"))
    assert {type(record) for journal in journals for record in journal} == KINDS - abstract


@pytest.mark.parametrize(
    ("name", "outcomes", "best"),
    [
        ("resizes", ["stopped", "completed", "stopped", "failed"], (1, 1.0, "/runs/trial-1/attempt-4/step-40")),
        ("folds", ["completed", "paused"], (0, 0.6833163886437861, "/runs/trial-0")),
    ],
)
def test_a_golden_journal_opens_whole(name, outcomes, best):
    journal = read(name)
    sweep, new = Sweep.open(journal, seen.Opened("test", replay(journal).spec, "later", 0, storage="/runs"), 2e9)
    found = summary.best(sweep.state)
    assert ([trial.outcome for trial in sweep.state.trials], (found.trial, found.score, found.checkpoint)) == (
        outcomes,
        best,
    )
    assert (sweep.state.phase, sweep.state.revision) == ("Succeeded", len(journal) + len(new))
    assert sweep.decide([], 2e9) == []


def test_a_golden_journal_keeps_its_exclusions_and_its_halt():
    state = replay(read("changes"))
    assert (state.phase, state.finished.why.reason, state.first_counted_trial) == ("Failed", "CodeChanged", 1)
    assert (state.leader.id, summary.best(state)) == (1, None)


def _changes():
    script = Script(
        level=lambda trial: "prints", failure=lambda trial, attempt, step: (attempt, step) == (0, 2) and "crashed"
    )
    world = World(
        script, scheduler={"algorithm": "none", "maxSteps": 2}, budget={"trials": 3}, earlierResults="exclude"
    )
    world.run(seconds=5).tell(seen.CodeSeen(0, {"train.py": "1"}), seen.NotSaved(0, 0, records.Why("CheckpointFailed")))
    for started, digest in ((2, "2"), (3, "3")):
        world.run(lambda count=started: len(world.state.trials) == count and world.runs())
        world.tell(seen.CodeSeen(max(world.state.workers), {"train.py": digest}))
        world.edit(earlierResults=None)
    return world.run()


if __name__ == "__main__":
    (GOLDEN / "changes-2.jsonl").write_text("".join(map(journal_format.encode, _changes().commits)))
