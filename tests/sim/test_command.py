"""`hypersweep simulate`, as a user types it."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from hypersweep_operator.cli.main import app
from hypersweep_operator.runtime import journal_format
from hypersweep_operator.sim.workload import Costs
from tests.sim.sweeps import climbing, curves, run, spec_of, write_table

SECTIONS = {
    "scheduler": {"algorithm": "none", "maxSteps": 9},
    "budget": {"duration": "19m5s"},
    "resources": {"total": 2},
}


@pytest.fixture
def simulate(tmp_path):
    def invoke(*flags, **sections):
        spec = spec_of(**SECTIONS | sections).to_json()
        manifest = {"apiVersion": "hypersweep.dev/v1alpha1", "kind": "HyperSweep", "metadata": {"name": "test"}}
        (tmp_path / "sweep.yaml").write_text(yaml.safe_dump(manifest | {"spec": spec}))
        return CliRunner().invoke(app, ["simulate", str(tmp_path / "sweep.yaml"), "--seeds", "2", *map(str, flags)])

    return invoke


def outcomes(result):
    assert result.exit_code == 0, result.output
    return {each["policy"]: each for each in json.loads(result.stdout)}


def test_it_says_what_the_budget_buys_under_each_policy(simulate):
    found = outcomes(simulate("-o", "json", "--policies", "manifest, asha,hypersched,bohb"))
    assert [found["manifest"][name] for name in ("completed", "steps", "seconds")] == [4, 36, 1145]
    assert found["asha"]["trials"] > found["manifest"]["trials"] and found["asha"]["bestError"] > 0


def test_the_table_states_its_assumptions(simulate):
    lines = simulate("--step-time", "2m", "--start-time", "0s").stdout.splitlines()
    assert "synthetic curves: a pool of 2, 9 steps of 120 s, and 0 s for each start" in lines[0]
    assert [line.split()[0] for line in lines[1:]] == ["POLICY", "manifest", "asha", "random"]


def test_scaling_points_set_the_speed_of_a_wide_trial(simulate):
    found = outcomes(simulate("-o", "json", "--policies", "asha-wide", "--scaling", "2=1.5", budget={"trials": 1}))
    assert found["asha-wide"]["seconds"] == 30 + 9 * 40


def test_a_table_gives_the_curves(simulate, tmp_path):
    found = outcomes(simulate("-o", "json", "--curves", write_table(tmp_path), budget={"trials": 60}))
    assert found["manifest"]["best"] == pytest.approx(1 / 9)


def test_a_run_folder_gives_the_curves_and_the_costs(simulate, tmp_path):
    real = run(curves(climbing, 9, 7.0), Costs(start_seconds=3), **SECTIONS | {"budget": {"trials": 2}})
    (tmp_path / "journal.jsonl").write_text(journal_format.encode(real.journal))
    found = outcomes(simulate("-o", "json", "--like", tmp_path, budget={"trials": 6}))
    assert found["manifest"]["seconds"] == pytest.approx(3 * (3 + 9 * 7))
    assert found["manifest"]["best"] == pytest.approx(real.best)


@pytest.mark.parametrize(
    ("flags", "sections", "message"),
    [
        (["--policies", "best"], {}, "choose from manifest, auto"),
        (["--step-time", "90"], {}, "give units"),
        (["--step-time", "0s"], {}, "no time at all"),
        (["--scaling", "2=fast"], {}, "is not a scaling"),
        (["--step-time", "1ms"], {}, "at most 1,000,000"),
        (["--like", "nowhere"], {}, "not a run folder"),
        (["--curves", "nowhere"], {}, "not a table of curves"),
        (["--like", "a", "--curves", "b"], {}, "keep one"),
        (["--policies", "hypersched"], {"budget": {"trials": 3}}, "cannot run as hypersched"),
        ([], {"budget": {}, "objective": {"metric": "score", "direction": "maximize", "target": 2}}, "add a budget"),
    ],
)
def test_what_cannot_be_simulated_is_explained(simulate, flags, sections, message):
    result = simulate(*flags, **sections)
    assert result.exit_code and isinstance(result.exception, SystemExit)
    assert message in " ".join(result.output.replace("│", " ").split())
