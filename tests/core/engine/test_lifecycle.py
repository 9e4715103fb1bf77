"""What ends a sweep, and steering one by editing its manifest."""

from datetime import UTC, datetime

import pytest

from hypersweep_operator.core.model import observations as seen
from hypersweep_operator.core.model import records, summary
from hypersweep_operator.core.sweep import Sweep
from tests.core.agents import Script
from tests.core.pods import Cluster
from tests.core.world import START, World

LONG = {"algorithm": "none", "maxSteps": 1000}


def always(cause):
    return Script(failure=lambda trial, attempt, step: cause)


def finished_again(world):
    return world.run(lambda: not world.state.finished).run()


@pytest.mark.parametrize(
    ("sections", "reason", "ends"),
    [
        ({"budget": {"duration": "100s"}}, "DeadlineReached", 100),
        ({"budget": {"deadline": datetime.fromtimestamp(START + 100, UTC)}}, "DeadlineReached", 100),
        ({"objective": {"target": 0.9}}, "TargetReached", 93.1),
    ],
)
def test_a_limit_ends_every_pod_within_the_grace_period_and_leaves_a_best_model(sections, reason, ends):
    world = World(scheduler=LONG, resources={"total": 3}, **sections).run(seconds=ends - 1)
    assert len(world.runs()) == 3
    world.run(seconds=1.1 + world.backend.cluster.shutdown)
    assert not [pod for pod in world.backend.pods.values() if pod.role == "trial"]
    assert (world.run().state.phase, world.state.finished.why.reason) == ("Succeeded", reason)
    assert summary.best(world.state).checkpoint.startswith("/runs/trial-")


def test_the_failure_limit_ends_the_trials_that_still_run():
    script = Script(failure=lambda trial, attempt, step: "outOfMemory" if trial >= 3 else None)
    world = World(script, scheduler=LONG, resources={"total": 4}, failures={"maxTrials": 2}).run()
    assert (world.state.phase, world.state.finished.why.reason) == ("Failed", "TooManyFailures")
    assert world.elapsed < 40


@pytest.mark.parametrize("total", [1, 4, 16])
def test_gpu_hours_count_start_up_and_lost_work_and_are_not_overshot(total):
    world = World(
        Script(startup=20),
        Cluster(shutdown=10),
        scheduler={"maxSteps": 81},
        budget={"trials": None, "gpuHours": 1},
        resources={"total": total},
    )
    world.run(seconds=50).backend.kill(min(world.backend.pods))
    assert world.run().state.finished.why.reason == "GpuHoursSpent"
    assert world.state.spent.total == pytest.approx(world.backend.held_seconds)
    assert 0.95 * 3600 <= world.backend.held_seconds <= 3600


def test_the_trial_budget_caps_how_many_start_and_those_still_finish():
    world = World(scheduler={"algorithm": "none"}, budget={"trials": 5}, resources={"total": 4}).run()
    assert [trial.step for trial in world.state.trials] == [9] * 5


def test_a_nested_grid_runs_each_point_once_and_ends():
    parameters = {"model.depth": {"values": [1, 2]}, "optimizer.lr": {"values": [0.1, 0.2, 0.3]}}
    sections = {"search": {"algorithm": "grid"}, "budget": {"trials": 20}, "resources": {"total": 4}}
    world = World(sample=True, parameters=parameters, **sections).run()
    assert len({tuple(trial.params.values()) for trial in world.state.trials}) == len(world.state.trials) == 6


def test_a_script_that_always_raises_fails_the_sweep_soon_and_shows_why():
    world = World(always("crashed"), budget={"trials": 1000}, failures={"retries": 2}).run()
    assert (world.state.phase, len(world.state.trials), len(world.state.attempts)) == ("Failed", 5, 15)
    assert "exit code 1" in world.state.finished.why.detail
    assert "ValueError: bad batch" in world.state.finished.why.detail


@pytest.mark.parametrize(("cause", "reason"), [("outOfMemory", "OutOfMemory"), ("noMetric", "NoMetric")])
def test_what_a_retry_cannot_cure_is_not_retried(cause, reason):
    world = World(always(cause), budget={"trials": 2}).run()
    assert [(trial.why.reason, len(trial.attempts)) for trial in world.state.trials] == [(reason, 1)] * 2
    assert world.state.finished.why.reason == "AllTrialsFailed"


def test_failed_trials_do_not_fail_the_sweep():
    script = Script(failure=lambda trial, attempt, step: None if trial == 3 else "crashed")
    world = World(script, budget={"trials": 30}, failures={"retries": 0}).run()
    assert (world.state.phase, world.state.outcomes["failed"], world.state.leader.id) == ("Succeeded", 29, 3)


def test_a_sweep_of_only_nan_fails():
    world = World(Script(value=lambda trial, step: float("nan"))).run()
    assert (world.state.phase, world.state.finished.why.reason) == ("Failed", "NoResult")


def test_a_failed_sweep_goes_on_once_its_template_is_mended():
    world = World(always("crashed"), budget={"trials": 12}).run()
    world.script = Script()
    world.edit(template={"spec": {"containers": [{"command": ["python", "mended.py"]}]}})
    assert (finished_again(world).state.phase, len(world.state.trials)) == ("Succeeded", 12)


