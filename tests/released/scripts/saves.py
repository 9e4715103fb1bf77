"""Uses the trial API. The score follows from the steps that the model has really had, so a wrong restore shows."""

import json
import os
import sys
import time

import gate

import hypersweep

trial = hypersweep.trial()
model = {"trained": 0}


def save(folder):
    (folder / "model.json").write_text(json.dumps(model))


def restore(folder):
    model.update(json.loads((folder / "model.json").read_text()))


trial.checkpoint_with(save=save, restore=restore, resizable=True)
for step in trial.steps():
    gate.wait()
    if step == 2 and trial.params["x"] == 0.125:
        sys.exit("The data set has no labels.")
    time.sleep(float(os.environ.get("STEP_SECONDS", 0)) / trial.size)
    model["trained"] += 1
    # The fourth step overfits, so a trial's best step need not be its last.
    progress = [0.5, 0.75, 1.0, 0.875][model["trained"] - 1]
    model["score"] = trial.params["x"] * trial.params.get("share", 1) * progress + trial.fold
    print("trained", model["trained"], flush=True)
    trial.report({"score": model["score"], "trained": model["trained"]})
