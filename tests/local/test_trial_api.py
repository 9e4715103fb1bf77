"""Faults of plain scripts, through real sweeps: the exported model earned the score, or the sweep halts."""

import json
import subprocess

import pytest

from tests.local.runs import HYPERSWEEP, Project
from tests.trial.scripted import PREAMBLE

ONE_TRIAL = {"parameters": {"x": {"values": [1]}}, "scheduler": {"algorithm": "none"}}


@pytest.mark.parametrize(
    ("spec", "score", "weights"),
    [
        ({}, 0.9, [2]),
        ({"folds": 2}, 0.9, [2, 2]),
        (
            {
                "objective": {"metric": "score", "direction": "maximize", "scoring": "last"},
                "scheduler": {"algorithm": "none", "stopWhen": [{"metric": "score", "above": 0.5}]},
            },
            0.6,
            [1],
        ),
    ],
    ids=["best", "folds", "last"],
)
def test_script_that_trains_after_its_report_exports_the_model_of_its_score(tmp_path, spec, score, weights):
    project = Project(tmp_path)
    loop = "trial.params['x']\nfor step in trial.steps(6):\n    trial.report(score())\n    train()\n"
    project.write(PREAMBLE + loop, **ONE_TRIAL | spec)
    project.run()
    assert project.command("best", project.folder, "-o", "json")["score"] == score
    assert exported_weights(project) == weights


def test_own_loop_from_zero_trains_each_epoch_once_under_a_scheduler_that_pauses(tmp_path):
    project = Project(tmp_path)
    loop = "for epoch in range(5):\n    train()\n    trial.report({'score': model['weight'] * trial.params['x']})\n"
    project.write(PREAMBLE + loop, parameters={"x": {"values": [3, 2, 1]}})
    project.run()
    assert project.command("best", project.folder, "-o", "json")["score"] == 15
    assert exported_weights(project) == [5]


def exported_weights(project):
    subprocess.run([*HYPERSWEEP, "export", project.folder, "--out", "out"], cwd=project.path, check=True)
    return [json.loads(each.read_text())["weight"] for each in sorted(project.path.glob("out/**/model.json"))]
