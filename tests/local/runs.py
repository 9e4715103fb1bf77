"""Real `hypersweep run` processes, on scripts that the tests write."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import yaml

from hypersweep_operator.api.base import UserError
from hypersweep_operator.local.folder import read_state

HYPERSWEEP = [sys.executable, "-m", "hypersweep_operator"]

# Its score is x times the steps that it has really trained, so a wrong restore shows. It appends what it does to
# ledger.jsonl, and waits before step GATE_STEP until the file `gate` exists.
COUNTER = """
import json, os, pathlib, time
import hypersweep

trial = hypersweep.trial()
state = {"trained": 0}
project = pathlib.Path(os.environ["PROJECT"])

def note(**facts):
    with open(project / "ledger.jsonl", "a") as ledger:
        ledger.write(json.dumps({"trial": trial.id, "pid": os.getpid(), **facts}) + "\\n")

trial.checkpoint_with(
    save=lambda folder: (folder / "state").write_text(json.dumps(state)),
    restore=lambda folder: state.update(json.loads((folder / "state").read_text())),
    resizable=True,
)
for step in trial.steps():
    note(step=step, x=trial.params["x"], size=trial.size, fold=trial.fold)
    while step == int(os.environ.get("GATE_STEP", 0)) and not (project / "gate").exists():
        time.sleep(0.01)
    state["trained"] += 1
    trial.report({"score": trial.params["x"] * state["trained"] + trial.fold})
note(published=True)
"""


def wait_for(probe, what, timeout=240):
    end = time.monotonic() + timeout
    while not (found := probe()):
        assert time.monotonic() < end, f"timed out waiting for {what}"
        time.sleep(0.02)
    return found


def is_alive(pid):
    listed = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return listed.returncode == 0 and not listed.stdout.strip().startswith("Z")


class Project:
    """A user's folder, with a script and a manifest."""

    def __init__(self, path: Path):
        self.path = path
        self.folder = path / "runs" / "test"
        self.processes = []

    def write(self, script=COUNTER, *, env=None, name="test", **spec):
        (self.path / "train.py").write_text(textwrap.dedent(script))
        variables = [{"name": key, "value": str(value)} for key, value in (env or {}).items()]
        container = {"name": "trainer", "image": "unused", "command": [sys.executable, "train.py"], "env": variables}
        defaults = {
            "objective": {"metric": "score", "direction": "maximize"},
            "parameters": {"x": {"type": "int", "min": 1, "max": 9}},
            "search": {"algorithm": "grid"},
            "scheduler": {"algorithm": "asha", "maxSteps": 9},
            "template": {"spec": {"containers": [container]}},
        }
        manifest = {"apiVersion": "hypersweep.dev/v1alpha1", "kind": "HyperSweep", "metadata": {"name": name}}
        (self.path / "sweep.yaml").write_text(yaml.safe_dump({**manifest, "spec": defaults | spec}))

    def start(self, *flags):
        output = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "text": True,
            "env": os.environ | {"PROJECT": str(self.path)},
        }
        self.processes.append(subprocess.Popen([*HYPERSWEEP, "run", "sweep.yaml", *flags], cwd=self.path, **output))
        return self.processes[-1]

    def run(self, *flags, expect=0):
        process = self.start(*flags)
        output = process.communicate(timeout=300)[0]
        assert process.returncode == expect and "hypersweep_operator" not in output, output
        return output

    def command(self, *arguments):
        done = subprocess.run([*HYPERSWEEP, *map(str, arguments)], cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def state(self):
        try:
            return read_state(self.folder)
        except UserError:
            return None

    def ledger(self):
        path = self.path / "ledger.jsonl"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def open_gate(self):
        (self.path / "gate").touch()
