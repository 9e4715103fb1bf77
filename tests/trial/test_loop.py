"""What `steps` and `report` tell the agent, and how they obey it."""

import json
import math
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import hypersweep
from tests.trial.counting import Counting
from tests.trial.stand_in import ROOT


def test_outside_a_sweep_the_script_just_runs(capsys):
    trial = hypersweep.trial({"lr": 0.1})
    trial.checkpoint_with(save=pytest.fail, restore=pytest.fail)
    for step in trial.steps(3):
        trial.report({"score": step})
    assert (trial.id, trial.step, trial.size, trial.fold, trial.folds, trial.max_steps) == (None, 3, 1, 0, 1, None)
    assert capsys.readouterr() == ("", "")


def test_trial_describes_its_attempt(join):
    join(fold=2, folds=5, size=0.5, maxSteps=9)
    trial = hypersweep.trial()
    assert (trial.id, trial.fold, trial.folds, trial.seed, trial.size, trial.max_steps) == (7, 2, 5, 11, 0.5, 9)


@pytest.mark.parametrize(("count", "last"), [(None, 3), (2, 2), (5, 3)])
def test_loop_ends_at_its_count_or_at_max_steps(join, count, last):
    attempt, trial = join(maxSteps=3, orders={"until": last}), hypersweep.trial()
    for step in trial.steps(count):
        trial.report({"score": step})
    assert attempt.close().of("report", "final") == [False] * (last - 1) + [True]


def test_reports_of_one_step_are_merged_into_plain_numbers(join):
    attempt, trial = join(), hypersweep.trial()
    for _ in trial.steps(1):
        trial.report({"loss": torch.tensor(0.5, requires_grad=True), "nan": math.nan, "infinite": np.float32("inf")})
        trial.report({"score": np.array([2]), "count": 3})
    assert attempt.close().of("report", "metrics") == [
        {"loss": 0.5, "nan": None, "infinite": None, "score": 2, "count": 3}
    ]


def test_without_a_loop_each_report_of_the_objective_is_a_step(join):
    attempt, trial = join(pause_at=10), hypersweep.trial()
    trial.report({"loss": 1})
    trial.report({"score": 1})
    trial.report({"score": 2}, step=5)
    with pytest.raises(ValueError, match="step 5 is already done"):
        trial.report({"score": 3}, step=5)
    with pytest.raises(SystemExit):
        trial.report({"score": 4}, step=10)
    reports = [(each["step"], each["metrics"]) for each in attempt.close().of("report")]
    assert reports == [(1, {"loss": 1}), (1, {"loss": 1, "score": 1}), (5, {"score": 2}), (10, {"score": 4})]


def test_without_a_loop_a_report_past_max_steps_ends_the_script(join):
    attempt, trial = join(maxSteps=1), hypersweep.trial()
    trial.report({"score": 1})
    trial.report({"test_score": 1})
    with pytest.raises(SystemExit):
        trial.report({"score": 2})
    assert attempt.close().of("report", "step") == [1]


@pytest.mark.parametrize(("in_loop", "reported"), [({"score": 1}, [1, 1]), ({}, [2])])
def test_score_after_the_loop_counts_only_if_the_last_step_had_none(join, in_loop, reported):
    attempt, trial = join(), hypersweep.trial()
    for _ in trial.steps(2):
        trial.report(in_loop)
    trial.report({"score": 2})
    assert [each["score"] for each in attempt.close().of("report", "metrics")] == reported
    assert attempt.of("report", "step")[-1] == 2


def test_quick_reports_all_arrive_in_order_though_the_script_stalls_or_just_ends(join):
    attempt, trial = join(), hypersweep.trial()
    for step in trial.steps(50):
        if step == 40:
            attempt.wait_for("report", step=39)
        trial.report({"score": step})
    assert attempt.close().of("report", "step") == list(range(1, 51))

    code = "import hypersweep\nfor each in range(50): hypersweep.trial().report({'score': each})"
    assert join().run("-c", code).of("report", "step") == list(range(1, 51))


def test_loop_waits_at_a_rung_until_it_is_granted_more(join):
    attempt, trial = join(orders={"until": 1}), hypersweep.trial()
    granted = threading.Event()

    def promote():
        attempt.wait_for("report")
        time.sleep(0.3)  # Gives a loop that does not wait the time to show it.
        granted.set()
        attempt.tell(until=9)

    threading.Thread(target=promote).start()
    for step in trial.steps(2):
        assert granted.is_set() == (step == 2)
        trial.report({"score": step})


