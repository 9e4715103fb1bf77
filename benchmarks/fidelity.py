"""Is the simulator true to life? Runs real local sweeps to a deadline, and predicts each from its own run folder.

The `auto` sweep is also predicted from the run of `asha`, as a user would plan one sweep from another.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

from benchmarks.quality.summary import table
from hypersweep_operator.local.folder import read_state

ROOT = Path(__file__).parents[1]
HYPERSWEEP = [sys.executable, "-m", "hypersweep_operator"]


def manifest(trainer: str, scheduler: str, duration: str) -> dict[str, Any]:
    sweep: dict[str, Any] = yaml.safe_load((ROOT / "examples" / "digits.yaml").read_text())
    spec = sweep["spec"]
    spec |= {"budget": {"duration": duration}, "search": {"seed": 1}}
    spec["scheduler"]["algorithm"], spec["resources"]["policy"] = scheduler, "auto"
    command = [sys.executable, f"trainer-image/trainers/{trainer}.py"]
    if trainer == "synthetic":
        command += ["--step-seconds=1", "--startup-seconds=0.5", "--scaling=0.8"]
        spec["objective"]["metric"], spec["scheduler"]["minSteps"] = "score", 1
        spec["parameters"] = {
            "x": {"type": "float", "min": 0, "max": 1},
            "rate": {"type": "float", "min": 0.01, "max": 0.05},
        }
        spec["resources"] |= {"total": 4, "perTrial": {"max": 4}}
    spec["template"]["spec"]["containers"][0]["command"] = command
    return sweep


def _hypersweep(*arguments: object) -> str:
    return subprocess.run(
        [*HYPERSWEEP, *map(str, arguments)], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", default="40s")
    parser.add_argument("--trainers", nargs="+", choices=["synthetic", "digits"], default=["synthetic", "digits"])
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for trainer in args.trainers:
            runs = {name: Path(folder, f"{trainer}-{name}") for name in ("asha", "auto")}
            for scheduler, run in runs.items():
                sweep, file = manifest(trainer, scheduler, args.duration), run.with_suffix(".yaml")
                file.write_text(yaml.safe_dump(sweep))
                _hypersweep("run", file, "--dir", run, "--total", sweep["spec"]["resources"]["total"])
                state = read_state(run)
                steps = sum(trial.step for trial in state.trials)
                for source in dict.fromkeys((scheduler, "asha")):
                    flags = ("--like", runs[source], "--policies", "manifest", "-o", "json")
                    (found,) = json.loads(_hypersweep("simulate", file, *flags))
                    real = (f"`{trainer}.py`", f"`{scheduler}`", str(state.resizes), f"{steps:,}")
                    rows.append([*real, f"`{source}`", f"{found['steps']:,.0f}", f"{found['steps'] / steps - 1:+.1%}"])
    print(
        table(
            ["Trainer", "Scheduler", "Resizes", "Real steps", "Predicted from the run of", "Predicted steps", "Error"],
            rows,
        )
    )


if __name__ == "__main__":
    main()
