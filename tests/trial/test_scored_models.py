"""The save that goes with a score is the model that earned it, and resuming neither repeats nor skips work."""

import pytest

from tests.trial.scripted import PREAMBLE, Script, curve

SCORES = [0.1, 0.6, 0.9, 0.3, 0.2]
WORK_FOLLOWS = {
    "statement": "for step in trial.steps(4):\n    trial.report(score())\n    train()",
    "same-line": "for step in trial.steps(4):\n    trial.report(score()); train()",
    "in-print": "for step in trial.steps(4):\n    trial.report(score())\n    print(train())",
    "caller": "def test():\n    trial.report(score())\nfor step in trial.steps(4):\n    test()\n    train()",
    "finally": "for step in trial.steps(4):\n    try:\n        trial.report(score())\n    finally:\n        train()",
    "with": """
import contextlib
@contextlib.contextmanager
def averaged():
    yield
    train()
for step in trial.steps(4):
    with averaged():
        trial.report(score())""",
    "generator": """
def epochs():
    for step in trial.steps(4):
        yield step
        train()
for step in epochs():
    trial.report(score())""",
    "phases": """
for step in trial.steps(4):
    for phase in ("test", "train"):
        if phase == "test":
            trial.report(score())
        else:
            train()""",
}
NOTHING_FOLLOWS = {
    "last": "for step in trial.steps(4):\n    train()\n    trial.report(score())",
    "print": "for step in trial.steps(4):\n    train()\n    trial.report(score())\n    print(f'{step:3}', len(saves))",
    "callee": "def test():\n    trial.report(score())\nfor _ in enumerate(trial.steps(4)):\n    train()\n    test()",
    "inner-loop": """
for step in trial.steps(4):
    train()
    for batch in range(3):
        trial.report({"score": score()["score"] + batch - 2})""",
}


def scored_weights(script, *attempts):
    """The weight in each checkpoint that claims a score, by that score."""
    claims = []
    for attempt in attempts:
        scores = dict(curve(attempt))
        claims += [(scores[each["step"]], each["checkpoint"]) for each in attempt.of("report") if each["checkpoint"]]
        claims += [(scores[each["step"]], each["name"]) for each in attempt.of("checkpoint") if not each["partial"]]
    return [(score, script.weight_of(name)) for score, name in claims]


@pytest.mark.parametrize("text", WORK_FOLLOWS.values(), ids=WORK_FOLLOWS)
@pytest.mark.parametrize("bar", [None, 0.7])
def test_work_after_the_report_is_resumed_from_but_never_exported(join, tmp_path, text, bar):
    script, first = Script(tmp_path, text), join(pause_at=2, orders={"bar": bar})
    assert script.run(first) is None
    second = join(resume=first.checkpoints, orders={"bar": bar})
    assert script.run(second)["model"] == {"weight": 4}
    assert curve(first, second) == list(enumerate(SCORES[:4], 1))
    claims = scored_weights(script, first, second)
    assert (0.9, 2) in claims and all(SCORES[weight] == score for score, weight in claims)


@pytest.mark.parametrize("text", NOTHING_FOLLOWS.values(), ids=NOTHING_FOLLOWS)
def test_loop_that_reports_last_saves_once_for_both_uses(join, tmp_path, text):
    script, attempt = Script(tmp_path, text), join()
    assert len(script.run(attempt)["saves"]) == 3
    saved = [each for each in attempt.of("report") if each["checkpoint"]]
    assert [(script.weight_of(each["checkpoint"]), each["resumable"]) for each in saved] == [
        (1, True),
        (2, True),
        (4, True),
    ]


def test_work_that_changes_nothing_saved_leaves_one_checkpoint(join, tmp_path):
    text = "for step in trial.steps(2):\n    train()\n    trial.report(score())\n    os.getpid()"
    Script(tmp_path, text).run(attempt := join())
    assert attempt.of("report", "resumable") == [True, True]
    assert sorted(each.name for each in (tmp_path / "trial-7/attempt-1").iterdir()) == ["step-1", "step-2"]