def test_mending_the_template_replaces_workers_that_could_not_start():
    def template(image):
        return {"spec": {"containers": [{"image": image, "command": ["train"]}]}}

    world = World(template=template("missing"), resources={"total": 2}, workers={"reuse": True}).run(seconds=600)
    assert not world.trained
    assert world.edit(template=template("present")).run().state.phase == "Succeeded"
    assert not any(trial.crashes for trial in world.state.trials)


def test_a_suspended_sweep_holds_nothing_uses_no_time_and_loses_no_step():
    world = World(scheduler=LONG, resources={"total": 2}, budget={"duration": "200s"}).run(seconds=50)
    world.edit(suspend=True).run(seconds=1000)
    assert (world.state.phase, world.backend.pods) == ("Suspended", {})
    assert summary.sweep_status(world.state, world.now).trials.paused == 2
    world.edit(suspend=False).run()
    assert world.state.ending.at == pytest.approx(START + 1200)
    assert len(world.trained) == len(set(world.trained))
    assert [row.reason for row in world.rows(0)] == ["Suspended", "SweepEnded"]


def test_a_deadline_passes_even_while_the_sweep_is_suspended():
    world = World(scheduler=LONG, budget={"deadline": datetime.fromtimestamp(START + 500, UTC)}).run(seconds=50)
    assert world.edit(suspend=True).run().state.finished.why.reason == "DeadlineReached"


def test_the_time_when_nothing_ran_is_not_charged():
    world = World(scheduler=LONG, budget={"duration": "200s"}).run(seconds=50)
    opened = seen.Opened("test", world.spec, "again", seed=0, was_idle=True)
    later = world.now + 10_000
    state = Sweep.open(world.journal, opened, later)[0].state
    assert state.seconds_to_deadline(later) == pytest.approx(200 - (world.journal[-1].at - START))
    assert state.spent.read(later) < 50


@pytest.mark.parametrize("algorithm", ["asha", "hyperband", "none"])
def test_raising_the_trial_limit_of_a_finished_sweep_runs_more_and_keeps_its_history(algorithm):
    world = World(scheduler={"algorithm": algorithm}, budget={"trials": 20}, resources={"total": 4}).run()
    before = [(trial.params, list(trial.scores)) for trial in world.state.trials]
    finished_again(world.edit(budget={"trials": 40}))
    assert (world.state.phase, len(world.state.trials)) == ("Succeeded", 40)
    for trial, (params, scores) in zip(world.state.trials, before, strict=False):
        assert (trial.params, trial.scores[: len(scores)]) == (params, scores)


def test_more_time_resumes_the_trials_that_the_deadline_cut_short():
    world = World(scheduler=LONG, budget={"duration": "100s"}).run()
    step = world.state.leader.step
    finished_again(world.run(seconds=5000).edit(budget={"duration": "200s"}))
    assert [row.from_step for row in world.rows(0)] == [0, step]
    assert world.state.leader.step == 2 * step


def test_an_edit_during_the_shutdown_reopens_the_sweep():
    world = World(scheduler=LONG, budget={"duration": "100s"}).run(seconds=101)
    assert world.state.ending
    world.edit(budget={"duration": "200s"}).run()
    assert world.state.clock.total == pytest.approx(200)


def test_an_edit_that_leaves_nothing_to_do_reopens_nothing():
    world = World().run()
    assert not world.edit(resources={"total": 4}).run(seconds=100).records(records.SweepReopened)


def test_lowering_the_pool_shrinks_grown_trials_and_then_puts_the_worst_aside():
    world = World(
        Script(value=lambda trial, step: trial + step / 1000),
        scheduler={"algorithm": "none", "maxSteps": 60},
        budget={"trials": 3},
        resources={"total": 6, "policy": "uniform", "perTrial": {"max": 2}},
    )

    def running():
        return sorted((run.orders.trial, run.orders.size) for run in world.run(seconds=40).runs())

    assert running() == [(0, 2), (1, 2), (2, 2)]
    world.edit(resources={"total": 4})
    assert running() == [(0, 1), (1, 1), (2, 2)]
    world.edit(resources={"total": 2})
    assert (running(), world.backend.in_use) == ([(1, 1), (2, 1)], 2)
    world.edit(resources={"total": 6})
    assert running() == [(0, 2), (1, 2), (2, 2)]
    assert len(world.run().trained) == 180


def test_lowering_the_pool_gathers_packed_trials_onto_fewer_gpus():
    script = Script(last_step=lambda trial: 2 if trial % 2 else None)
    world = World(script, scheduler=LONG, budget={"trials": 4}, resources={"total": 2, "perTrial": {"min": 0.5}})
    assert (len(world.run(seconds=100).runs()), world.backend.in_use) == (2, 2)
    world.edit(resources={"total": 1}).run(seconds=100)
    assert (len(world.runs()), world.backend.in_use) == (2, 1)


def test_a_trial_that_cannot_save_finishes_before_the_pool_is_lowered():
    script = Script(level=lambda trial: "prints")
    world = World(script, scheduler={"algorithm": "none"}, budget={"trials": 4}, resources={"total": 2})
    world.run(seconds=30).edit(resources={"total": 1}).run(seconds=100)
    assert world.backend.in_use == 1
    assert len(world.run().trained) == 36


def test_a_driver_can_abort_the_sweep():
    world = World().run(seconds=20)
    world.tell(seen.Aborted(records.Why("ClaimMissing", "No claim is named checkpoints.")))
    assert (world.run().state.phase, world.state.finished.why.reason) == ("Failed", "ClaimMissing")
