"""A scheduler is one class and one line in the registry. Nothing in the engine or the model knows it by name."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import pytest

from hypersweep_operator import core
from hypersweep_operator.api import spec
from hypersweep_operator.core.engine.scheduler import Scheduler, Verdict, rung_steps
from hypersweep_operator.core.model import records
from hypersweep_operator.core.model.rungs import BracketLayout
from hypersweep_operator.core.policies import registry
from tests.core.random_worlds import random_world
from tests.core.world import Faults, World


@dataclass(frozen=True, slots=True)
class BarRaised(records.PolicyRecord):
    score: float


class KeepUp(Scheduler):
    """At every second step, stops a trial that has less than half of the best score that it remembers."""

    def brackets(self, spec):
        return (BracketLayout(rung_steps(spec, lambda step: step + 2)),)

    def plan(self, state, now):
        if state.leader and (state.memory is None or state.leader.score > state.memory.score):
            return BarRaised(now, state.leader.score)
        return None

    def judge(self, state, trial, new_rungs, now):
        if new_rungs and state.memory and trial.score < state.memory.score / 2:
            return Verdict("stop", new_rungs[-1], records.Why("FellBehind", f"It had {state.show(trial.score)}."))
        return None


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    """It borrows a name, since the manifest's list of names is fixed at import."""
    monkeypatch.setitem(registry.SCHEDULERS, "asha", lambda *_: KeepUp())
    monkeypatch.setitem(records.STORED_NAMES, BarRaised, "BarRaised")


def test_a_new_scheduler_sets_its_rungs_decides_and_remembers_across_a_restart():
    world = World(faults=Faults(crashes=frozenset({(30, True)}))).run()
    assert world.state.bracket_layouts[0].steps == (1, 3, 5, 7, 9)
    assert {record.why.reason for record in world.records(records.TrialStopped)} == {"FellBehind"}
    assert (len(world.records(records.SweepOpened)), world.state.memory.score) == (2, world.state.leader.score)


@pytest.mark.parametrize("policy", get_args(spec.PolicyName))
def test_a_new_scheduler_keeps_the_invariants(policy):
    for seed in range(3):
        assert random_world(f"{policy}/{seed}", "asha", policy, "random", most_trials=6).run().state.finished


def test_every_name_in_the_manifest_is_in_the_registry():
    assert set(registry.SCHEDULERS) == set(get_args(spec.SchedulerName))


def test_the_engine_and_the_model_name_no_algorithm():
    names = {name for kind in (spec.SchedulerName, spec.SearchName, spec.PolicyName) for name in get_args(kind)}
    # The others are ordinary words too, and are looked for only as values.
    proper = re.compile(r"\b(asha|hyperband|bohb|hypersched|fluid|tpe|softmax|median rule)\b|`auto`", re.IGNORECASE)
    files = [file for part in ("engine", "model") for file in (Path(core.__file__).parent / part).rglob("*.py")]
    assert len(files) > 15
    for file in files:
        source = file.read_text()
        values = {node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)}
        assert not values & names and not proper.search(source), file
