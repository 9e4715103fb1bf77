"""A plain script is the same experiment across a pause, or else it is not paused."""

import pytest

from tests.trial.scripted import PREAMBLE, Script, curve

WHOLE = [(1, 0.6), (2, 0.9), (3, 0.3), (4, 0.2)]
BODY = "\n    train()\n    trial.report(score())"
RESUMABLE = {
    "documented": "for epoch in range(trial.step + 1, 5):" + BODY,
    "variable": "first = trial.step\nbest = 0\nfor epoch in range(first, 4):" + BODY + "\n    print(epoch)",
    "numbered": "for epoch in range(trial.step + 1, 5):\n    train()\n    trial.report(score(), step=epoch)",
    "while": "while trial.step < 4:" + BODY,
    "argument": "def fit(first):\n  for epoch in range(first, 5):" + BODY + "\nfit(trial.step + 1)",
}
NOT_RESUMABLE = {
    "from-zero": "for epoch in range(4):" + BODY,
    "numbered": "for epoch in range(4):\n    train()\n    trial.report(score(), step=epoch + 1)",
    "step-printed": "print(trial.step)\nfor epoch in range(1, 5):" + BODY,
    "step-in-body": "for epoch in range(4):\n    train()\n    trial.report(score(), step=trial.step + 1)",
    "unscored-first": "for epoch in range(4):\n    trial.report({'loss': 1})" + BODY,
    "work-after": "train()\nfor epoch in range(trial.step + 1, 5):\n    trial.report(score())\n    train()",
    "some-iterations": """
for half in range(trial.step, 8):
    if half % 2:
        train()
        trial.report(score())""",
    "random-set-up": "first = trial.step\nrandom.random()\nfor epoch in range(first, 4):" + BODY,
}


@pytest.mark.parametrize("text", RESUMABLE.values(), ids=RESUMABLE)
def test_own_loop_that_starts_from_the_trials_step_is_paused(join, tmp_path, text):
    script, first = Script(tmp_path, text), join(pause_at=2)
    script.run(first)
    script.run(second := join(resume=first.checkpoints))
    assert (first.of("started", "canPause"), curve(first, second)) == ([True], WHOLE)


@pytest.mark.parametrize("text", NOT_RESUMABLE.values(), ids=NOT_RESUMABLE)
def test_other_own_loops_keep_their_best_model_and_start_over(join, tmp_path, text):
    script, first = Script(tmp_path, text), join(pause_at=2)
    script.run(first)
    assert (first.of("started", "canPause")[-1], first.of("warning", "reason")) == (False, ["CannotPause"])
    assert script.weight_of(first.checkpoints[0]) == 2
    script.run(second := join(resume=first.checkpoints))
    assert [each["metrics"]["score"] for each in second.of("report") if "score" in each["metrics"]] == [
        0.6,
        0.9,
        0.3,
        0.2,
    ]


@pytest.mark.parametrize("loop", ["trial.steps(4)", "range(trial.step + 1, 5)"])
def test_random_numbers_go_on_across_a_pause_and_the_set_up_draws_the_same(join, tmp_path, loop):
    text = f"""
        import numpy, torch
        random.seed(1), numpy.random.seed(2), torch.manual_seed(3)
        def draw():
            return random.gauss(0, 1) + numpy.random.randn() + torch.rand(()).item()
        split = draw()
        for step in {loop}:
            train()
            trial.report({{"score": split + draw()}})
    """
    script = Script(tmp_path, text)
    script.run(whole := join())
    script.run(first := join(pause_at=1))
    script.run(second := join(pause_at=3, resume=first.checkpoints))
    script.run(third := join(resume=second.checkpoints))
    assert curve(first, second, third) == curve(whole)


FORGETFUL = PREAMBLE.replace("model.update(json", "model = dict(json")


def test_trial_whose_restore_changes_nothing_starts_over(join, tmp_path):
    script = Script(tmp_path, "for step in trial.steps(4):" + BODY, FORGETFUL)
    script.run(first := join(pause_at=2))
    script.run(second := join(resume=first.checkpoints))
    assert curve(second) == WHOLE
    assert [(each["fromStep"], each["canPause"]) for each in second.of("started")] == [(0, False)]


def test_restore_that_changes_nothing_halts_once_its_step_has_been_used(join, tmp_path):
    script = Script(tmp_path, "done = [trial.step]\nos.getpid()\nfor step in trial.steps(4):" + BODY, FORGETFUL)
    script.run(first := join(pause_at=2))
    script.run(second := join(resume=first.checkpoints))
    assert (second.of("halt", "reason"), curve(second)) == (["RestoreDoesNothing"], [])


def test_restore_may_leave_the_loading_to_the_set_up(join, tmp_path):
    preamble = PREAMBLE.replace("restore=restore", "restore=(found := []).append")
    script = Script(tmp_path, "list(map(restore, found))\nfor step in trial.steps(4):" + BODY, preamble)
    script.run(first := join(pause_at=2))
    script.run(second := join(resume=first.checkpoints))
    assert curve(first, second) == WHOLE
