import signal
from collections import Counter

from hypersweep_operator.local.folder import read_records
from tests.local.runs import is_alive, wait_for


def reach_gate(project, step):
    process = project.start("--total", "2")
    wait_for(lambda: any(line.get("step") == step for line in project.ledger()), f"a trial to begin step {step}")
    return process


def test_kill_9_loses_no_acknowledged_result_and_duplicates_no_trial(project):
    project.write(env={"GATE_STEP": 4})
    process = reach_gate(project, 4)
    process.kill()
    process.wait()
    before = read_records(project.folder)
    # A trial passes a rung only once the operator has acknowledged its report.
    passed = {line["trial"] for line in project.ledger() if line.get("step") == 4}
    assert all(project.state().trials[trial].step >= 3 for trial in passed)
    wait_for(lambda: not any(is_alive(pid) for pid in {line["pid"] for line in project.ledger()}), "the trials to die")

    with (project.folder / "journal.jsonl").open("a") as journal:
        journal.write('[{"type":"TrialCreated","at":1')
    project.open_gate()
    project.run("--total", "2")

    assert read_records(project.folder)[: len(before)] == before
    trials = project.state().trials
    assert [trial.params["x"] for trial in trials] == list(range(1, 10))
    assert all(trial.score == trial.params["x"] * trial.step for trial in trials)
    assert all(line["x"] == trials[line["trial"]].params["x"] for line in project.ledger() if "x" in line)
    assert not any(trial.crashes for trial in trials)


def test_ctrl_c_saves_so_that_the_next_run_repeats_no_step(project):
    project.write(env={"GATE_STEP": 2}, scheduler={"algorithm": "none", "maxSteps": 5}, budget={"trials": 1})
    process = reach_gate(project, 2)
    process.send_signal(signal.SIGINT)
    wait_for(lambda: project.state().phase == "Suspended", "the sweep to be suspended")
    project.open_gate()
    assert process.wait(300) == 130
    project.run("--total", "2")
    assert Counter(line["step"] for line in project.ledger() if "step" in line) == dict.fromkeys(range(1, 6), 1)
    assert project.state().leader.score == 5


def test_moved_run_folder_still_points_at_its_checkpoint(project):
    project.write(budget={"trials": 1})
    project.run()
    moved = project.folder.rename(project.path / "elsewhere")
    assert project.command("best", moved, "-o", "json")["checkpoint"].startswith(str(moved.resolve()))


def test_sweep_that_never_worked_starts_anew_once_mended_and_the_failed_one_is_kept(project):
    project.write(objective={"metric": "scroe", "direction": "maximize"}, budget={"trials": 1}, script="print('x=1')")
    project.run(expect=1)
    failed = read_records(project.folder)

    project.write(budget={"trials": 1})
    assert "starts anew" in project.run()
    assert project.state().leader.score == 9
    assert read_records(project.folder / "failed-1") == failed
    assert (project.folder / "failed-1/trial-0/attempt-0/output-0.log").read_text() == "x=1\n"


def test_failed_sweep_with_a_result_stays_and_says_that_nothing_was_run(project):
    script = "import os, sys; print('epoch 1 score=1'); sys.exit(os.environ['HYPERSWEEP_PARAM_X'] != '1')"
    project.write(script, budget={"trials": 2}, failures={"retries": 0, "maxTrials": 1})
    assert "nothing was run" not in project.run(expect=1)
    assert "nothing was run" in project.run(expect=1)
    assert project.state().leader.score == 1
    assert not (project.folder / "failed-1").exists()


def test_folder_with_trials_of_another_run_is_refused_and_they_are_kept(project):
    project.write(budget={"trials": 1})
    model = project.folder / "trial-0/attempt-0/step-3/model"
    model.parent.mkdir(parents=True)
    model.touch()
    assert "choose another --dir" in project.run(expect=1)
    assert model.exists()
