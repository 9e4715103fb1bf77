"""The default policies, in situations that call for different behaviour."""

import itertools
import math
from dataclasses import replace
from random import Random

import pytest

from hypersweep_operator.core.model import records
from hypersweep_operator.core.model.replay import replay
from hypersweep_operator.core.model.winner import winner
from hypersweep_operator.core.policies.auto.records import PlanMade
from hypersweep_operator.core.policies.auto.scheduler import AutoScheduler
from hypersweep_operator.core.policies.search import SuggestionRequest, TrialHistory, suggest
from hypersweep_operator.sim.workload import SCALINGS, Costs, Curve
from tests.sim.sweeps import ELASTIC, UNIT, climbing, curves, flat, of_kind, run, spec_of

SHORT = {"scheduler": {"maxSteps": 50}, "budget": {"duration": "15m"}, "resources": ELASTIC}


def reasons(result, kind):
    return {record.why.reason for record in of_kind(result, kind)}


def widest(result):
    return max(attempt.size for attempt in result.state.attempts)


@pytest.fixture(scope="module")
def race():
    return run(curves(climbing, 50), **SHORT)


def test_climbing_curves_draw_the_pool_to_the_leader(race):
    fixed = run(curves(climbing, 50), **SHORT | {"resources": {"total": 8}})
    assert race.state.leader.step > 2 * fixed.state.leader.step and race.best > fixed.best
    assert widest(race) >= 4


def test_the_winners_checkpoint_is_written_by_the_deadline(race):
    found = winner(race.state)
    assert (found.trial, found.score) == (race.state.leader, race.state.leader.score)
    (name,) = found.folders
    assert [each.at <= 900 for each in of_kind(race, records.CheckpointSaved) if each.name == name] == [True]


def test_every_decision_gives_its_figures(race):
    kinds = (PlanMade, records.TrialPaused, records.TrialPromoted, records.ResizeDecided)
    for kind in kinds:
        assert of_kind(race, kind)
    assert all(any(map(str.isdigit, record.why.detail)) for record in of_kind(race, kinds))


def test_a_plan_follows_from_the_journal_alone(race):
    for index, record in enumerate(race.journal):
        if isinstance(record, PlanMade):
            assert AutoScheduler().plan(replay(race.journal[:index]), record.at) == record


def test_flat_curves_keep_the_pool_on_new_trials(race):
    result = run(curves(flat, 50), **SHORT)
    assert len(result.state.trials) > 1.5 * len(race.state.trials)
    assert result.state.spent.total > 0.95 * 8 * 900 and result.state.leader.step < 9


def test_it_learns_that_more_gpus_do_not_help():
    result = run(curves(climbing, 50), Costs(scaling=SCALINGS["none"]), **SHORT | {"budget": {"duration": "30m"}})
    assert widest(result) > 1 and result.state.timings.speedup(8) == pytest.approx(1)
    assert result.state.leader.attempts[-1].size == 1


@pytest.mark.parametrize("scheduler", ["auto", "none"])
@pytest.mark.parametrize(("restart", "grows"), [(5, True), (2000, False)])
def test_idle_gpus_go_to_a_trial_only_if_the_restart_is_repaid(scheduler, restart, grows):
    sections = {"scheduler": {"algorithm": scheduler, "maxSteps": 27}, "budget": {"trials": 1}, "resources": ELASTIC}
    result = run(curves(climbing), Costs(start_seconds=restart), **sections)
    assert reasons(result, records.ResizeDecided) == ({"RestartRepaid"} if grows else set())
    assert (result.seconds < restart + 27 * 60) == grows and result.seconds <= restart + 27 * 60


def test_it_waits_for_curves_that_begin_as_noise():
    def late(x, step):
        return x * max(0, step - 40) / 160 + Random(f"{x}/{step}").gauss(0, 0.001)

    sections = {"budget": {"duration": "30m"}, "resources": {"total": 6}}
    workload = curves(late, 200, 5.0)
    auto, asha = (
        run(workload, scheduler={"algorithm": name, "minSteps": 5, "maxSteps": 200}, **sections)
        for name in ("auto", "asha")
    )
    assert auto.state.memory.forecast.judged_from == 45
    assert "TooEarlyToJudge" in reasons(auto, records.TrialPromoted) and auto.best > asha.best


def test_steps_of_milliseconds_are_not_judged_one_start_at_a_time():
    result = run(
        curves(climbing, 2000, 0.005), Costs(start_seconds=2), scheduler={"maxSteps": 2000}, budget={"trials": 8}
    )
    assert result.state.memory.forecast.judged_from == 243 and result.state.leader.step == 2000


def test_a_script_that_cannot_save_is_only_ever_stopped():
    result = run(curves(climbing, 50), Costs(can_pause=False), **SHORT)
    assert not of_kind(result, (records.TrialPaused, records.ResizeDecided))
    assert result.state.outcomes["stopped"] > 8 and result.state.leader.step == 14


def test_scoring_by_the_last_value_gets_a_trial_finished():
    objective = {"metric": "score", "direction": "maximize", "scoring": "last"}
    result = run(curves(flat), objective=objective, **SHORT | {"scheduler": {"maxSteps": 27}})
    assert result.state.leader.outcome == "completed"


