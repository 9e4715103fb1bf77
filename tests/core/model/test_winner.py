"""The best trial has a model, that model earned its score, and the trial did not fail."""

import pytest

from hypersweep_operator.core.model import observations as seen
from hypersweep_operator.core.model import records, summary
from tests.core.agents import Script
from tests.core.model.test_scores import best, curves, unscheduled
from tests.core.world import World

SAVES_ITSELF = {"spec": {"containers": [{"name": "trainer", "command": ["python", "train.py", "${outputDir}"]}]}}
FAILED_SAVE = "CheckpointFailed"


def prints(trial):
    return "prints"


def test_a_failed_trial_does_not_win_and_the_runner_up_has_the_model_of_its_best_step():
    script = curves([0.95, 0.96, 0.97, 1], [0.5, 0.8, 0.7], failure=lambda trial, _, step: step == 4 and "crashed")
    world = unscheduled(script, 2, resources={"total": 2}, storage={"keepBest": 1}).run()
    assert best(world) == (1, 0.8, 2, "/runs/trial-1/attempt-1/step-2")
    assert summary.trial_row(world.state, world.state.trials[0]).score == 0.97


def test_a_crash_after_the_last_step_fails_the_trial():
    script = curves([0.9], [0.8], last_words=lambda trial: "completed" if trial else "crashed")
    world = unscheduled(script, 2).run()
    assert (world.state.trials[0].why.reason, best(world)[:2]) == ("CrashedAfterLastStep", (1, 0.8))


def test_a_sweep_whose_trials_all_failed_has_no_winner_but_keeps_their_models():
    world = unscheduled(curves([0.9], last_words=lambda trial: "crashed")).run()
    assert (world.state.finished.why.reason, summary.best(world.state)) == ("AllTrialsFailed", None)
    assert list(world.files) == ["trial-0/attempt-0/step-1"]


def test_a_score_whose_save_failed_gives_way_to_the_best_that_was_saved():
    world = unscheduled(curves([0.5, 0.6, 0.7])).run(seconds=15)
    world.tell(seen.NotSaved(0, 0, records.Why(FAILED_SAVE, "Disk full.")), seen.Reported(0, 0, 2, {"score": 0.9}))
    assert best(world) == (0, 0.5, 1, "/runs/trial-0/attempt-0/step-1")
    assert world.state.halt is None


def test_with_folds_the_models_are_those_of_the_best_mean():
    world = unscheduled(curves([0.6, 0.9, 0.5, 0.3], fold_bonus=0.1), folds=2).run()
    assert best(world)[1:3] == (pytest.approx(0.95), 2)
    assert sorted(world.files) == ["trial-0/attempt-0/step-2", "trial-0/attempt-1/step-2"]


def test_a_retry_from_the_start_replaces_the_curve():
    values = iter([0.7, 0.9, 0.5, 0.6, 0.65])
    script = Script(
        value=lambda trial, step: next(values),
        level=prints,
        last_step=lambda trial: 3,
        failure=lambda trial, attempt, step: (attempt, step) == (0, 3) and "crashed",
    )
    world = unscheduled(script, template=SAVES_ITSELF).run()
    assert (best(world), world.state.trials[0].scores) == ((0, 0.65, 3, "/runs/trial-0/output"), [0.5, 0.6, 0.65])


def test_a_script_that_resumes_by_itself_keeps_its_earlier_values():
    world = unscheduled(curves([0.9, 0.2, 0.3, 0.4], level=prints)).run(seconds=35)
    world.backend.kill(0)
    world.run(lambda: 1 in world.state.live_attempts and world.runs())
    world.tell(seen.Reported(1, 1, 3, {"score": 0.35}))
    assert world.state.trials[0].scores == [0.9, 0.2, 0.35]


def test_at_the_target_the_others_stop_and_a_winner_that_saves_itself_runs_to_its_end():
    script = curves([0.1] * 9, [0.5, 0.9, 0.92, 0.95], level=prints, exit_seconds=500)
    world = unscheduled(script, 5, objective={"target": 0.85}, resources={"total": 2}, template=SAVES_ITSELF).run()
    assert best(world) == (1, 0.95, 4, "/runs/trial-1/output")
    assert (world.state.finished.why.reason, [trial.step for trial in world.state.trials]) == ("TargetReached", [2, 4])


