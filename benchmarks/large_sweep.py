"""The memory of one sweep of 100,000 trials, and how long `hypersweep best` takes to read it.

The runner, the journal file and its snapshots are the real ones. Stand-ins in the same process play the workers.
"""

import argparse
import asyncio
import gc
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from benchmarks.scale.scenarios import SCENARIOS
from hypersweep_operator.api.manifest import parse_manifest
from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.core.engine.desired import WantedWorker
from hypersweep_operator.core.model import observations
from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.kube.controller.serving import GC_THRESHOLDS
from hypersweep_operator.local import journal_snapshots
from hypersweep_operator.local.folder import JOURNAL, FileJournal
from hypersweep_operator.runtime.runner import Commit, Runner
from hypersweep_operator.runtime.snapshots.keeping import Snapshots


class Workers:
    """After each commit, every trial does one more step, or saves and leaves if it was told to."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._noise = runner, random.Random(0)
        self.finished = asyncio.Event()

    def want(self, spec: SweepSpec, changed: Mapping[int, WantedWorker | None]) -> None:
        for worker in filter(None, changed.values()):
            if worker.released or worker.role == "pruner":
                self._runner.observe(observations.WorkerVanished(worker.id))
            elif not worker.placed:
                self._runner.observe(observations.Connected(worker.id))

    def step(self, commit: Commit) -> None:
        state = commit.state
        if state.finished:
            self.finished.set()
        seen = [each for id in state.live_attempts for each in self._events(state, id)]
        self._runner.observe(*seen)

    def _events(self, state: SweepState, id: int) -> list[observations.AttemptEvent]:
        attempt = state.live_attempts[id]
        worker, params, step = attempt.workers[0], state.trials[attempt.trial].params, attempt.step + 1
        if attempt.order != "run":
            return [observations.Ended(worker, id, "completed" if attempt.order == "finish" else "left")]
        if params is None or attempt.placed_at is None:
            return []
        score = (1 - sum((float(str(x)) - 0.3) ** 2 for x in params.values())) * (1 - 0.5 / step)
        metrics = {"score": score + self._noise.gauss(0, 0.01), "loss": 1 - score}
        saved = f"trial-{attempt.trial}/attempt-{id}/step-{step}" if step in (1, 3, 9) else None
        report = observations.Reported(worker, id, step, metrics, self._noise.uniform(50, 70), checkpoint=saved)
        return [observations.Started(worker, id, True, True, attempt.step), report][attempt.started :]


async def run(folder: Path, trials: int) -> None:
    manifest = SCENARIOS["large"].manifest("large")
    manifest["spec"]["budget"]["trials"] = trials
    journal = await FileJournal.lock(folder)
    opened = observations.Opened("large", parse_manifest(manifest).spec, "benchmark", 0, storage=str(folder))
    runner = await Runner.open(journal, opened, report_interval=1)
    workers = Workers(runner)
    runner.listeners.append(workers.step)
    snapshots = Snapshots(
        runner,
        journal_snapshots.FolderStore(folder),
        lambda: journal_snapshots.position_in(journal.file),
        fewest_records=journal_snapshots.FEWEST_RECORDS,
    )
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(runner.run(workers)), tasks.create_task(snapshots.keep())]
        await workers.finished.wait()
        await snapshots.write_if_due()
        for task in running:
            task.cancel()
    journal.file.close()
    print(f"{len(runner.state.trials):,} trials and {runner.state.revision:,} records; {runner.state.phase}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100_000)
    trials = parser.parse_args().trials
    gc.set_threshold(*GC_THRESHOLDS)
    with tempfile.TemporaryDirectory(prefix="hypersweep-large-") as name:
        folder = Path(name, "run")
        asyncio.run(run(folder, trials))
        snapshot = sum(each.stat().st_size for each in (folder / journal_snapshots.FOLDER).glob("*"))
        print(f"journal {(folder / JOURNAL).stat().st_size / 2**20:.0f} MiB, snapshot {snapshot / 2**20:.0f} MiB")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{time.process_time():.0f} s of CPU, peak {peak:.0f} MiB")
        began = time.monotonic()
        best = [sys.executable, "-m", "hypersweep_operator", "best", str(folder), "-o", "table"]
        subprocess.run(best, check=True, stdout=subprocess.DEVNULL)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"hypersweep best: {time.monotonic() - began:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of CPU")


if __name__ == "__main__":
    main()