@pytest.mark.parametrize("value", [climbing, flat, lambda x, step: 1.0, lambda x, step: x - step])
@pytest.mark.parametrize(
    ("sections", "costs"),
    [
        ({"budget": {"trials": 12}}, Costs()),
        ({"budget": {"trials": 2}, "resources": ELASTIC}, Costs()),
        ({"budget": {"trials": 12}, "resources": ELASTIC, "scheduler": {"maxSteps": 100}}, Costs(can_resize=False)),
        ({"budget": {"trials": 12}, "resources": {"total": 3}}, Costs(can_pause=False)),
        ({"budget": {"trials": 6}, "resources": {"total": 2}, "folds": 3}, Costs()),
        ({"budget": {"trials": 8}, "resources": {"total": 2, "perTrial": {"min": 0.5, "max": 2}}}, Costs()),
        ({"budget": {"trials": 8}, "resources": ELASTIC | {"perNode": 2}}, Costs(seconds_between_losses=500)),
    ],
)
def test_without_a_deadline_it_ends_with_a_trial_trained_to_the_end(sections, costs, value):
    state = run(curves(value), costs, **sections).state
    tests_nothing = value(0, 1) == value(1, 1) and len(state.trials) >= 3
    ending = ("Failed", "TrialsAllTheSame") if tests_nothing else ("Succeeded", "TrialsFinished")
    assert (state.phase, state.finished.why.reason) == ending and state.outcomes["completed"] >= 1
    if value(0, 1) != value(1, 1):
        assert state.outcomes["completed"] <= max(2, len(state.trials) * 0.7)
    if value is climbing:
        assert state.leader.params["x"] == max(trial.params["x"] for trial in state.trials) and state.leader.step == 27


@pytest.mark.parametrize("seed", range(4))
def test_without_a_deadline_the_leader_is_not_paused_for_missing_its_own_forecast(seed):
    search = {"algorithm": "random", "seed": seed}
    result = run(curves(lambda x, step: 1 - math.exp(-x * step)), search=search, budget={"trials": 9})
    paused = [each.why.reason for each in of_kind(result, records.TrialPaused) if each.trial == result.state.leader.id]
    assert "CannotCatchUp" not in paused


@pytest.mark.parametrize("value", [lambda x, step: x * step, lambda x, step: x * step**2], ids=["straight", "bent"])
@pytest.mark.parametrize("deadline", [{}, {"duration": "3h"}], ids=["no deadline", "time to spare"])
@pytest.mark.parametrize("total", [1, 3])
def test_a_trial_that_is_ahead_at_every_step_is_finished_whatever_the_forecast(value, deadline, total):
    for seed, trials in itertools.product(range(4), (6, 12)):
        state = run(
            curves(lambda x, step: value(1 + x, step)),
            search={"algorithm": "random", "seed": seed},
            scheduler={"maxSteps": 27},
            budget={"trials": trials} | deadline,
            resources={"total": total, "perTrial": {"max": total}},
        ).state
        assert (state.leader.params["x"], state.leader.step) == (max(each.params["x"] for each in state.trials), 27)


def test_gpu_hours_alone_are_spent_and_finish_the_winner():
    state = run(curves(climbing), scheduler={"maxSteps": 27}, budget={"gpuHours": 2}, resources=ELASTIC).state
    assert 0.9 * 7200 < state.spent.total <= 7200 and state.leader.step >= 24


def test_a_target_alone_is_reached():
    objective = {"metric": "score", "direction": "maximize", "target": 3.2}
    result = run(curves(climbing), objective=objective, search={"seed": 1})
    assert result.state.finished.why.reason == "TargetReached" and len(result.state.trials) < 60


def test_one_gpu_with_a_deadline_stops_exploring_in_time():
    result = run(curves(climbing), scheduler={"maxSteps": 27}, budget={"duration": "40m"})
    assert len(result.state.trials) >= 4 and result.state.leader.step >= 20


@pytest.mark.filterwarnings("error")
def test_exploding_and_diverging_curves_never_win_or_break_a_plan():
    shapes = [lambda step: -1e308, lambda step: math.nan if step != 1 else 0.1, lambda step: -(10.0 ** (300 / step))]
    hostile = iter(shapes * 4)
    result = run(
        lambda params: Curve(next(hostile, None) or (lambda step: climbing(params["x"], step)), 50, 60), **SHORT
    )
    assert result.state.leader.id >= 12
    assert all(math.isfinite(plan.bar + sum(plan.forecast.gains)) for plan in of_kind(result, PlanMade))


def test_the_sampler_ignores_scores_that_are_too_early_to_judge():
    spec, points = spec_of(parameters={"x": UNIT}, search={"seed": 1}), [index / 29 for index in range(30)]
    early = [TrialHistory(index, {"x": x}, "paused", (1,), (-x,), -x) for index, x in enumerate(points[::2])]
    late = [TrialHistory(15 + index, {"x": x}, "paused", (9,), (x,), x) for index, x in enumerate(points[1::2])]
    request = SuggestionRequest(spec, 30, [replace(each, score=10 - each.params["x"]) for each in early] + late)
    assert suggest(request)["x"] < 0.5 < suggest(replace(request, judged_from=9))["x"]


@pytest.mark.slow
def test_ten_thousand_trials_take_few_plans():
    sections = {"scheduler": {"maxSteps": 27}, "budget": {"trials": 10_000}, "resources": {"total": 64}}
    result = run(curves(climbing), search={"seed": 1}, **sections)
    assert result.state.leader.params["x"] > 0.999 and len(of_kind(result, PlanMade)) < 200
