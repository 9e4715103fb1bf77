"""A journal of format 1, with every kind of record, must open for ever.

`python -m tests.core.test_golden_journal` writes it. Once a format is released, its file is never written again.
"""

from pathlib import Path

import pytest

from hypersweep_operator.core import observations as seen
from hypersweep_operator.core import records, summary
from hypersweep_operator.core.replay import replay
from hypersweep_operator.core.sweep import Sweep
from hypersweep_operator.runtime import journal_format
from tests.core.agents import Script
from tests.core.pods import Cluster
from tests.core.world import World

GOLDEN = Path(__file__).parent / "golden"
KINDS = {kind for kind in vars(records).values() if isinstance(kind, type) and issubclass(kind, records.Record)}


def read(name):
    return list(journal_format.decode((GOLDEN / f"{name}-1.jsonl").read_text()))


def test_the_golden_journals_hold_every_kind_of_record():
    assert {type(record) for record in read("resizes") + read("folds") + read("plans")} == {
        kind for kind in KINDS if not any(other is not kind and issubclass(other, kind) for other in KINDS)
    }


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


def _resizes():
    script = Script(
        value=lambda trial, step: [0.5, 0.6, 0.4, 0.3][trial] + step / 100,
        others=lambda trial, step: {"loss": None},
        seconds=lambda trial, size: 10 / size**0.5,
        failure=lambda trial, attempt, step: trial == 3 and "crashed",
    )
    world = World(
        script,
        Cluster(nodes=(2,)),
        earlier=[seen.EarlierTrial({"x": 0.25}, (1, 3), (None, 0.5), True)],
        scheduler={"algorithm": "hypersched", "maxSteps": 40},
        budget={"trials": 4, "duration": "200s"},
        resources={"name": "cpu", "total": 2, "perTrial": {"max": 8}, "policy": "top-job"},
        failures={"retries": 0},
    )
    world.run(seconds=5).tell(seen.Warned(0, 0, records.Why("NoCudaDevice", "The trial found no device.")))
    world.run(lambda: world.state.resizes).backend.cluster.in_place = "infeasible"
    world.run().edit(budget={"duration": "600s"}, resources={"total": 8}).run(lambda: not world.state.finished)
    return world.run()


def _folds():
    return World(Script(fold_bonus=0.1), folds=2, scheduler={"maxSteps": 2}, budget={"trials": 2}).run()


def _plans():
    pool = {"total": 2, "perTrial": {"max": 2}}
    scheduler = {"algorithm": "auto", "maxSteps": 9}
    return World(Script(), scheduler=scheduler, budget={"trials": 4, "duration": "90s"}, resources=pool).run()


if __name__ == "__main__":
    for name, world in (("resizes", _resizes()), ("folds", _folds()), ("plans", _plans())):
        (GOLDEN / f"{name}-1.jsonl").write_text("".join(map(journal_format.encode, world.commits)))