def test_last_report_of_a_step_brings_its_own_model(join, tmp_path):
    text = "for step in trial.steps(2):\n    trial.report(score())\n    train()\n    trial.report(score())\n    train()"
    script = Script(tmp_path, text)
    script.run(attempt := join())
    assert curve(attempt) == [(1, 0.6), (2, 0.3)]
    assert scored_weights(script, attempt) == [(0.6, 1)]  # 0.9, of weight 2, was replaced within its step.
    assert not list(tmp_path.rglob("*.unfinished"))


@pytest.mark.parametrize("loop", ["trial.steps(9)", "(kept := trial.steps(9))"])
def test_break_after_more_work_keeps_the_model_of_the_report(join, tmp_path, loop):
    text = f"for step in {loop}:\n    trial.report(score())\n    train()\n    if step == 3:\n        break\ntrain()"
    script = Script(tmp_path, text)
    assert scored_weights(script, join().run(script.path))[-1] == (0.9, 2)


@pytest.mark.parametrize("end", ["pass", "break"])
def test_score_after_the_loop_has_the_model_of_that_moment(join, tmp_path, end):
    script = Script(tmp_path, f"for step in trial.steps(1):\n    train()\n    {end}\ntrain()\ntrial.report(score())")
    script.run(attempt := join())
    assert (scored_weights(script, attempt), attempt.of("report", "resumable")) == ([(0.9, 2)], [False])


@pytest.mark.parametrize("fields", [{"scoring": "last"}, {"folds": 2}])
def test_every_score_has_its_model_when_any_may_end_up_counting(join, tmp_path, fields):
    script, attempt = Script(tmp_path, WORK_FOLLOWS["statement"]), join(orders={"bar": 5}, **fields)
    script.run(attempt)
    assert scored_weights(script, attempt) == [(score, weight) for weight, score in enumerate(SCORES[:4])]


def test_score_of_the_untrained_model_takes_no_step(join, tmp_path):
    script, first = Script(tmp_path, "trial.report(score())\n" + NOTHING_FOLLOWS["last"]), join(pause_at=2)
    script.run(first)
    script.run(second := join(resume=first.checkpoints))
    assert curve(first, second) == list(enumerate(SCORES[1:], 1))


def test_no_pause_falls_between_a_score_and_the_end_of_its_step(join, tmp_path):
    text = "for step in trial.steps(4):\n    trial.report(score())\n    trial._session.safe_point()\n    train()"
    script, attempt = Script(tmp_path, text), join(orders={"order": "pause"})
    script.run(attempt)
    assert (curve(attempt), script.weight_of(attempt.checkpoints[0])) == ([(1, 0.1)], 1)


def test_save_that_writes_no_file_has_failed(join, tmp_path):
    Script(tmp_path, NOTHING_FOLLOWS["last"], PREAMBLE.replace("save=save", "save=str")).run(attempt := join())
    assert attempt.checkpoints == [] and len(curve(attempt)) == 4
    assert attempt.of("warning", "reason")[0] == "CheckpointFailed"
    assert "wrote no file" in attempt.of("warning", "message")[0]


def test_store_with_no_driver_fails_each_save(join, tmp_path):
    Script(tmp_path, NOTHING_FOLLOWS["last"]).run(attempt := join("unheard-of://bucket"))
    assert attempt.of("warning", "reason")[0] == "CheckpointFailed"
    assert "fsspec" in attempt.of("warning", "message")[0]


@pytest.mark.parametrize(("failures", "saved"), [(2, True), (9, False)])
def test_pause_tries_a_failed_save_again_and_says_if_work_is_lost(join, tmp_path, failures, saved):
    preamble = PREAMBLE.replace("saves.append(folder)", f"saves.append(folder); assert len(saves) > {failures}")
    Script(tmp_path, NOTHING_FOLLOWS["last"], preamble).run(attempt := join(pause_at=1))
    assert (bool(attempt.checkpoints), "PauseNotSaved" not in attempt.of("warning", "reason")) == (saved, saved)
