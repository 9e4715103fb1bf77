"""An export replaces only what an earlier export wrote."""

import pytest

from tests.client.sweeps import cli
from tests.local.runs import Project

SAVES_ITSELF = """
import os, sys
open(sys.argv[1] + "/model.txt", "w").write(os.environ["HYPERSWEEP_PARAM_X"])
open("notes.txt", "w").write("by a relative path")
print("score=" + os.environ["HYPERSWEEP_PARAM_X"])
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("export"))
    container = {"name": "trainer", "command": ["python3", "train.py", "${outputDir}"]}
    project.write(SAVES_ITSELF, template={"spec": {"containers": [container]}}, parameters={"x": {"values": [1, 2]}})
    project.run()
    return project.folder


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_what_the_best_script_saved_is_exported_and_can_be_exported_again(run, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    cli("export", run, "--out", tmp_path)
    first = contents(tmp_path)
    assert (first["checkpoint/model.txt"], first["work/notes.txt"]) == (b"2", b"by a relative path")
    cli("export", run, "--out", tmp_path, "--overwrite")
    assert contents(tmp_path) == first
    cli("export", run, "--out", tmp_path, "--overwrite", "--no-checkpoint")
    assert set(contents(tmp_path)) == {
        "mine.txt",
        "best.json",
        "params.json",
        "params.yaml",
        "trials.csv",
        "curves.csv",
    }


@pytest.mark.parametrize("exported", [False, True])
@pytest.mark.parametrize(
    "name", ["params.yaml", "best.json", "trials.csv", "checkpoint/epoch-90.txt", "checkpoint/model.txt", "work/a"]
)
def test_the_users_own_files_are_never_replaced(run, tmp_path, name, exported):
    if exported:
        cli("export", run, "--out", tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("my: own")
    before = contents(tmp_path)
    assert "was not written by an export" in cli("export", run, "--out", tmp_path, "--overwrite", expect=1)
    assert contents(tmp_path) == before