@pytest.mark.parametrize(
    ("order", "completes", "saves"), [("pause", False, True), ("stop", False, False), ("finish", True, True)]
)
def test_orders_end_the_loop(join, order, completes, saves):
    attempt = join(
        orders={"until": 2, "bar": 9}, on_event=lambda self, e: e.get("step") == 2 and self.tell(order=order)
    )
    loop = Counting().run(attempt, [1] * 5)
    assert (loop.state["trained"], loop.completed, bool(attempt.of("leaving"))) == (2, completes, not completes)
    assert attempt.checkpoints == ["trial-7/attempt-1/step-2"] * saves


def test_any_rank_can_halt_the_sweep(join, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    attempt = join()
    with pytest.raises(SystemExit, match="cause and mend"):
        hypersweep.trial()._session.halt("Wrong", "cause and mend")
    assert attempt.close().of("halt") == [{"kind": "halt", "reason": "Wrong", "message": "cause and mend"}]


def test_script_whose_agent_is_gone_leaves(join):
    attempt, trial = join(orders={"until": 1}), hypersweep.trial()
    attempt.close()
    with pytest.raises(SystemExit):
        trial.report({"score": 1})


@pytest.mark.parametrize(
    ("stored", "saving", "abilities"),
    [
        (True, None, (False, False)),
        (True, {}, (True, False)),
        (True, {"resizable": True}, (True, True)),
        (False, {"resizable": True}, (False, False)),
    ],
)
def test_script_claims_only_what_it_can_do(join, tmp_path, stored, saving, abilities):
    attempt, trial = join(tmp_path if stored else None), hypersweep.trial()
    if saving is not None:
        trial.checkpoint_with(save=str, restore=str, **saving)
    list(trial.steps(1))
    (started,) = attempt.close().of("started")
    assert (started["canPause"], started["canResize"]) == abilities


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda trial: trial.report(0.5), "needs values by name"),
        (lambda trial: trial.report({"score": "high"}), "score is 'high'"),
        (lambda trial: trial.report({"score": None}), "score is None"),
        (lambda trial: trial.report({"score": torch.ones(3)}), r"score has shape \(3,\)"),
        (lambda trial: trial.report({1: 1}), "named 1"),
        (lambda trial: trial.report({"x" * 257: 1}), "1 to 256 characters"),
        (lambda trial: trial.report({str(each): 1 for each in range(257)}), "257 metrics"),
        (lambda trial: trial.report({"score": 1}, step=0), "count from 1"),
        (lambda trial: trial.report({"score": 1}, step=1.5), "whole number"),
        (lambda trial: [trial.report({"score": 1}, step=9) for _ in trial.steps(1)], "leave step out"),
        (lambda trial: [trial.steps(1) for _ in trial.steps(1)], "one loop of steps"),
        (lambda trial: trial.checkpoint_with(save=None, restore=str), "save is None"),
        (lambda trial: [trial.checkpoint_with(save=str, restore=str) for _ in trial.steps(1)], "before steps"),
        (lambda trial: [trial.checkpoint_with(save=str, restore=str) for _ in range(2)], "already has a way"),
        (lambda _: hypersweep.trial(["lr"]), "values by name"),
    ],
)
def test_misuse_is_explained(join, call, message):
    join()
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call(hypersweep.trial())


def test_newer_protocol_is_refused(join):
    file = Path(join().file)
    file.write_text(json.dumps({"protocol": 2}))
    with pytest.raises(RuntimeError, match="speaks trial protocol 2"):
        hypersweep.trial()


def test_package_runs_from_a_zip_on_the_standard_library_and_imports_lazily(tmp_path):
    archive = shutil.make_archive(tmp_path / "package", "zip", ROOT / "trainer-image", "hypersweep")
    code = f"""
import sys
sys.path.insert(0, {archive!r})
before = set(sys.modules)
import hypersweep
print(sorted(set(sys.modules) - before - {{"__future__", "zlib"}}), list(hypersweep.trial().steps(2)))
"""
    done = subprocess.run([sys.executable, "-IS", "-c", code], capture_output=True, text=True)
    assert "'hypersweep'" in done.stdout, done.stderr
    assert "typing" not in done.stdout
    assert "hypersweep._" not in done.stdout
    assert done.stdout.endswith("[1, 2]\n")


def test_sigterm_still_ends_a_forked_child(join):
    code = """
import hypersweep, os, signal
trial = hypersweep.trial()
trial.checkpoint_with(save=str, restore=str)
for _ in trial.steps(1):
    if not (child := os.fork()):
        signal.raise_signal(signal.SIGTERM)
        os._exit(0)
    print("child", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    assert "child -15" in join().run("-c", code).output