def test_the_search_goes_on_if_the_trial_that_reached_the_target_then_fails():
    script = curves([0.9], [0.88], level=prints, last_words=lambda trial: "completed" if trial else "crashed")
    world = unscheduled(script, 5, objective={"target": 0.85}, template=SAVES_ITSELF).run()
    assert (best(world)[:2], len(world.state.trials)) == ((1, 0.88), 2)


@pytest.mark.parametrize("rule", [{"algorithm": "asha-stop"}, {"algorithm": "none", "patience": 1}])
def test_the_leader_is_not_stopped_before_it_has_saved(rule):
    script = curves([0.5, 0.6, 0.7, 0.8], [0.9, 0.2, 0.1, 0.1], level=prints)
    world = World(script, scheduler=rule, budget={"trials": 2}, template=SAVES_ITSELF).run()
    assert (best(world), world.state.trials[1].step) == ((1, 0.9, 1, "/runs/trial-1/output"), 4)


def test_at_the_deadline_a_leader_that_never_saved_gives_way_to_a_trial_that_did():
    script = curves([0.5], [0.9] * 9, level=prints)
    world = World(script, budget={"duration": "50s"}, scheduler={"algorithm": "none"}, template=SAVES_ITSELF).run()
    assert (world.state.leader.id, best(world)) == (1, (0, 0.5, 1, "/runs/trial-0/output"))


@pytest.mark.parametrize("algorithm", ["auto", "asha", "asha-stop", "hyperband", "hypersched"])
def test_a_stopped_trial_trains_again_for_its_model_if_all_that_beat_it_fail(algorithm):
    script = curves(
        [0.9] * 4,
        [0.5, 0.6, 0.7, 0.6],
        level=prints,
        seconds=lambda trial, size: 10 + trial,
        last_words=lambda trial: "completed" if trial else "crashed",
    )
    world = World(
        script,
        budget={"trials": 2, "duration": "1h"},
        resources={"total": 2},
        scheduler={"algorithm": algorithm, "maxSteps": 4, "minSteps": 1},
        template=SAVES_ITSELF,
    ).run()
    assert world.records(records.TrialStopped, trial=1)
    assert best(world) == (1, 0.7, 3, "/runs/trial-1/output")


@pytest.mark.parametrize(("keeps_last", "winner"), [(False, (0, 0.9, 1)), (True, (1, 0.7, 2))])
def test_a_script_that_keeps_its_last_model_competes_with_its_last_score(keeps_last, winner):
    script = curves([0.9, 0.6], [0.8, 0.7], level=prints, keeps_last=keeps_last)
    assert best(unscheduled(script, 2, template=SAVES_ITSELF).run())[:3] == winner


def test_max_steps_that_ends_a_script_before_it_saves_halts_after_the_first_trial():
    script = curves([0.5] * 9, [0.6] * 9, level=prints)
    world = unscheduled(script, 2, scheduler={"maxSteps": 3}, template=SAVES_ITSELF).run()
    assert (world.state.finished.why.reason, summary.best(world.state)) == ("EndedBeforeSaving", None)
    assert world.state.trials[-1].step in (0, 3) and len(world.trained) == 3


def test_max_steps_that_ends_a_script_with_no_output_folder_is_pointed_out():
    world = unscheduled(curves([0.5] * 9, level=prints), scheduler={"maxSteps": 3}).run()
    assert (world.state.phase, list(world.state.warnings)) == ("Succeeded", ["EndedBeforeSaving"])


@pytest.mark.parametrize(("failures", "step"), [(3, 0), (1, 3)])
def test_a_sweep_in_which_no_save_works_halts_with_the_error(failures, step):
    world = unscheduled(curves([0.1, 0.2, 0.3], level=lambda trial: "reports")).run(seconds=5)
    world.tell(*(seen.NotSaved(0, 0, records.Why(FAILED_SAVE, f"step-{n}: TypeError")) for n in range(failures)))
    why = world.run().state.finished.why
    assert (why.reason, summary.best(world.state), world.state.trials[0].step) == ("SavingNeverWorked", None, step)
    assert "TypeError" in why.detail


def test_a_row_has_the_metrics_of_the_step_that_earned_its_score():
    script = curves([0.5, 0.9, 0.4], others=lambda trial, step: {"loss": [0.6, 0.3, 0.95][step - 1]})
    for folds in (1, 2):
        world = unscheduled(script, folds=folds).run()
        row = summary.trial_row(world.state, world.state.trials[0])
        assert (row.score_step, row.metrics, row.step, row.last_metrics) == (2, {"loss": 0.3}, 3, {"loss": 0.95})
