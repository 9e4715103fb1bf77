"""Whole local sweeps, in which the script gets each value as it was written or the sweep halts."""

import sys

SCRIPT = """
import argparse, ast

parser = argparse.ArgumentParser()
parser.add_argument("--share", type=ast.literal_eval)
parser.add_argument("--limit", type=int)
parser.add_argument("--shuffle", type=bool)
args = parser.parse_args()
print(f"score={10 * isinstance(args.share, float) + (args.limit or 5)}")
"""


def write(project, macro, **values):
    container = {"name": "trainer", "command": [sys.executable, "train.py", macro]}
    parameters = {name: {"values": listed} for name, listed in values.items()}
    template = {"spec": {"containers": [container]}}
    project.write(SCRIPT, parameters=parameters, scheduler={"algorithm": "none"}, template=template)


def test_sweep_halts_on_a_rejected_null_and_goes_on_with_the_macro_that_it_names(project):
    write(project, "${args}", limit=[None], share=[2.0, 3])
    assert "Use ${flags} in the command" in project.run(expect=1)
    write(project, "${flags}", limit=[None], share=[2.0, 3])
    project.run()
    trials = project.command("trials", project.folder, "-o", "json")
    assert [(repr(trial["params"]["share"]), trial["score"]) for trial in trials] == [("2.0", 15), ("3", 5)]


def test_sweep_halts_before_a_script_takes_false_for_true(project):
    write(project, "${args}", shuffle=[False, True])
    assert "has type=bool" in project.run(expect=1)
    assert [trial.score for trial in project.state().trials] == [None]
