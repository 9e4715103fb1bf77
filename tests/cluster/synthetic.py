"""Runs the synthetic trainer in an image without HyperSweep, and reads from its logs which steps it ran."""

import math
import re
from dataclasses import dataclass

import pytest

from tests.cluster.providers import ROOT

SOURCE = ROOT / "trainer-image/trainers/synthetic.py"
_LINE = re.compile(r"synthetic trial=(\d+) fold=(\d+) step=(\d+) size=(\S+) score=(\S+)")
RATE = 0.001
"""So slow that every step has a score of its own, which shows how many steps the restored state has had."""
PARAMETERS = {"x": {"type": "float", "min": 0.5, "max": 1}, "rate": {"value": RATE}}
ENDLESS = "--steps=100000"


@dataclass(frozen=True, order=True)
class Step:
    trial: int
    fold: int
    step: int
    size: float
    score: float


def command(*arguments, source=SOURCE):
    return ["python3", "-c", source.read_text(), *arguments]


def expected_score(x, step):
    return pytest.approx(x * (1 - math.exp(-RATE * step)), abs=1e-6)


def logged_steps(namespace):
    text = "\n".join(path.read_text() for path in namespace.folder.rglob("output-*.log"))
    return sorted(Step(*map(int, found[:3]), *map(float, found[3:])) for found in _LINE.findall(text))


def assert_each_step_ran_once(logged, trial):
    """From step 1, with none repeated or skipped, each on the state of the one before."""
    own = [each for each in logged if each.trial == trial["id"]]
    assert [each.step for each in own] == list(range(1, len(own) + 1))
    assert [each.score for each in own] == [expected_score(trial["params"]["x"], each.step) for each in own]
    assert len(own) >= trial["step"]
