"""The synthetic study of HyperSched's paper: the best accuracy at the deadline, on its own made-up curve."""

import argparse

import numpy as np

from benchmarks.quality.summary import interval, table
from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.sim import synthetic
from hypersweep_operator.sim.clock import simulate
from hypersweep_operator.sim.contenders import CONTENDERS
from hypersweep_operator.sim.workload import SCALINGS, Costs

POLICIES = ("asha", "hypersched", "auto")
COSTS = Costs(start_seconds=0.001, scaling=SCALINGS["linear"])


def accuracy(policy: str, deadline: float, seed: int) -> float:
    spec = SweepSpec.model_validate(
        {
            "objective": {"metric": "accuracy", "direction": "maximize"},
            "parameters": {"unused": {"type": "float", "min": 0, "max": 1}},
            "search": {"seed": seed},
            "scheduler": {"minSteps": 5, "maxSteps": synthetic.HYPERSCHED_STEPS, "reductionFactor": 4},
            "budget": {"duration": f"{deadline:g}s", "trials": 200},
            "resources": {"total": 8, "perTrial": {"max": 8}},
            "template": {},
        }
    )
    return simulate(CONTENDERS[policy].applied(spec, COSTS), synthetic.hypersched(seed), COSTS).best or 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--deadlines", type=float, nargs="+", default=[10, 20, 30], help="in seconds")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    draws = np.vstack([np.arange(args.seeds), np.random.default_rng(0).integers(args.seeds, size=(2000, args.seeds))])
    rows = []
    for deadline in args.deadlines:
        asha, hypersched, auto = (
            np.array([accuracy(policy, deadline, seed) for seed in seeds])[draws].mean(axis=1) for policy in POLICIES
        )
        means = (f"{each[0]:.3f}" for each in (asha, hypersched, auto))
        rows.append([f"{deadline:g} s", *means, interval(hypersched - asha), interval(auto - hypersched)])
    print(
        table(["Deadline", *(f"`{name}`" for name in POLICIES), "`hypersched` - `asha`", "`auto` - `hypersched`"], rows)
    )


if __name__ == "__main__":
    main()
