"""Writes a release's samples. Run it once for each release, from this repository's root:

    /path/to/the/release/.venv/bin/python -m tests.released.make /path/to/the/release

The Python must have that release installed. Names after the path make only those samples.
"""

import asyncio
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from importlib.metadata import version
from pathlib import Path

import yaml

from hypersweep_operator import client
from tests.released import interface, samples

# Journals hold the run folder's path, so samples are made where that says nothing about anybody's machine.
WORK = Path("/tmp/golden")
RESIZABLE = {"total": 2, "perTrial": {"min": 1, "max": 2}}
SLOW_STEPS = [{"name": "STEP_SECONDS", "value": "0.2"}]
ONE_MODEL = {"parameters": {"x": {"value": 0.05}}, "budget": {"trials": 1}, "resources": {"total": 1}}


def sweep(scheduler, *, script="saves.py", args=(), env=(), steps=4, held_after=7, end=signal.SIGINT, **sections):
    """`held_after` calls of the gate, the half-finished sample is ended by the signal `end`."""
    container = {"name": "trainer", "image": "unused", "command": ["python", script, *args], "env": list(env)}
    spec = {
        "objective": {"metric": "score", "direction": "maximize"},
        "parameters": {"x": {"type": "float", "min": 0.25, "max": 1}},
        "search": {"algorithm": "random", "seed": 1},
        "scheduler": {"algorithm": scheduler, "maxSteps": steps, "reductionFactor": 2},
        "budget": {"trials": 6},
        "resources": {"total": 2},
        "template": {"spec": {"containers": [container]}},
    }
    return {"script": script, "held_after": held_after, "end": end, "spec": spec | sections}


SWEEPS = {
    "auto": sweep(
        "auto", env=SLOW_STEPS, search={"seed": 1}, budget={"trials": 6, "duration": "10m"}, resources=RESIZABLE
    ),
    "asha": sweep(
        "asha",
        env=[{"name": "DATA_SET", "value": "toy"}, {"name": "TRACKER_API_KEY", "value": "made-up-key-0123456789"}],
        parameters={"x": {"type": "float", "min": 0.25, "max": 1}, "share": {"values": [1.0, 0.5]}},
        search={"algorithm": "tpe", "seed": 1},
        end=signal.SIGKILL,
    ),
    "asha-stop": sweep("asha-stop", script="prints.py", args=["${args}", "--out=${outputDir}"], steps=3),
    "hyperband": sweep("hyperband", env=SLOW_STEPS, resources=RESIZABLE | {"policy": "uniform"}),
    "bohb": sweep("bohb", search={"seed": 1}, end=signal.SIGKILL),
    "hypersched": sweep(
        "hypersched",
        env=SLOW_STEPS,
        budget={"trials": 5, "duration": "10m"},
        resources=RESIZABLE | {"name": "cpu", "policy": "top-job"},
    ),
    "median": sweep(
        "median",
        parameters={"x": {"values": [0.125, 0.75, 0.5, 1.0, 0.25, 0.375], "type": "float"}},
        search={"algorithm": "grid"},
        failures={"retries": 1},
        held_after=12,
    ),
    "none": sweep("none", steps=3, folds=2, budget={"trials": 3}, held_after=9),
    # These are held in the middle of their second epoch.
    "torch": sweep("none", script="elastic.py", steps=3, held_after=5, **ONE_MODEL),
    "lightning": sweep("none", script="fit.py", steps=3, held_after=5, **ONE_MODEL),
    "transformers": sweep(
        "none",
        script="fine_tune.py",
        steps=3,
        held_after=5,
        objective={"metric": "eval_loss", "direction": "minimize"},
        **ONE_MODEL,
    ),
}


def make(name, stage, release):
    plan, folder = SWEEPS[name], WORK / f"{name}-{stage}"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "said").mkdir(parents=True)
    for script in (plan["script"], "gate.py"):
        shutil.copy(samples.HERE / "scripts" / script, folder)
    head = {"apiVersion": "hypersweep.dev/v1alpha1", "kind": "HyperSweep", "metadata": {"name": name}}
    (folder / "sweep.yaml").write_text(yaml.safe_dump(head | {"spec": plan["spec"]}, sort_keys=False))
    _run(folder, plan, stage)
    said = samples.results(folder / "run")
    said["logs"] = samples.logs(folder / "run", said["trials"])
    (folder / "said/results.json").write_text(json.dumps(said, indent=1))
    samples.hypersweep("export", folder / "run", "--out", folder / "said/export")
    samples.hypersweep("report", folder / "run", "--out", folder / "said/report.html")
    if (name, stage) != ("none", "finished"):
        (folder / "said/report.html").unlink()
    if name in ("auto", "median"):
        (folder / "pages.json").write_text(json.dumps(asyncio.run(_pages(folder / "run")), indent=1))
    _pack(folder, release / f"{name}-{stage}.tar.xz")


def _run(folder, plan, stage):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONWARNINGS": "ignore", "HF_HUB_OFFLINE": "1"}
    command = [*samples.HYPERSWEEP, "run", "sweep.yaml", "--dir", "run"]
    if stage == "finished":
        subprocess.run(command, cwd=folder, env=environment, check=True)
        return
    gate = folder / "gate"
    gate.mkdir()
    (gate / "closed").touch()
    environment |= {"GATE": str(gate), "GATE_CALLS": str(plan["held_after"])}
    with subprocess.Popen(command, cwd=folder, env=environment) as process:
        while not ((gate / "holding").exists() and client.open_sweep(folder / "run").best()):
            assert process.poll() is None, "The sweep ended before it reached the gate."
            time.sleep(0.05)
        time.sleep(2)  # For the reports that agents still hold.
        process.send_signal(plan["end"])
        time.sleep(2)  # For the signal to reach the scripts.
        (gate / "closed").unlink()
    shutil.rmtree(gate)


async def _pages(run):
    """The journal as the release's operator stores it, in pages so small that a commit is cut into parts."""
    from hypersweep_operator.kube.journal import paged
    from hypersweep_operator.kube.journal.throttle import Throttle
    from hypersweep_operator.runtime import journal_format
    from tests.kube.fake_api import SWEEP, FakeApi

    paged.PAGE_BYTES, paged.LARGEST_PAGE_BYTES = 500, 600
    api = FakeApi()
    writer = paged.PagedJournal(api, SWEEP, Throttle(1e12), lambda size: None)
    for line in (run / "paged.jsonl").read_text().splitlines(keepends=True):
        if commit := list(journal_format.decode(line)):
            await writer.append(commit)
    return api.all("sweepjournals")


def _pack(folder, archive):
    with tarfile.open(archive, "w:xz") as packed:
        for name, content in sorted(samples.files(folder).items()):
            for path in (sys.argv[1], os.getcwd(), "site-packages"):
                assert path.encode() not in content, f"{name} holds the path {path}."
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            packed.addfile(entry, io.BytesIO(content))


if __name__ == "__main__":
    checkout, *names = sys.argv[1:]
    assert Path(client.__file__).is_relative_to(checkout), "This Python does not have that release installed."
    release = samples.HERE / version("hypersweep")
    release.mkdir(exist_ok=True)
    for name in SWEEPS.keys() & names if names else SWEEPS:
        for stage in ("finished", "half"):
            make(name, stage, release)
    if not names or "interface" in names:
        shown = interface.documented(Path(checkout), release, WORK / "interface")
        (release / "interface.txt").write_text("".join(f"{line}\n" for line in shown))
