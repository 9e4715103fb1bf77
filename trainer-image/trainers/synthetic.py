"""SYNTHETIC: trains nothing. It sleeps through each step, and reports a made-up curve, to exercise a sweep.

With the parameters `quality` (or else `x`) and `rate`, it reports
    score = quality * (1 - exp(-rate * step)),    loss = 1 - score.
A step at size N takes step-seconds / N ** scaling. Each is logged as
    synthetic trial=3 fold=0 step=2 size=1 score=0.316060
"""

from __future__ import annotations

import argparse
import json
import math
import os
import time
from pathlib import Path

import hypersweep


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, help="by default the sweep's maxSteps, or 27")
    parser.add_argument("--step-seconds", type=float, default=0.1, help="the time of a step at size 1")
    parser.add_argument("--scaling", type=float, default=1.0, help="1 scales perfectly, 0 not at all")
    parser.add_argument("--startup-seconds", type=float, default=0.0, help="a delay before each attempt's first step")
    parser.add_argument("--crash-at", type=int, metavar="STEP", help="raise in this step")
    parser.add_argument("--crash-below", type=float, default=math.inf, metavar="QUALITY", help="only such trials crash")
    parser.add_argument("--no-checkpoint", action="store_true", help="be a script that cannot pause")
    parser.add_argument("--no-resize", action="store_true", help="be a script that can pause, but not resize")
    return parser.parse_args()


def main() -> None:
    args = parse()
    trial = hypersweep.trial(defaults={"x": 0.5, "rate": 0.5})
    if int(os.environ.get("RANK", 0)) > 0:
        return  # The ranks share no work, so one stands for them all.
    quality = trial.params.get("quality", trial.params["x"])
    # The curve follows this count and not the loop's, so that a wrong restore shows in the score.
    state = {"trained": 0}

    def save(folder: Path) -> None:
        (folder / "state.json").write_text(json.dumps(state))

    def restore(folder: Path) -> None:
        state.update(json.loads((folder / "state.json").read_text()))

    time.sleep(args.startup_seconds)
    if not args.no_checkpoint:
        trial.checkpoint_with(save=save, restore=restore, resizable=not args.no_resize)

    for step in trial.steps(args.steps or trial.max_steps or 27):
        time.sleep(args.step_seconds / trial.size**args.scaling)
        if step == args.crash_at and quality < args.crash_below:
            raise RuntimeError(f"synthetic crash in step {step}")
        state["trained"] += 1
        score = quality * (1 - math.exp(-trial.params["rate"] * state["trained"]))
        print(
            f"synthetic trial={trial.id} fold={trial.fold} step={step} size={trial.size} score={score:.6f}", flush=True
        )
        trial.report({"score": score, "loss": 1 - score})


if __name__ == "__main__":
    main()
