"""The real operator under load, against a real API server and etcd. docs/reference/benchmarks.md has the method.

It needs Linux, and etcd, kube-apiserver, helm and openssl on the PATH or in --programs. Everything runs in network
and process namespaces of its own, so no other cluster is touched and nothing outlives it.
"""

import argparse
import asyncio
import gc
import os
import resource
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.scale.control_plane import CHECKOUT, PROGRAMS, control_plane
from benchmarks.scale.measuring import ORDERS_BACK, RECOVERY, VERDICT_P99, Run
from benchmarks.scale.scenarios import SCENARIOS, Scenario

_ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
_WITH_LOOPBACK = ["sh", "-c", 'ip link set lo up && exec "$@"', "-"]


async def _measure(
    scenarios: dict[str, Scenario], checkout: Path, folder: Path, limit: float
) -> dict[str, dict[str, float]]:
    """They share one etcd, so that the load lasts through its compactions."""
    found = {}
    # One process plays all agents, so its garbage collections would count as a wait for every verdict.
    gc.disable()
    async with control_plane(folder, checkout) as plane:
        for name, scenario in scenarios.items():
            gc.collect()
            print(f"{name}, on {checkout}: {scenario}", flush=True)
            try:
                async with asyncio.timeout(limit):
                    figures = found[name] = await Run(plane, name, scenario, checkout).measure()
            finally:
                lines = (folder / "operator.log").read_text().splitlines()
                print(*[line for line in lines if " INFO " not in line][-30:], sep="\n", file=sys.stderr)
                (folder / "operator.log").unlink()
            for label, value in figures.items():
                print(f"  {label:32}{value:12,.2f}", flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)}; by default, one and many"
    )
    parser.add_argument("--programs", type=Path, help="a folder to search before the PATH")
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="also measure this checkout, and compare")
    parser.add_argument("--trials", type=int, help="in each sweep, in place of the scenario's")
    parser.add_argument("--pool", type=int, help="of each sweep, in place of the scenario's")
    parser.add_argument("--sweeps", type=int, help="in place of the scenario's")
    parser.add_argument("--step-seconds", type=float, help="in place of the scenario's")
    parser.add_argument("--limit", type=float, default=1800, help="the most seconds for one scenario")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"there is no scenario {min(unknown)}: choose from {', '.join(SCENARIOS)}")
    if arguments.programs:
        os.environ["PATH"] = f"{arguments.programs.resolve()}{os.pathsep}{os.environ['PATH']}"
    if missing := [each for each in (*PROGRAMS, "unshare", "ip") if shutil.which(each) is None]:
        parser.error(f"cannot find {', '.join(missing)}: install them, or name their folder with --programs")
    if os.environ.pop("HYPERSWEEP_SCALE_ISOLATED", None) is None:
        command = [*_ISOLATED, *_WITH_LOOPBACK, sys.executable, *sys.argv]
        os.execvpe(command[0], command, os.environ | {"HYPERSWEEP_SCALE_ISOLATED": "1"})
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    fields = ("trials", "pool", "sweeps", "step_seconds")
    changes = {field: value for field in fields if (value := getattr(arguments, field))}
    scenarios = {name: replace(SCENARIOS[name], **changes) for name in arguments.scenarios or ("one", "many")}
    measured = []
    for checkout in filter(None, (CHECKOUT, arguments.beside)):
        with tempfile.TemporaryDirectory(prefix="hypersweep-scale-") as folder:
            measured.append(asyncio.run(_measure(scenarios, checkout.resolve(), Path(folder), arguments.limit)))
    for name in scenarios if arguments.beside else ():
        ours, theirs = (each[name] for each in measured)
        print(f"{name}, this checkout over the other:")
        for label in (VERDICT_P99, ORDERS_BACK, RECOVERY):
            print(f"  {label:32}{ours[label] / theirs[label]:12,.2f}")


if __name__ == "__main__":
    main()
