"""Run folders for the tests to read, and the command line, run in this process."""

import contextlib
import fcntl
import time
from dataclasses import replace

from typer.testing import CliRunner

from hypersweep_operator.api.manifest import parse_manifest
from hypersweep_operator.cli.main import app
from hypersweep_operator.runtime import journal_format
from hypersweep_operator.sim.clock import simulate
from hypersweep_operator.sim.synthetic import hill
from hypersweep_operator.sim.workload import Costs

SCRIPT = "</script><script>document.title='run'</script>"
LINK = '<a href="#x">link</a>'
MARKUP = "[red]x[/bold]:smile:"
ESCAPE = "\x1b]0;title\x07\x9b2J"
HOSTILE = [SCRIPT, "=1+1", MARKUP, LINK, ESCAPE]
METRIC = "<b>score</b>[/x]"


def cli(*arguments, expect=0):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == expect, done.output
    return done.output


def simulated(*, crashing=False, **sections):
    """The records of a sweep whose trials pause, grow and shrink."""
    spec = {
        "objective": {"metric": "score", "direction": "maximize"},
        "parameters": {"x": {"type": "float", "min": 0.01, "max": 1, "log": True}, "y": {"values": [1, 2, 3]}},
        "search": {"algorithm": "random", "seed": 1},
        "scheduler": {"algorithm": "hyperband", "minSteps": 3, "maxSteps": 27},
        "budget": {"trials": 30},
        "resources": {"total": 8, "perTrial": {"max": 4}, "policy": "uniform"},
        "template": {"spec": {"containers": [{"name": "trainer", "image": "none", "command": ["python", "none"]}]}},
        **sections,
    }
    head = {"apiVersion": "hypersweep.dev/v1alpha1", "kind": "HyperSweep", "metadata": {"name": "simulated"}}
    parsed = parse_manifest({**head, "spec": spec}).spec
    curves = hill(parsed, 1, 27, 60)
    workload = (lambda params: replace(curves(params), crash_step=1)) if crashing else curves
    return simulate(parsed, workload, Costs(), start=time.time() - 3600).journal


def append(folder, records):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "journal.jsonl").open("a") as journal:
        journal.write(journal_format.encode(records) if records else "")
    return folder


@contextlib.contextmanager
def running(folder):
    """Holds the lock by which a reader knows that a run is alive."""
    with (folder / "journal.jsonl").open() as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        yield folder
