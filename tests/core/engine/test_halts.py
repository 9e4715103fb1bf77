"""A sweep that tests nothing, or keeps failing, halts early. An honest one that looks alike does not."""

import pytest

from hypersweep_operator.core.engine import desired
from hypersweep_operator.core.model import records, summary
from tests.core.agents import Script
from tests.core.world import START, World

GRID = {"batch": {"values": [512, 256, 128]}, "lr": {"values": [1, 2, 3, 4, 5]}}


def sweep(script, trials=None, *, steps=3, search="random", seed=1, **sections):
    sections = {"failures": {"retries": 0}, **sections}
    scheduler, budget = {"algorithm": "none", "maxSteps": steps}, {"trials": trials}
    return World(
        script, sample=True, search={"algorithm": search, "seed": seed}, scheduler=scheduler, budget=budget, **sections
    )


def outcome(world):
    return world.run().state.finished.why.reason, sum(trial.outcome != "running" for trial in world.state.trials)


def test_a_late_run_of_like_failures_ends_the_sweep_with_the_error_and_keeps_the_results():
    broken = {"is": True}
    world = sweep(Script(failure=lambda trial, *_: trial >= 2 and broken["is"] and "crashed"), 40)
    assert outcome(world) == ("TrialsKeepFailing", 11)
    assert "bad batch" in world.state.finished.why.detail and len(world.state.leaderboard) == 2
    broken["is"] = False
    assert outcome(world.edit(failures={"retries": 1})) == ("TrialsFinished", 40)


@pytest.mark.parametrize("seed", range(4))
def test_a_space_of_which_half_crashes_is_searched_to_the_end(seed):
    def failure(trial, *_):
        return trial > 0 and world.state.trials[trial].params["x"] < 0.5 and "crashed"

    world = sweep(Script(failure=failure), 150, steps=1, seed=seed, resources={"total": 8})
    assert outcome(world) == ("TrialsFinished", 150)


@pytest.mark.parametrize(
    ("cause", "sizes"), [("outOfMemory", (512, 256)), ("outOfMemory", (256, 128)), ("crashed", (512,))]
)
def test_a_grid_goes_on_past_the_points_that_cannot_run(cause, sizes):
    script = Script(failure=lambda trial, *_: world.state.trials[trial].params["batch"] in sizes and cause)
    world = sweep(script, search="grid", parameters=GRID)
    assert outcome(world) == ("TrialsFinished", 15)


def test_a_grid_whose_script_is_broken_halts_once_every_parameter_has_varied():
    assert outcome(sweep(Script(failure=lambda *_: "crashed"), search="grid", parameters=GRID)) == (
        "FirstTrialsFailed",
        6,
    )


def test_a_trial_fails_at_its_timeout_which_counts_all_its_attempts():
    script = Script(seconds=lambda trial, size: 1000 if trial == 0 else 1)
    world = sweep(script, 2, failures={"timeout": "60s"}).run(seconds=40)
    world.backend.kill(0)
    trial = world.run().state.trials[0]
    assert (trial.why.reason, summary.best(world.state).trial) == ("TimedOut", 1)
    assert "failures.timeout" in trial.why.detail and 60 < world.records(records.TrialFailed)[0].at - START < 75


@pytest.mark.parametrize(
    ("step_seconds", "failures", "limit"), [(10, {}, 1800), (600, {}, 6000), (600, {"silence": "1m"}, 60)]
)
def test_the_limit_on_silence_follows_the_longest_step(step_seconds, failures, limit):
    world = sweep(Script(seconds=lambda *_: step_seconds), 1, failures=failures).run()
    assert desired.silence_limit(world.state) == limit


@pytest.mark.parametrize(
    ("value", "trials", "after"),
    [(lambda _, step: step / 10, 40, 5), (lambda *_: 0.5, 40, 20), (lambda *_: 0.5, 3, 3)],
)
def test_trials_whose_curves_are_all_the_same_halt_the_sweep(value, trials, after):
    world = sweep(Script(value=value, others=lambda trial, _: {"epoch_time": trial}), trials)
    assert (outcome(world), summary.best(world.state)) == (("TrialsAllTheSame", after), None)


@pytest.mark.parametrize(
    "script",
    [
        Script(value=lambda trial, _: 0.1 if trial < 14 else 0.9),
        Script(value=lambda trial, step: step / 10 + trial // 5),
        Script(value=lambda *_: 1.0, others=lambda trial, _: {"loss": trial}),
    ],
    ids=["a plateau", "a parameter without effect", "a perfect score"],
)
def test_trials_may_tie(script):
    assert outcome(sweep(script, search="grid", parameters=GRID)) == ("TrialsFinished", 15)


@pytest.mark.parametrize(("trials", "after"), [(3, 3), (40, 10)])
def test_a_parameter_that_no_trial_reads_halts_the_sweep(trials, after):
    world = sweep(Script(unread=lambda params: ("x",)), trials)
    assert outcome(world) == ("ParameterNotRead", after)
    assert "read x," in world.state.finished.why.detail


@pytest.mark.parametrize("trials", [12, 30])
def test_a_parameter_may_be_read_on_one_branch_only(trials):
    parameters = {"a_optimizer": {"values": ["adam", "sgd"]}, "momentum": {"values": list(range(15))}}
    script = Script(unread=lambda params: ("momentum",) * (params["a_optimizer"] == "adam"))
    assert outcome(sweep(script, trials, search="grid", parameters=parameters)) == ("TrialsFinished", trials)
