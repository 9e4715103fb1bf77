"""From reports to scores, the end of a trial, and which checkpoints are kept."""

import json
import math

import pytest

from hypersweep_operator.core.model import observations as seen
from hypersweep_operator.core.model import records, summary
from tests.core.agents import Script
from tests.core.world import World


def curves(*values, **script):
    return Script(
        value=lambda trial, step: values[trial][step - 1], last_step=lambda trial: len(values[trial]), **script
    )


def unscheduled(script, trials=1, *, scheduler=None, **sections):
    scheduler = {"algorithm": "none", "maxSteps": None} | (scheduler or {})
    return World(script, scheduler=scheduler, budget={"trials": trials}, **sections)


def best(world):
    found = summary.best(world.state)
    return found.trial, found.score, found.step, found.checkpoint


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [("best", (0, 0.9, 2, "/runs/trial-0/attempt-0/step-2")), ("last", (1, 0.6, 3, "/runs/trial-1/attempt-1/step-3"))],
)
def test_a_trial_is_scored_by_its_best_or_its_last_value(scoring, expected):
    script = curves([0.1, 0.9, 0.2], [0.5, 0.7, 0.6], [0.3, 0.8, math.nan])
    assert best(unscheduled(script, 3, objective={"scoring": scoring}).run()) == expected


def test_by_last_value_a_trial_that_did_not_complete_does_not_win():
    script = curves([0.5, 0.5], [0.9, 0.9], failure=lambda trial, attempt, step: trial * step == 2 and "outOfMemory")
    assert best(unscheduled(script, 2, objective={"scoring": "last"}).run())[:2] == (0, 0.5)


def test_a_stopped_trial_keeps_its_value_and_step():
    world = World(curves([0.9] * 9, [0.1] * 9), scheduler={"algorithm": "asha-stop"}, budget={"trials": 2}).run()
    row = summary.trial_row(world.state, world.state.trials[1])
    assert (row.state, row.step, row.score) == ("Stopped", 1, 0.1)


def test_status_is_valid_json_while_trials_diverge():
    world = unscheduled(curves([math.nan] * 3, [math.inf, 0.2, 0.3]), 2, resources={"total": 2})
    for _ in range(4):
        status = summary.sweep_status(world.run(seconds=10).state, world.now).to_json()
        assert json.loads(json.dumps(status, allow_nan=False)) == status
    assert status["best"]["score"] == 0.3


def test_patience_compares_the_mean_of_the_last_values_with_that_of_those_before():
    world = unscheduled(curves([1, 2, 5, 3, 6, 4, 4, 9, 9]), scheduler={"patience": 2}).run()
    (trial,) = world.state.trials
    assert (trial.outcome, trial.why.reason, trial.step) == ("completed", "Patience", 7)


@pytest.mark.parametrize(("condition", "step"), [({"above": 30}, 3), ({"below": 10}, 1), ({"above": 1000}, 9)])
def test_a_stop_condition_on_any_metric_completes_the_trial(condition, step):
    script = curves([0.5] * 9, others=lambda trial, step: {"tokens": 10 * step, "gap": None})
    conditions = [{"metric": "gap", "below": 1}, {"metric": "absent", "above": 0}, {"metric": "tokens", **condition}]
    (trial,) = unscheduled(script, scheduler={"stopWhen": conditions}).run().state.trials
    assert (trial.outcome, trial.step, trial.metrics["tokens"]) == ("completed", step, 10 * step)


def test_the_last_metrics_of_a_script_that_only_prints_are_kept():
    script = curves([0.1, 0.2], others=lambda trial, step: {"loss": 1 / step}, level=lambda trial: "prints")
    assert unscheduled(script).run().state.trials[0].metrics == {"loss": 0.5}


@pytest.mark.parametrize(("total", "seconds"), [(3, 40), (1, 115)])
def test_folds_run_side_by_side_where_there_is_room_and_score_their_mean(total, seconds):
    world = unscheduled(curves([0.1, 0.0, -0.1], fold_bonus=-0.1), folds=3, resources={"total": total}).run()
    assert world.state.trials[0].scores == pytest.approx([0.0, -0.1, -0.2])
    assert sorted(attempt.fold for attempt in world.state.attempts) == [0, 1, 2]
    assert seconds - 10 < world.elapsed < seconds
    assert best(world)[3] == "/runs/trial-0"
    assert sorted(model.fold for model in world.files.values()) == [0, 1, 2]


def test_folds_are_paused_and_promoted_together():
    world = World(Script(value=lambda trial, step: -trial), folds=2, resources={"total": 2}).run()
    assert [[fold.step for fold in trial.folds] for trial in world.state.trials[::4]] == [[9, 9], [1, 1], [1, 1]]


