"""ASHA, Hyperband and the median rule, and the known ways in which other implementations of them fail."""

import itertools
import math
from collections import Counter, defaultdict
from random import Random

import numpy as np
import pytest

from hypersweep_operator.core.model import observations as seen
from hypersweep_operator.core.model import records
from hypersweep_operator.core.policies import search
from hypersweep_operator.core.policies.registry import policies_for
from hypersweep_operator.core.sweep import Sweep
from tests.core.agents import Script
from tests.core.policies.test_hypersched import noisy
from tests.core.world import World, spec_of


def layouts(algorithm, last, factor=3, first=1):
    scheduler = {"algorithm": algorithm, "minSteps": first, "maxSteps": last, "reductionFactor": factor}
    spec = spec_of(scheduler=scheduler)
    return policies_for(spec).scheduler.brackets(spec)


def hyperband(script=None, *, trials, last=9, total=4, algorithm="hyperband", **sections):
    scheduler = {"algorithm": algorithm, "maxSteps": last}
    return World(script, scheduler=scheduler, budget={"trials": trials}, resources={"total": total}, **sections)


def steps(world):
    return [trial.step for trial in world.state.trials]


def by_number(trial, step):
    return -trial


@pytest.mark.parametrize("algorithm", ["hyperband", "bohb"])
def test_the_brackets_for_81_steps_are_those_of_the_papers_formula(algorithm):
    assert [(layout.steps, layout.trials) for layout in layouts(algorithm, 81)] == [
        ((1, 3, 9, 27, 81), (81, 27, 9, 3, 1)),
        ((3, 9, 27, 81), (34, 11, 3, 1)),
        ((9, 27, 81), (15, 5, 1)),
        ((27, 81), (8, 2)),
        ((81,), (5,)),
    ]


def test_a_sweep_follows_the_brackets_most_aggressive_first():
    world = hyperband(trials=144, last=81).run()
    for bracket in world.state.brackets[:5]:
        members = [trial for trial in world.state.trials if trial.bracket == bracket.id]
        assert (
            tuple(sum(each.step >= step for each in members) for step in bracket.layout.steps) == bracket.layout.trials
        )
        assert max(members, key=lambda each: each.scores[0]).outcome == "completed"
    assert world.state.brackets[5].layout == world.state.bracket_layouts[0]


@pytest.mark.parametrize(("last", "factor", "rungs"), [(243, 3, 6), (1000, 10, 4)])
@pytest.mark.parametrize("algorithm", ["asha", "hyperband"])
def test_rungs_are_counted_in_integers(algorithm, last, factor, rungs):
    assert layouts(algorithm, last, factor)[0].steps == tuple(factor**rung for rung in range(rungs))


