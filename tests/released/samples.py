"""The samples that each release left, and the commands by which both the release and the tests read them.

A sample is an archive of a user's folder: the script, `sweep.yaml`, the run folder `run`, and `said`, which has what
the release's own commands gave for it. A release's samples are never written again.
"""

import contextlib
import io
import json
import runpy
import sys
import tarfile
from pathlib import Path
from unittest import mock

HERE = Path(__file__).parent
HYPERSWEEP = [sys.executable, "-m", "hypersweep_operator"]
RELEASES = sorted(path.parent for path in HERE.glob("*/interface.txt"))


def unpack(archive, folder):
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    return folder


def hypersweep(*arguments):
    """A command's output. It runs in this process, which saves a second for each."""
    output = io.StringIO()
    with mock.patch.object(sys, "argv", ["hypersweep", *map(str, arguments)]), contextlib.redirect_stdout(output):
        try:
            runpy.run_module("hypersweep_operator", run_name="__main__")
        except SystemExit as end:
            assert not end.code, f"hypersweep {arguments} exited with {end.code}: {output.getvalue()}"
    return output.getvalue()


def results(sweep):
    """What `trials`, `best` and `explain` give."""
    trials = json.loads(hypersweep("trials", sweep, "-o", "json"))
    return {
        "trials": trials,
        "best": json.loads(hypersweep("best", sweep, "-o", "json")),
        "explain": [json.loads(hypersweep("explain", sweep, trial["id"], "-o", "json")) for trial in trials],
    }


def logs(sweep, trials):
    return [hypersweep("logs", sweep, trial["id"]) if trial["step"] else None for trial in trials]


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_holds(old, new, path="it"):
    """`new` has all that `old` has, and perhaps more keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{path} has lost {key}"
            assert_holds(value, new[key], f"{path}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), f"{path} was {old}, and is {new}"
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            assert_holds(before, after, f"{path}[{index}]")
    else:
        assert new == old, f"{path} was {old!r}, and is {new!r}"


def assert_same_results(said, found):
    """Release 0.1.0 gave a trial's last metrics as `metrics`, and named no folder for a model in `${outputDir}`."""
    rows = [row | {"metrics": row.get("lastMetrics", row["metrics"])} for row in found["trials"]]
    assert_holds(said["trials"], found["trials"] if "lastMetrics" in said["trials"][0] else rows, "trials")
    assert_holds({key: value for key, value in said["best"].items() if value is not None}, found["best"], "best")
    assert_holds(said["explain"], found["explain"], "explain")
