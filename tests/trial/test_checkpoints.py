"""When checkpoints are taken, what they hold, and what happens when they are not whole."""

import contextlib
import json
import math
import shutil
from pathlib import Path

import pytest

import hypersweep
from hypersweep._trial.checkpoint import MANIFEST
from hypersweep._trial.storage import open_storage
from tests.trial.counting import Counting

GOLDEN = Path(__file__).parent / "golden"
RISING = [1, 2, 3, 4]


def test_loop_that_reports_last_saves_once_a_step_and_resumes_from_its_best(join):
    first = join(pause_at=2)
    Counting().run(first, RISING)
    second = join(resume=first.checkpoints)
    assert Counting().run(second, RISING).state == {"trained": 4, "scheduled": 4}
    assert (second.of("started", "fromStep"), second.of("report", "step")) == ([2], [3, 4])
    assert first.checkpoints == ["trial-7/attempt-1/step-2", "trial-7/attempt-1/step-1"]


@pytest.mark.parametrize(
    ("fields", "saved"),
    [
        ({}, [2, 4, 7]),
        ({"orders": {"bar": 0.5}}, [4, 7]),
        ({"direction": "minimize"}, [2, 3, 7]),
        ({"direction": "minimize", "orders": {"bar": 0.4}}, [3, 7]),
        ({"folds": 3, "orders": {"bar": 9}}, [2, 3, 4, 5, 7]),
        ({"scoring": "last", "orders": {"bar": 9}}, [2, 3, 4, 5, 7]),
        ({"saveInterval": 1e-9}, [1, 2, 3, 4, 5, 6, 7]),
    ],
)
def test_saves_come_with_a_new_best_the_interval_and_the_end(join, tmp_path, fields, saved):
    attempt = join(**fields)
    Counting().run(attempt, [math.nan, 0.5, 0.2, 0.7, 0.7, math.inf, 0.3])
    held = {each["step"]: each["checkpoint"] for each in attempt.of("report") if each["checkpoint"]}
    assert list(held) == saved
    assert [json.loads((tmp_path / name / "state.json").read_text())["trained"] for name in held.values()] == saved


def test_attempt_resumed_at_its_last_step_completes_without_training(join):
    first = join()
    Counting().run(first, RISING)
    second = join(resume=first.checkpoints)
    loop = Counting().run(second, RISING)
    assert (loop.completed, loop.state["trained"], second.of("report")) == (True, 4, [])


@pytest.mark.parametrize("crash", [False, True])
def test_step_left_after_its_report_keeps_its_model_but_is_not_resumed_from(join, crash):
    first, trial, loop = join(), hypersweep.trial(), Counting()
    trial.checkpoint_with(save=loop.save, restore=loop.restore)
    with contextlib.suppress(ZeroDivisionError):
        for step in trial.steps(9):
            trial.report({"score": step})
            if step == 2 and 1 / (not crash):
                break
    assert first.close().of("report", "checkpoint")[-1] == "trial-7/attempt-1/step-2"
    second = join(resume=first.checkpoints)
    Counting().run(second, RISING)
    assert (second.of("started", "fromStep"), second.of("warning")) == ([1], [])


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "state.json").write_text("{"),
        lambda folder: (folder / "state.json").write_text(json.dumps({"trained": 9, "scheduled": 9})),
        lambda folder: (folder / "state.json").unlink(),
        lambda folder: (folder / MANIFEST).write_bytes(b"\0\xff"),
        lambda folder: (folder / MANIFEST).write_text("[]"),
        shutil.rmtree,
    ],
    ids=["short", "changed", "file-gone", "manifest-garbled", "manifest-wrong", "folder-gone"],
)
def test_damaged_checkpoint_falls_back_to_the_one_before(join, tmp_path, damage):
    first = join(pause_at=3)
    Counting().run(first, RISING)
    damage(tmp_path / first.checkpoints[0])
    second = join(resume=first.checkpoints)
    assert Counting().run(second, RISING).state["trained"] == 4
    assert (second.of("started", "fromStep"), second.of("warning", "reason")) == ([2], ["CheckpointDamaged"])


def test_with_no_sound_checkpoint_the_trial_starts_over(join):
    attempt = join(resume=["trial-7/attempt-0/step-3"])
    Counting().run(attempt, RISING)
    assert attempt.of("report", "step") == [1, 2, 3, 4]
    assert "starting from the first step" in attempt.of("warning", "message")[0]


def test_sigkill_in_a_save_leaves_the_checkpoint_before(join, tmp_path):
    code = """
import os, signal, hypersweep
from tests.trial.counting import Counting
class Dying(Counting):
    def save(self, folder):
        super().save(folder)
        if self.state["trained"] == 3:
            os.kill(os.getpid(), signal.SIGKILL)
Dying().run(None, [1, 2, 3, 4])
"""
    first = join().run("-c", code)
    assert first.codes == [-9]
    assert open_storage(str(tmp_path)).checkpoints()[-1] == "trial-7/attempt-1/step-3.unfinished"
    second = join(resume=first.checkpoints)
    assert Counting().run(second, RISING).state["trained"] == 4
    assert second.of("started", "fromStep") == [2]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_warns_cleans_up_and_goes_on(join, tmp_path):
    class Full(Counting):
        def save(self, folder):
            super().save(folder)
            if self.state["trained"] == 2:
                Path("/dev/full").write_text("weights")

    attempt = join()
    assert Full().run(attempt, RISING).completed
    assert [bool(name) for name in attempt.of("report", "checkpoint")] == [True, False, True, True]
    assert "No space left on device" in attempt.of("warning", "message")[0]
    assert sorted(path.name for path in (tmp_path / "trial-7/attempt-1").iterdir()) == ["step-1", "step-3", "step-4"]


def test_format_1_is_still_read_and_written(join, tmp_path):
    shutil.copytree(GOLDEN / "checkpoint-1", tmp_path / "old")
    resumed = join(resume=["old"])
    assert Counting().run(resumed, RISING).state == {"trained": 4, "scheduled": 4}
    assert resumed.of("started", "fromStep") == [2]
    fresh = join(pause_at=2)
    Counting().run(fresh, RISING)
    assert (tmp_path / fresh.checkpoints[0] / MANIFEST).read_text() == (tmp_path / "old" / MANIFEST).read_text()


def test_newer_format_is_refused(join, tmp_path):
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / MANIFEST).write_text('{"format": 2}')
    with pytest.raises(RuntimeError, match=r"new has format 2, but .* upgrade"):
        Counting().run(join(resume=["new"]), RISING)
