"""Fluid-style water-filling, and its baseline."""

import pytest

from hypersweep_operator.core.model import records
from hypersweep_operator.core.policies.allocators.fluid import width
from tests.core.agents import Script
from tests.core.policies.test_hypersched import BABI, FLAT, LINEAR
from tests.core.world import World


def fluid(script=None, *, trials, scheduler="hyperband", steps=(10, 90), **resources):
    return World(
        script,
        scheduler={"algorithm": scheduler, "minSteps": steps[0], "maxSteps": steps[1]},
        budget={"trials": trials},
        resources={"total": 4, "policy": "fluid", "perTrial": {"max": 16}} | resources,
    )


def passed(world):
    return {trial.id: trial.step for trial in world.state.trials}


def test_the_width_vector():
    work = (4, 4, 12, 30)
    assert [width(each, sum(work), 5, 1 / 2, 4) for each in work] == [0.5, 0.5, 1, 3]
    assert width(30, 31, 16, 1 / 2, 4) == 4


@pytest.mark.parametrize(
    ("seconds", "total", "least", "expected"),
    [((4, 4, 12, 30), 5, 0.5, [0.5, 0.5, 1, 3]), ((10, 20, 50), 8, 1, [1, 2, 5])],
)
def test_a_rung_resumes_slowest_first_with_widths_in_proportion_to_the_work(seconds, total, least, expected):
    """A third of the trials go on. The sweep is suspended while the rest report, so that the rung is planned whole."""
    count = len(seconds)
    script = Script(value=lambda trial, step: -trial, seconds=lambda trial, size: (*seconds, *[99] * 8)[trial] / size)
    world = fluid(script, trials=3 * count, total=3 * count, steps=(1, 27), perTrial={"min": least, "max": 1})
    world.run(lambda: all(trial.step for trial in world.state.trials[:count])).edit(suspend=True)
    world.run(lambda: world.state.outcomes["paused"] == 3 * count)
    world.edit(suspend=False, resources={"total": total, "perTrial": {"min": least, "max": 8}})
    resumed = world.records(records.TrialPromoted)
    assert [record.size for record in resumed] == expected[::-1]


def test_more_trials_than_gpus_are_packed():
    script = Script(seconds=lambda trial, size: 10 / size**0.3)
    packed = fluid(script, trials=8, scheduler="none", steps=(1, 9), perTrial={"min": 0.5, "max": 1})
    packed.run(seconds=20)
    assert [len(worker.attempts) for worker in packed.state.workers.values()] == [2, 2, 2, 2]
    in_turn = fluid(script, trials=8, scheduler="none", steps=(1, 9), perTrial={"min": 1})
    assert packed.run().elapsed < 0.7 * in_turn.run().elapsed


def test_trials_are_not_packed_while_a_gpu_would_stand_idle():
    world = fluid(trials=5, scheduler="none", steps=(1, 9), perTrial={"min": 0.5, "max": 1}).run(seconds=5)
    assert sorted(trial.size for trial in world.state.trials) == [0.5, 0.5, 1, 1, 1]


def test_packing_stops_once_it_is_measured_not_to_pay():
    script = Script(seconds=lambda trial, size: (1 + trial % 2) * (30 if size < 1 else 10))
    world = fluid(script, trials=2, total=1, scheduler="none", steps=(1, 9), perTrial={"min": 0.5, "max": 1}).run()
    world.edit(budget={"trials": 6}).run()
    assert [record.size for record in world.records(records.TrialCreated)] == [0.5, 0.5, 1, 1, 1, 1]


@pytest.mark.parametrize(("scaling", "expected"), [(LINEAR, 16), (BABI, 8), (FLAT, 1)])
def test_a_trial_is_no_wider_than_pays(scaling, expected):
    world = fluid(trials=1, total=16, scheduler="none", scaling=scaling).run()
    assert max(attempt.size for attempt in world.state.attempts) == expected


def test_the_pool_is_planned_again_as_trials_end():
    script = Script(
        last_step=lambda trial: [90, 90, 10, 10][trial], seconds=lambda trial, size: (30 - 5 * trial) / size
    )
    world = fluid(script, trials=4, scheduler="none", scaling=LINEAR).run()
    assert [row.size for row in world.rows(0)] == [1, 2, 4]
    assert [row.size for row in world.rows(1)] == [1, 2]


@pytest.mark.parametrize(("startup", "grows"), [(30, True), (50, False)])
def test_a_trial_grows_only_if_the_restart_saves_time(startup, grows):
    """With 8 steps of 10 s left, a second GPU saves 40 s."""
    world = fluid(Script(startup=startup), trials=1, total=1, scheduler="none", steps=(1, 9), scaling=LINEAR)
    world.run(lambda: world.state.trials[0].step == 1).edit(resources={"total": 2}).run()
    assert bool(world.records(records.ResizeDecided)) == grows


@pytest.mark.parametrize(("power", "shrinks"), [(0.5, True), (1, False)])
def test_a_trial_shrinks_for_waiting_trials_only_if_that_saves_gpu_seconds(power, shrinks):
    world = fluid(Script(seconds=lambda trial, size: 10 / size**power), trials=1, scheduler="none").run(seconds=50)
    assert world.state.trials[0].size == 4
    world.edit(budget={"trials": 4}).run(seconds=20)
    assert (world.state.trials[0].size == 1) == shrinks


def test_early_promotion_shortens_the_barrier_and_changes_no_outcome():
    script = Script(seconds=lambda trial, size: 100 if trial == 8 else 5)
    early, waiting = (
        fluid(script, trials=9, total=9, perTrial={"min": 1}, policy=policy).run() for policy in ("fluid", "none")
    )
    straggler = next(record.at for record in early.records(records.StepReported, trial=8, step=10))
    certain = [record for record in early.records(records.TrialPromoted) if record.at < straggler]
    # Eight of nine have finished and three go on, so the best 8 - (9 - 3) are certain to.
    assert len({record.trial for record in certain}) == 2
    assert {record.why.reason for record in certain} == {"CertainToPass"}
    assert not [record for record in waiting.records(records.TrialPromoted) if record.at < straggler]
    assert passed(early) == passed(waiting)


@pytest.mark.parametrize("scheduler", ["hyperband", "bohb"])
def test_water_filling_ends_a_bracket_sooner_with_the_same_winner(scheduler):
    script = Script(seconds=lambda trial, size: (5 + trial % 7) / size**0.9)
    filled, fixed = (
        fluid(script, trials=27, total=8, steps=(3, 81), scheduler=scheduler, policy=policy).run()
        for policy in ("fluid", "none")
    )
    assert passed(filled) == passed(fixed)
    assert filled.elapsed < 0.5 * fixed.elapsed


def test_the_baseline_runs_a_few_trials_at_a_time_with_no_step_limit_until_the_target():
    world = World(
        objective={"target": 0.96},
        scheduler={"algorithm": "asha-stop", "maxSteps": None},
        budget={"trials": None},
        resources={"total": 8, "maxConcurrentTrials": 3},
    )
    world.run(lambda: len(world.state.active) > 3 or world.state.finished).audit()
    assert world.state.bracket_layouts[0].steps[:5] == (1, 3, 9, 27, 81)
    assert world.state.finished.why.reason == "TargetReached"
    assert world.state.leader.score >= 0.96
