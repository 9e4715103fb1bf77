"""Runs the text of a script as a file in the test's own process, since a trial reads its script's source."""

import contextlib
import json
import runpy
import textwrap
from pathlib import Path

# The model is a number, and `weight_of` reads it from a checkpoint.
PREAMBLE = """
import json, os, random
import hypersweep

trial = hypersweep.trial()
model, saves = {"weight": 0}, []

def save(folder):
    saves.append(folder)
    (folder / "model.json").write_text(json.dumps(model))

def restore(folder):
    model.update(json.loads((folder / "model.json").read_text()))

def train():
    model["weight"] += 1

def score():
    return {"score": [0.1, 0.6, 0.9, 0.3, 0.2, 0.1, 0.1, 0.1, 0.1][model["weight"]]}

trial.checkpoint_with(save=save, restore=restore)
"""


class Script:
    def __init__(self, folder: Path, text: str, preamble: str = PREAMBLE):
        self.folder, self.path = folder, folder / "train.py"
        self.path.write_text(preamble + textwrap.dedent(text))

    def run(self, attempt):
        """The script's variables, or None if it left early."""
        variables = None
        with contextlib.suppress(SystemExit):
            variables = runpy.run_path(str(self.path), run_name="__main__")
        attempt.close()
        return variables

    def weight_of(self, checkpoint):
        return checkpoint and json.loads((self.folder / checkpoint / "model.json").read_text())["weight"]


def curve(*attempts):
    return [(each["step"], each["metrics"]["score"]) for attempt in attempts for each in attempt.of("report")]
