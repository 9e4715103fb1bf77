"""How good are a team's models when its sweeps share 32 GPUs? Replays recorded curves through the core.

python -m benchmarks.pool --curves DIR --seeds 10 --out results.jsonl
"""

import argparse
import gc
import json
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

# The matrices are tiny, and the cores are for whole days.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np

from benchmarks.pool.day import Day, Outcome, run

_RESAMPLES = 10_000
_NAMED = ("fair", "gain", "gain-unrepaid", "first-come")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--curves", type=Path, required=True, help="a folder of NAME.json and NAME.csv.gz")
    add("--tasks", default="taskset-*,yahpo-*", help="patterns, with commas between them")
    add("--seeds", type=int, default=10)
    add("--first-seed", type=int, default=0, help="tuning uses seeds from 100")
    add("--overlaps", type=float, nargs="+", default=[2, 6], help="how many sweeps run at once, on average")
    add("--policies", nargs="+", default=[*_NAMED, "slices-2", "slices-4", "slices-8"])
    add("--training-hours", type=float, default=8, help="a median configuration's full run on one GPU")
    add("--out", type=Path, help="gets a line for each day. Days that it has already are not run again")
    add("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    if unknown := [each for each in args.policies if each not in _NAMED and not re.fullmatch(r"slices-[1-9]\d?", each)]:
        parser.error(f"--policies has {unknown[0]!r}: choose from {', '.join(_NAMED)} and slices-N")
    if min(args.seeds, args.jobs, args.training_hours, *args.overlaps) <= 0:
        parser.error("--seeds, --jobs, --training-hours and --overlaps must be positive")
    names = sorted(file.name.removesuffix(".csv.gz") for file in args.curves.glob("*.csv.gz"))
    args.tasks = [name for name in names if any(fnmatch(name, pattern) for pattern in args.tasks.split(","))]
    if not args.tasks:
        parser.error(f"{args.curves} has no NAME.csv.gz that matches --tasks")
    return args


def measure(days: list[Day], args: argparse.Namespace) -> dict[Day, Outcome]:
    lines = args.out.read_text().splitlines() if args.out and args.out.exists() else []
    known = {Day(**row["day"]): Outcome(**row["outcome"]) for row in map(json.loads, lines)}
    missing = [day for day in days if day not in known]
    with ProcessPoolExecutor(args.jobs, initializer=gc.set_threshold, initargs=(50_000,)) as pool:
        for day, outcome in zip(missing, pool.map(partial(run, args.curves, args.tasks), missing), strict=True):
            known[day] = outcome
            print(f"{day}: {np.mean(outcome.regrets):.3f}", file=sys.stderr)
            if args.out:
                with args.out.open("a") as file:
                    print(json.dumps({"day": asdict(day), "outcome": asdict(outcome)}), file=file)
    return {day: known[day] for day in days}


def show(outcomes: dict[Day, Outcome], overlap: float, policies: list[str]) -> None:
    """Intervals are by a bootstrap of the days, paired between policies."""
    days = {
        policy: [each for day, each in outcomes.items() if (day.policy, day.overlap) == (policy, overlap)]
        for policy in policies
    }
    regrets = {policy: np.array([np.mean(each.regrets) for each in found]) for policy, found in days.items()}
    count = len(days[policies[0]])
    draws = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    print(f"\nOverlap {overlap:g}: {count} days of {len(days[policies[0]][0].regrets)} sweeps\n")
    print(f"| Policy | Mean regret | `{policies[0]}` over it | Idle and wanted | Not held | Least of entitled | Peak |")
    print("|---" * 7 + "|")
    for policy, found in days.items():
        first, own = regrets[policies[0]], regrets[policy]
        low, high = np.quantile(first[draws].mean(axis=1) / own[draws].mean(axis=1), (0.025, 0.975))
        idle, unheld = np.mean([each.idle for each in found]), np.mean([each.unheld for each in found])
        print(
            f"| `{policy}` | {own.mean():.3f} | {first.mean() / own.mean():.2f} ({low:.2f} to {high:.2f}) | {idle:.1%} "
            f"| {unheld:.1%} | {min(each.least_of_entitled for each in found):.2f} | {max(e.peak for e in found)} |"
        )


def main() -> None:
    args = parse()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    days = [
        Day(policy, float(overlap), seed, float(args.training_hours))
        for seed in seeds
        for overlap in args.overlaps
        for policy in args.policies
    ]
    outcomes = measure(days, args)
    for overlap in args.overlaps:
        show(outcomes, overlap, args.policies)


if __name__ == "__main__":
    main()
