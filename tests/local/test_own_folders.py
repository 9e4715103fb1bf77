"""Parallel local trials share neither files nor ports, as they would not in pods."""

import sys

SAVES_THEN_TESTS = """
import os, pathlib, socket, sys, time
from lib import shared, rows

x = sys.argv[1]
server = socket.create_server((os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])))
model = pathlib.Path(__file__).resolve().parent / "saves" / "best.txt"
model.write_text(x)
(shared / f"saved-{x}").touch()
while len(list(shared.glob("saved-*"))) < 2:
    time.sleep(0.01)
with open("metrics.log", "a") as log:
    print(f"score={int(model.read_text()) * rows}", file=log)
"""
LIB = """
import os, pathlib
shared = pathlib.Path(os.environ["PROJECT"])
rows = int(open("../rows.txt").read())
"""


def test_parallel_trials_score_their_own_models_in_the_working_folder_of_the_template(project):
    code = project.path / "code"
    files = {"fit.py": SAVES_THEN_TESTS, "path/lib.py": LIB, "saves/best.txt": "7", "../rows.txt": "10"}
    for name, text in files.items():
        (code / name).parent.mkdir(parents=True, exist_ok=True)
        (code / name).write_text(text)
    container = {
        "name": "trainer",
        "image": "unused",
        "command": [sys.executable, "fit.py", "${params.x}"],
        "env": [{"name": "PYTHONPATH", "value": "path"}, {"name": "MASTER_PORT", "value": "29500"}],
        "workingDir": "code",
    }
    project.write(
        parameters={"x": {"values": [1, 2]}},
        scheduler={"algorithm": "none"},
        metrics={"file": "metrics.log"},
        template={"spec": {"containers": [container]}},
    )
    project.run("--total", "2")
    assert [trial["score"] for trial in project.command("trials", project.folder, "-o", "json")] == [10, 20]
    assert [(project.folder / f"trial-{id}/work/saves/best.txt").read_text() for id in (0, 1)] == ["1", "2"]
    assert (code / "saves/best.txt").read_text() == "7" and not (project.folder / ".work").exists()