def test_folds_that_must_run_in_turn_take_turns_at_rungs_so_that_poor_trials_stop_early():
    world = World(Script(value=lambda trial, step: -trial), folds=3, resources={"total": 1}).run()
    assert [[fold.step for fold in trial.folds] for trial in world.state.trials[::4]] == [[9] * 3, [1] * 3, [1] * 3]
    assert len(world.trained) == len(set(world.trained))


def test_a_fold_that_fails_fails_its_trial_and_frees_the_others():
    script = Script(failure=lambda trial, attempt, step: attempt == 1 and step == 2 and "outOfMemory")
    world = unscheduled(script, 2, scheduler={"maxSteps": 9}, folds=3, resources={"total": 3}).run()
    assert [trial.outcome for trial in world.state.trials] == ["failed", "completed"]
    assert max(fold.step for fold in world.state.trials[0].folds) <= 3


@pytest.mark.parametrize("level", ["prints", "reports"])
def test_a_long_curve_is_thinned_but_keeps_its_rungs_its_best_and_its_last(level):
    script = Script(
        value=lambda trial, step: -abs(step - 2501), level=lambda trial: level, last_step=lambda trial: 3001
    )
    world = unscheduled(script, scheduler={"algorithm": "asha-stop"}).run()
    (trial,) = world.state.trials
    assert len(trial.steps) < 300
    assert {243, 729, 2187, 2501, 3001} <= set(trial.steps)
    assert best(world)[:3] == (0, 0, 2501)
    assert world.state.timings.step_seconds(trial.paces) == pytest.approx(10)


def test_thinning_does_not_delay_the_target():
    script = Script(value=lambda trial, step: step, level=lambda trial: "reports")
    assert unscheduled(script, objective={"target": 777}).run().state.leader.step == 777


def test_a_last_value_that_thinning_had_left_out_still_has_its_model():
    world = unscheduled(Script(value=lambda trial, step: -step), objective={"scoring": "last"})
    world.run(lambda: len(world.trained) == 300).edit(suspend=True).run(seconds=60)
    assert best(world)[2:] == (300, "/runs/trial-0/attempt-0/step-300")


def test_only_resumable_trials_and_the_best_few_keep_checkpoints():
    sections = {"budget": {"trials": 200}, "resources": {"total": 4}, "storage": {"keepBest": 3}}
    world = World(Script(save_every=1), scheduler={"algorithm": "hyperband", "maxSteps": 3}, **sections)

    def allowed():
        top = sorted((trial for trial in world.state.trials if trial.scores), key=lambda trial: -max(trial.scores))[:3]
        return {trial.id for trial in top} | {trial.id for trial in world.state.trials if trial.is_alive}

    while not world.state.finished:
        world.run(seconds=100)
        assert {model.trial for model in world.files.values()} <= allowed()
    world.audit()
    assert len(world.files) == 3
    assert {model.trial for model in world.files.values()} == allowed()


def test_lowering_keep_best_prunes_at_once():
    world = unscheduled(Script(), 9, scheduler={"maxSteps": 2}, storage={"keepBest": 5})
    world.run(lambda: world.state.outcomes["completed"] == 8).edit(storage={"keepBest": 1})
    assert len(world.files) == 1


def test_a_damaged_newest_checkpoint_costs_only_the_steps_since_the_one_before():
    world = unscheduled(curves([1] * 20, save_every=4)).run(seconds=100)
    world.damaged.add("trial-0/attempt-0/step-8")
    world.backend.kill(0)
    assert [row.from_step for row in world.run().rows(0)] == [0, 4]


def test_a_repeated_message_does_not_bring_a_pruned_checkpoint_back():
    world = unscheduled(curves([1] * 20)).run(seconds=25)
    saves = [seen.Saved(0, 0, f"trial-0/attempt-0/step-2-{count}", 2, partial=True) for count in range(3)]
    world.files |= dict.fromkeys(each.name for each in saves)
    world.tell(*saves)
    world.tell(*saves)
    assert len(world.records(records.CheckpointSaved, step=2)) == 3


def test_a_save_in_the_middle_of_a_step_is_not_the_model_that_earned_the_score():
    world = unscheduled(curves([3, 2, 1]), objective={"scoring": "last"}).run(seconds=25)
    world.tell(seen.Reported(0, 0, 3, {"score": 1}), seen.Saved(0, 0, "trial-0/attempt-0/step-3", 3, partial=True))
    assert best(world)[1:] == (2, 2, "/runs/trial-0/attempt-0/step-2")


def test_a_repeated_step_that_saves_a_better_model_becomes_the_best():
    values = iter([0.5, 0.4, 0.4, 0.9, 0.1, 0.7])
    world = unscheduled(Script(value=lambda trial, step: next(values)), scheduler={"maxSteps": 4}).run(seconds=35)
    world.backend.kill(0)
    assert best(world.run()) == (0, 0.9, 2, "/runs/trial-0/attempt-1/step-2")
    assert world.state.trials[0].scores == [0.5, 0.9, 0.4, 0.7]
