"""Follows the local steps of the tutorial, with the files and commands that the page shows."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/getting-started/tutorial.md").read_text()
PROGRAMS = {"hypersweep": [sys.executable, "-m", "hypersweep_operator"], "python3": [sys.executable]}
VARIABLES = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "OMP_NUM_THREADS": "1"}


def run(command, folder):
    program, *arguments = shlex.split(command)
    done = subprocess.run(
        [*PROGRAMS[program], *arguments], cwd=folder, env=os.environ | VARIABLES, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def test_the_tutorial_ends_with_a_model_that_earns_the_best_score(tmp_path):
    printed = {}
    for language, name, text in re.findall(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', PAGE, re.S | re.M):
        if name:
            # Fewer trials take the same steps in less time.
            (tmp_path / name).write_text(text.replace("{trials: 10}", "{trials: 3}"))
        elif language == "console":
            command = text.splitlines()[0].removeprefix("$ ")
            printed[command] = run(command, tmp_path)
    best = json.loads((tmp_path / "out/best.json").read_text())
    assert float(printed["python3 load.py"]) == best["score"] > 0.9
    trials = json.loads(printed["hypersweep trials runs/my-sweep"])
    assert [trial["state"] in ("Completed", "Stopped") for trial in trials] == [True] * 3
