"""Faults of plain scripts, through real sweeps: the exported model earned the score, or the sweep halts."""

import json
import subprocess

import pytest

from tests.local.runs import HYPERSWEEP, Project
from tests.trial.scripted import PREAMBLE

ONE_TRIAL = {"parameters": {"x": {"values": [1]}}, "scheduler": {"algorithm": "none"}}


@pytest.mark.parametrize("folds", [1, 2])
def test_script_that_trains_after_its_report_exports_the_model_of_its_score(tmp_path, folds):
    assert score_and_weights(tmp_path, folds=folds) == (0.9, [2] * folds)


def test_last_value_of_a_trial_that_the_sweep_ends_has_its_model(tmp_path):
    score, (weight,) = score_and_weights(
        tmp_path,
        objective={"metric": "score", "direction": "maximize", "scoring": "last"},
        scheduler={"algorithm": "none", "stopWhen": [{"metric": "score", "above": 0.5}]},
    )
    assert score == [0.1, 0.6, 0.9, 0.3, 0.2][weight]


def score_and_weights(folder, **spec):
    project = Project(folder)
    loop = "trial.params['x']\nfor step in trial.steps(5):\n    trial.report(score())\n    train()\n"
    project.write(PREAMBLE + loop, **ONE_TRIAL | spec)
    project.run()
    return project.command("best", project.folder, "-o", "json")["score"], exported_weights(project)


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
