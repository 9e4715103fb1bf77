"""How large the report of 10,000 trials is, and how long Chromium takes to open it.

python -m benchmarks.report [--trials N] [--keep FOLDER]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from hypersweep_operator.api.manifest import parse_manifest
from hypersweep_operator.local.folder import JOURNAL
from hypersweep_operator.runtime import journal_format
from hypersweep_operator.sim.clock import simulate
from hypersweep_operator.sim.synthetic import hill
from hypersweep_operator.sim.workload import Costs

_MOST_BYTES = 15e6
_MOST_SECONDS = 5.0
_OPENINGS = 5
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-sync"]
_TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def write_journal(folder: Path, trials: int) -> None:
    ranges = {name: {"type": "float", "min": 1e-5, "max": 1, "log": True} for name in ("lr", "decay", "dropout", "eps")}
    spec = {
        "objective": {"metric": "accuracy", "direction": "maximize"},
        "parameters": {
            **ranges,
            "depth": {"type": "int", "min": 1, "max": 24},
            "optimizer": {"values": ["sgd", "adam"]},
        },
        "search": {"algorithm": "random", "seed": 1},
        "scheduler": {"algorithm": "asha", "maxSteps": 81},
        "budget": {"trials": trials},
        "resources": {"total": 64, "perTrial": {"max": 8}, "policy": "top-job"},
        "template": {"spec": {"containers": [{"name": "trainer", "image": "none", "command": ["python", "none"]}]}},
    }
    head = {"apiVersion": "hypersweep.dev/v1alpha1", "kind": "HyperSweep", "metadata": {"name": "large"}}
    parsed = parse_manifest({**head, "spec": spec}).spec
    result = simulate(parsed, hill(parsed, 1, 81, 60), Costs(), start=time.time())
    (folder / JOURNAL).write_text(journal_format.encode(result.journal))


def seconds_to_open(page: Path) -> tuple[float, float]:
    """In a new browser, from asking for the file until every chart is drawn and painted: by the clock, and in CPU."""
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET).new_page()
        tools = tab.context.new_cdp_session(tab)
        tools.send("Performance.enable")
        began = time.perf_counter()
        tab.goto(page.as_uri())
        tab.wait_for_selector("body[data-drawn]")
        tab.evaluate(_TWO_FRAMES)
        seconds = time.perf_counter() - began
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        return seconds, metrics["ProcessTime"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the journal and the report here, for reuse")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / JOURNAL).exists():
            write_journal(folder, arguments.trials)
        page, began = folder / "report.html", time.perf_counter()
        subprocess.run([sys.executable, "-m", "hypersweep_operator", "report", folder, "--out", page], check=True)
        print(f"Written in {time.perf_counter() - began:.1f} s.")
        size = page.stat().st_size
        openings, cpu = zip(*sorted(seconds_to_open(page) for _ in range(_OPENINGS)), strict=True)
    print(f"Opened in {statistics.median(openings):.1f} s (median; {openings[0]:.1f} to {openings[-1]:.1f} s).")
    print(
        f"The page's process took {statistics.median(cpu):.1f} s of CPU. The load average is {os.getloadavg()[0]:.0f}."
    )
    if size > _MOST_BYTES or statistics.median(openings) > _MOST_SECONDS:
        sys.exit(f"The limits are {_MOST_BYTES / 1e6:g} MB and {_MOST_SECONDS:g} s.")


if __name__ == "__main__":
    main()
