"""`hypersweep check`, and the source lines that `run` and `explain` show."""

import os
import subprocess

import pytest

from tests.local.runs import HYPERSWEEP, Project

ONE_VALUE = {"parameters": {"x": {"values": [7]}}, "scheduler": {"algorithm": "none"}}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def write(project, script, **spec):
    project.write(script, **ONE_VALUE | spec)
    manifest = project.path / "sweep.yaml"
    manifest.write_text(manifest.read_text().replace("- train.py\n", "- train.py\n        - ${args}\n"))


def check(project, *flags):
    command = [*HYPERSWEEP, "check", "sweep.yaml", *flags]
    environment = os.environ | {"PROJECT": str(project.path)}
    done = subprocess.run(command, cwd=project.path, env=environment, capture_output=True, text=True, timeout=300)
    assert not done.stderr
    return done.returncode, " ".join(done.stdout.split())


def test_an_endless_script_is_shown_for_a_few_steps_and_leaves_nothing_behind(project):
    write(project, "import time\nfor n in range(1, 6): print(f'epoch {n}  score: {n / 10}')\ntime.sleep(1000)")
    code, shown = check(project, "--steps", "2")
    assert code == 0 and "train.py --x=7" in shown
    assert "Step 2 score = 0.2 from: epoch 2 score: 0.2" in shown and "Step 3" not in shown
    assert "Pause no" in shown and "Resize no" in shown
    assert sorted(path.name for path in project.path.iterdir()) == ["sweep.yaml", "train.py"]


def test_a_script_that_can_save_is_shown_to_pause_and_resize(project):
    project.write()
    code, shown = check(project)
    assert code == 0 and "Pause yes, and a save worked" in shown and "Resize yes" in shown


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("print('epoch 1 score=0.5'); raise ValueError('no such data set')", "no such data set"),
        ("print('epoch 1 points=0.5')", "It gave: points."),
        ("print('epoch 1 score=0.5\\nepoch 2 score=0.6\\nscore=0.4')", "spec.objective.scoring to last"),
    ],
)
def test_a_sweep_that_would_go_wrong_exits_1_with_the_cause(project, script, cause):
    write(project, script)
    code, shown = check(project)
    assert code == 1 and cause in shown


def test_run_and_explain_show_where_each_value_came_from(project):
    script = "print('Epoch 1/2: score=0.5\\nEpoch 2/2: score=0.9\\nOn the full set, score=0.75')"
    objective = {"metric": "score", "direction": "maximize", "scoring": "last"}
    write(project, script, objective=objective, scheduler={"maxSteps": 2})
    assert "Trial 0, step 1: score = 0.5  from: Epoch 1/2: score=0.5" in project.run("--lines")
    events = project.command("explain", project.folder, "best", "--lines", "-o", "json")
    values = [(event["what"], event["detail"]) for event in events if event["what"].startswith("Step")]
    assert values[-1] == ("Step 2: score = 0.75", "On the full set, score=0.75")
