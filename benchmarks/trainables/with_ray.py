"""The workload under Ray Tune: with_ray.py idle|small LEDGER TRIALS STEPS reuse|resize FOLDER."""

import sys
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import ResourceChangingScheduler
from workload import Idle, Small, mark

kind, ledger, trials, steps, mode, folder = sys.argv[1:]


class Trainable(tune.Trainable):  # type: ignore[misc]
    def setup(self, config: dict[str, Any]) -> None:
        self.work = Small(0.01) if kind == "small" else Idle()

    def reset_config(self, config: dict[str, Any]) -> bool:
        self.setup(config)
        return True

    def step(self) -> dict[str, Any]:
        self.work.step()
        mark(ledger, self.trial_id, self.trial_resources.required_resources["CPU"])
        return {"loss": self.iteration}

    def save_checkpoint(self, folder: str) -> None:
        self.work.save(Path(folder))

    def load_checkpoint(self, folder: str) -> None:
        self.work.restore(Path(folder))


ray.init(num_cpus=2, include_dashboard=False, log_to_driver=False, _temp_dir=f"{folder}/ray")
tune.Tuner(
    tune.with_resources(Trainable, tune.PlacementGroupFactory([{"CPU": 1}])),
    param_space={"x": tune.uniform(0, 1)},
    tune_config=tune.TuneConfig(
        metric="loss",
        mode="min",
        num_samples=int(trials),
        reuse_actors=mode == "reuse",
        # Its default allocation deals idle CPUs evenly, as our policy `uniform` does.
        scheduler=ResourceChangingScheduler() if mode == "resize" else None,
    ),
    run_config=tune.RunConfig(
        storage_path=folder,
        stop={"training_iteration": int(steps)},
        checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        verbose=0,
    ),
).fit()