def test_asha_promotes_from_the_top_rung_down_and_starts_a_trial_only_if_it_cannot():
    world = World(Script(value=noisy), scheduler={"maxSteps": 27}, budget={"trials": 90}, resources={"total": 4}).run()
    stored, paused = defaultdict(dict), {}

    def best(rung):
        return sorted(stored[rung], key=stored[rung].get, reverse=True)[: len(stored[rung]) // 3]

    def next_to_resume():
        return next((trial for rung in (9, 3, 1) for trial in best(rung) if paused.get(trial) == rung), None)

    for record, after in zip(world.journal, world.journal[1:], strict=False):
        if isinstance(record, records.StepReported) and record.step in (1, 3, 9):
            stored[record.step][record.trial] = record.value
            if record.trial not in best(record.step):
                paused[record.trial] = record.step
            assert isinstance(after, records.CheckpointSaved | records.TrialPaused | records.TrialPromoted)
        elif isinstance(record, records.TrialPaused):
            assert record.trial in paused
        elif isinstance(record, records.TrialCreated):
            assert next_to_resume() is None
        elif isinstance(record, records.TrialPromoted):
            assert record.trial == next_to_resume() if record.size else record.trial not in paused
            paused.pop(record.trial, None)
    assert Counter(record.size for record in world.records(records.TrialPromoted)).keys() == {None, 1}


def test_stopping_asha_stops_below_the_percentile_of_those_that_came_before():
    scheduler = {"algorithm": "asha-stop", "maxSteps": 64, "reductionFactor": 4}
    world = World(Script(value=noisy), scheduler=scheduler, budget={"trials": 60}, resources={"total": 4}).run()
    stored, expected = defaultdict(list), []
    for record in world.records(records.StepReported):
        if record.step in (1, 4, 16):
            if stored[record.step] and record.value < np.percentile(stored[record.step], 75):
                expected.append(record.trial)
            stored[record.step].append(record.value)
    assert [record.trial for record in world.records(records.TrialStopped)] == expected
    assert 30 < len(expected) < 60
    assert not world.records(records.TrialPaused)


def test_stopping_asha_lets_ties_go_on():
    world = World(Script(value=lambda trial, step: 0.5), scheduler={"algorithm": "asha-stop"}).run()
    assert steps(world) == [9] * 9


def test_the_median_rule_compares_a_trials_best_with_the_running_averages_of_the_others():
    curves = [[2, 4, 6], [4, 6, 8], [6, 8, 10], [4, 1, 1], [5, 5, 5], [3, 9, 9]]
    script = Script(value=lambda trial, step: curves[trial][min(step, 3) - 1])
    world = World(script, scheduler={"algorithm": "median", "maxSteps": 3}, budget={"trials": 6}).run()
    # The first three are not judged. At step 2 their averages are 3, 5 and 7.
    assert steps(world) == [3, 3, 3, 2, 3, 1]
    assert world.state.trials[3].why.detail == "Its best by step 2 was 4; the cut-off was 5."


def test_a_failure_in_a_full_bracket_holds_nobody_while_another_bracket_runs():
    script = Script(
        value=by_number,
        seconds=lambda trial, size: 10 if trial < 9 else 10_000,
        failure=lambda trial, attempt, step: "outOfMemory" if trial == 8 else None,
    )
    world = hyperband(script, trials=10, total=10).run(seconds=500)
    assert steps(world) == [9, 3, 3, 1, 1, 1, 1, 1, 0, 0]
    assert world.state.trials[9].outcome == "running"


def test_a_failure_of_the_last_trial_of_a_later_round_opens_the_barrier():
    script = Script(
        value=by_number,
        seconds=lambda trial, size: 50 if trial == 0 else 10,
        failure=lambda trial, attempt, step: "outOfMemory" if (trial, step) == (0, 3) else None,
    )
    world = hyperband(script, trials=9).run()
    assert steps(world)[:3] == [2, 9, 3]
    assert world.state.trials[1].why.reason == "MaxSteps"


def test_paused_trials_do_not_count_against_the_cap_on_concurrency():
    world = hyperband(Script(value=by_number), trials=9)
    world.edit(resources={"maxConcurrentTrials": 2}).run()
    assert steps(world) == [9, 3, 3, 1, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("algorithm", ["asha", "hyperband"])
@pytest.mark.parametrize("stride", [2, 4, 10])
def test_reports_that_overshoot_rungs_leave_no_gpu_idle_and_no_trial_stuck(algorithm, stride):
    script = Script(stride=lambda trial: stride if trial % 2 else 1)
    world = hyperband(script, trials=27, last=27, algorithm=algorithm)
    world.run(lambda: not world.state.trials_left or world.state.reserved() < 4)
    assert not world.state.trials_left
    assert 27 in steps(world.run())


def test_steps_that_a_restored_trial_repeats_change_nothing():
    values = iter(range(1000))
    world = World(Script(value=lambda trial, step: -next(values)), budget={"trials": 1})
    world.run(lambda: world.state.trials[0].step == 5).backend.kill(0)
    world.run()
    assert [step for _, _, step in world.trained] == [1, 2, 3, 4, 5, 2, 3, 4, 5, 6, 7, 8, 9]
    assert world.state.trials[0].scores == [0, -1, -2, -3, -4, -9, -10, -11, -12]
    assert [len(rung.entries) for rung in world.state.brackets[0].rungs] == [1, 1, 1]


@pytest.mark.parametrize("last", [50, pytest.param(100, marks=pytest.mark.slow)])
def test_the_winner_of_every_bracket_reaches_the_last_step(last):
    assert {layout.steps[-1] for layout in layouts("hyperband", last)} == {last}
    trials = sum(layout.trials[0] for layout in layouts("hyperband", last))
    world = hyperband(trials=trials, last=last).run()
    assert {trial.bracket for trial in world.state.trials if trial.step == last} == set(
        range(len(world.state.bracket_layouts))
    )


def test_budgets_are_cumulative_so_no_step_is_trained_twice():
    world = hyperband(Script(value=by_number), trials=81, last=81).run()
    assert [step for trial, _, step in world.trained if trial == 0] == list(range(1, 82))
    assert Counter(steps(world)) == {1: 54, 3: 18, 9: 6, 27: 2, 81: 1}


def test_bohbs_model_is_rebuilt_from_the_journal():
    world = hyperband(trials=40, algorithm="bohb", search={"algorithm": "auto"}, sample=True)
    world.script = Script(value=lambda trial, step: -abs(world.state.trials[trial].params["x"] - 0.3))
    world.run(lambda: len(world.state.trials) == 30)
    assert world.state.spec.search.algorithm == "bohb"
    restored, _ = Sweep.open(world.journal, seen.Opened("test", world.spec, "another", seed=0), world.now)

    def suggestions(sweep):
        return [search.suggest(sweep.suggestion_request(trial, world.now))["x"] for trial in range(29, 59)]

    assert suggestions(restored) == suggestions(world.sweep)
    assert np.median(np.abs(np.array(suggestions(restored)) - 0.3)) < 0.12


def test_the_next_bracket_fills_gpus_that_a_barrier_leaves_idle():
    world = hyperband(Script(seconds=lambda trial, size: 1000 if trial == 8 else 1), trials=20).run(seconds=500)
    assert world.state.trials[8].step == 0
    assert any(trial.outcome == "completed" for trial in world.state.trials[9:])


@pytest.mark.parametrize("algorithm", ["asha", "asha-stop", "hyperband", "median"])
def test_nan_is_never_promoted_never_best_and_spoils_no_cut_off(algorithm):
    values = [math.nan, 0.2, 0.6, math.inf]
    script = Script(value=lambda trial, step: values[trial])
    world = hyperband(script, trials=4, total=1, algorithm=algorithm, objective={"direction": "minimize"}).run()
    assert world.state.leader.id == 1
    assert world.state.leader.step == 9
    assert [world.state.trials[trial].why.reason for trial in (0, 3)] == ["Diverged", "Diverged"]
    assert not {0, 3} & {record.trial for record in world.records(records.TrialPromoted)}


def test_81_trials_finish_on_two_gpus():
    world = World(scheduler={"maxSteps": 81}, budget={"trials": 81}, resources={"total": 2}).run()
    assert (world.state.phase, len(world.state.trials), world.state.leader.step) == ("Succeeded", 81, 81)


def test_on_one_gpu_the_first_trial_pauses_and_the_best_resumes_without_retraining():
    scores = [0.1, 0.9, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
    world = World(Script(value=lambda trial, step: scores[trial])).run()
    assert [(row.to_step, row.reason) for row in world.rows(0)] == [(1, "Paused")]
    assert len(world.rows(1)) > 1
    assert [step for trial, _, step in world.trained if trial == 1] == list(range(1, 10))


def test_the_last_trial_standing_is_trained_to_the_end_without_a_restart():
    world = World(budget={"trials": 1}, scheduler={"maxSteps": 27}).run()
    assert [(row.from_step, row.to_step) for row in world.rows(0)] == [(0, 27)]


@pytest.mark.parametrize("every", [7, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("algorithm", ["asha", "hyperband"])
def test_any_number_of_trials_ends_with_one_fully_trained_though_some_fail(algorithm, every):
    for trials, factor in list(itertools.product(range(1, 31), (2, 3, 4)))[::every]:
        doomed = {trial for trial in range(1, trials) if Random(f"{trials}/{trial}").random() < 0.25}
        script = Script(failure=lambda trial, attempt, step, doomed=doomed: "outOfMemory" if trial in doomed else None)
        scheduler = {"algorithm": algorithm, "reductionFactor": factor}
        world = World(script, scheduler=scheduler, budget={"trials": trials}, resources={"total": 3}).run()
        assert world.state.phase == "Succeeded"
        assert 9 in steps(world)


def test_each_decision_gives_the_step_the_value_and_the_cut_off():
    world = World(Script(value=lambda trial, step: [0.9, 0.8, 0.7][trial]), budget={"trials": 3}).run()
    (paused,) = world.records(records.TrialPaused, trial=2)
    assert paused.why.detail == "It had 0.7 at step 1, rank 3 of 3; the cut-off for the best 1 was 0.9."


@pytest.mark.parametrize("algorithm", ["asha", "hyperband", "bohb"])
@pytest.mark.parametrize(("level", "storage_url"), [("prints", "/runs"), ("reports", "/runs"), ("elastic", None)])
def test_a_trial_that_cannot_save_is_stopped_early_but_never_paused_or_resized(algorithm, level, storage_url):
    world = World(
        Script(value=by_number, level=lambda trial: level),
        storage_url=storage_url,
        scheduler={"algorithm": algorithm},
        resources={"total": 2, "policy": "top-job", "perTrial": {"max": 2}},
    ).run()
    assert steps(world) == [9] + [1] * 8
    assert [attempt.size for attempt in world.state.attempts] == [1] * 9
    assert not world.records(records.TrialPaused)


def test_steps_that_a_stopped_trial_ran_on_move_no_cut_off():
    world = World(Script(value=by_number, level=lambda trial: "prints"), scheduler={"algorithm": "asha-stop"})
    world.run(lambda: len(world.state.attempts) == 2 and world.state.attempts[1].placed_at)
    worker = world.state.attempts[1].workers[0]
    world.tell(*(seen.Reported(worker, 1, step, {"score": -1}) for step in (1, 2, 3, 4)))
    assert world.state.trials[1].outcome == "stopped"
    assert [len(rung.entries) for rung in world.state.brackets[0].rungs] == [2, 1, 1]
