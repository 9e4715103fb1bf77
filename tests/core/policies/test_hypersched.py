"""HyperSched against its published rules."""

import math
from collections import Counter, defaultdict
from random import Random

import numpy as np
import pytest

from hypersweep_operator.core.model import records
from hypersweep_operator.core.model.timings import Timings
from hypersweep_operator.core.policies.allocators import shares
from hypersweep_operator.core.policies.allocators.hypersched import REQUIRED_GAIN, resize_gain
from hypersweep_operator.core.policies.schedulers.hypersched import Ablation
from tests.core.agents import Script
from tests.core.pods import Cluster
from tests.core.world import START, World, spec_of


def curve(*points):
    return [{"size": size, "speedup": speedup} for size, speedup in points]


LINEAR = curve((1, 1), (32, 32))
FLAT = curve((1, 1), (32, 1))
BABI = curve((1, 1), (2, 1.62), (4, 2.027), (8, 2.75), (16, 2.48), (32, 2.48))


def hypersched(script=None, *, trials=None, seconds=1000, max_steps=1000, ablation=None, cluster=None, **resources):
    return World(
        script,
        cluster,
        ablation=ablation,
        scheduler={"algorithm": "hypersched", "maxSteps": max_steps, "reductionFactor": 4},
        budget={"trials": trials, "duration": f"{seconds}s"},
        resources={"total": 4, "policy": "auto", "perTrial": {"max": 32}, "scaling": LINEAR} | resources,
    )


def noisy(trial, step):
    return Random(trial).random() + 0.3 * Random(f"{trial}/{step}").random()


def tied(trial, step):
    """No trial is below a cut-off, and the later ones lead between rungs."""
    return 0.5 if step in (1, 4, 16, 64, 256) else 0.5 + trial / 100


def sizes_of(world, trial):
    return [row.size for row in world.rows(trial)]


def test_rungs_are_powers_of_the_factor_below_the_last_step():
    assert hypersched(max_steps=100).state.bracket_layouts[0].steps == (1, 4, 16, 64, 100)


def test_a_trial_is_evicted_in_hindsight_whatever_its_new_score():
    values = {(0, 1): 0.5, (1, 1): 0.6, (0, 2): 0.99}
    script = Script(value=lambda trial, step: values.get((trial, step), 0.7), seconds=lambda trial, size: 10 + trial)
    world = hypersched(script, trials=2, total=2, policy="none").run()
    assert [record.trial for record in world.records(records.TrialPromoted)[:2]] == [0, 1]
    (paused,) = world.records(records.TrialPaused)
    assert (paused.trial, paused.rung, paused.why.reason) == (0, 0, "Evicted")
    assert "0.575" in paused.why.detail
    assert world.state.trials[0].steps == [1, 2]


def test_every_verdict_is_that_of_the_published_rule():
    script = Script(value=noisy, seconds=lambda trial, size: 5 + trial % 3)
    world = hypersched(script, seconds=600, max_steps=100, policy="none", ablation=Ablation(entrance_rule=False)).run()
    stored, expected, paused = defaultdict(dict), [], set()

    def cutoff(rung):
        return np.percentile(list(stored[rung].values()), 75) if len(stored[rung]) > 1 else -math.inf

    for record in world.journal:
        if isinstance(record, records.TrialPromoted) and record.size:
            rung = next(rung for trial, rung in reversed(expected) if trial == record.trial)
            assert stored[rung][record.trial] >= cutoff(rung) - 1e-12
            paused.remove((record.trial, rung))
        elif isinstance(record, records.TrialCreated):
            assert all(stored[rung][trial] < cutoff(rung) for trial, rung in paused)
        elif isinstance(record, records.StepReported) and record.step < 100:
            for rung in reversed([rung for rung in range(4) if 4**rung <= record.step]):
                if cutoff(rung) > stored[rung].setdefault(record.trial, record.value) + 1e-12:
                    expected.append((record.trial, rung))
                    paused.add((record.trial, rung))
                    break
    assert [(record.trial, record.rung) for record in world.records(records.TrialPaused)] == expected
    assert {"Evicted", "MissedCutoff"} == {record.why.reason for record in world.records(records.TrialPaused)}
    assert any(record.size for record in world.records(records.TrialPromoted))


def leader_first(trial, step):
    return 1.0 if trial < 2 else 0.5 / trial


@pytest.mark.parametrize(
    ("max_steps", "ablation", "closes"),
    [
        (10_000, None, 40),
        (100, None, 100),
        (10_000, Ablation(exploration_share=0.3), 60),
    ],
    ids=["a fifth of the deadline", "a full run before it", "fixed exploration"],
)
def test_the_entrance_closes_for_good_when_a_newcomer_could_not_matter(max_steps, ablation, closes):
    script = Script(value=leader_first, seconds=lambda trial, size: 1, startup=0.1)
    quick = Cluster(boot=0.1, shutdown=0.1)
    world = hypersched(
        script, max_steps=max_steps, seconds=200, total=3, policy="none", ablation=ablation, cluster=quick
    )
    world.run(lambda: world.state.closed)
    # The rule is asked whenever a GPU falls free.
    assert (
        closes - 15 < world.records(records.TrialCreated)[-1].at - START < closes + 1 < world.elapsed + 2 < closes + 20
    )
    assert world.state.outcomes["paused"] == 0 < world.state.outcomes["stopped"]
    started = len(world.state.trials)
    assert len(world.run().state.trials) == started


def test_start_up_time_keeps_the_entrance_open_longer_unless_it_is_ignored():
    def closes(ablation):
        script = Script(value=leader_first, seconds=lambda trial, size: 2, startup=48)
        world = hypersched(script, max_steps=10_000, total=8, policy="none", ablation=ablation)
        return world.run(lambda: world.state.closed).elapsed

    # Time left = 4 (trained - overhead), and the leader has trained for all but 50 s. It is asked about once a minute.
    assert 280 <= closes(None) <= 335
    assert 240 <= closes(Ablation(ignore_overhead=True)) < 280


def test_without_the_entrance_rule_trials_start_until_the_deadline():
    world = hypersched(Script(value=leader_first), ablation=Ablation(entrance_rule=False)).run()
    assert not world.records(records.AdmissionsClosed)
    assert world.records(records.TrialCreated)[-1].at > START + 950


def test_with_pausing_off_evicted_trials_stop():
    world = hypersched(Script(value=noisy), ablation=Ablation(pausing=False)).run()
    assert not world.records(records.TrialPaused)
    assert "Evicted" in {record.why.reason for record in world.records(records.TrialStopped)}


def test_with_every_switch_off_it_is_plain_asha():
    ablated = hypersched(Script(value=noisy), policy="none", ablation=Ablation(speculation=False, entrance_rule=False))
    plain = World(
        Script(value=noisy),
        scheduler={"maxSteps": 1000, "reductionFactor": 4},
        budget={"trials": None, "duration": "1000s"},
        resources={"total": 4},
    )
    assert ablated.run().journal[1:] == plain.run().journal[1:]


@pytest.mark.parametrize(
    ("deal", "scores", "spare", "expected"),
    [
        (shares.uniform, [3, 2, 1], 5, [2, 2, 1]),
        (shares.top_job, [3, 2, 1], 5, [5, 0, 0]),
        (shares.softmax, [2, 1, 0], 10, [8, 2, 0]),
        (shares.softmax, [0.9, 0.8, 0.7], 5, [3, 1, 1]),
        (shares.softmax, [1000, 0, -math.inf], 5, [5, 0, 0]),
        (shares.softmax, [math.inf, math.inf, 1], 5, [3, 2, 0]),
    ],
)
def test_spare_gpus_are_dealt_as_published(deal, scores, spare, expected):
    assert deal(scores, spare, Random(0)) == expected


def test_the_random_deal_is_uniform_and_deals_every_gpu():
    dealt = shares.at_random([3, 2, 1], 3000, Random(0))
    assert sum(dealt) == 3000
    assert all(900 < each < 1100 for each in dealt)


@pytest.mark.parametrize(
    ("policy", "expected"),
    [("auto", [2, 3, 3]), ("uniform", [2, 3, 3]), ("top-job", [1, 1, 6]), ("softmax", [2, 2, 4]), ("none", [1, 1, 1])],
)
def test_eight_gpus_go_to_three_trials_by_their_latest_scores(policy, expected):
    world = hypersched(Script(value=tied), trials=3, total=8, policy=policy).run(seconds=85)
    assert [trial.size for trial in world.state.trials] == expected


def test_the_random_policy_draws_again_at_each_report():
    world = hypersched(Script(value=tied), trials=3, total=8, policy="random", seconds=500).run()
    assert len(Counter(record.size for record in world.records(records.ResizeDecided))) >= 3


def test_a_trial_that_has_not_reported_ranks_first():
    script = Script(value=tied, seconds=lambda trial, size: 500 if trial else 10)
    world = hypersched(script, trials=2, total=8, policy="top-job").run(seconds=400)
    assert not world.records(records.ResizeDecided)


def test_a_trial_is_resized_at_its_sixth_report_at_the_earliest_and_so_is_shrunk():
    def value(trial, step):
        return 0.5 if step in (1, 4, 16) else [0.6, 0.7 if step > 6 else 0.4][trial]

    world = hypersched(Script(value=value), trials=2, total=4, policy="top-job").run(seconds=130)
    # It grows a step after the decision, as it trains on while the room is secured.
    assert [(row.size, row.from_step) for row in world.rows(0)] == [(1, 0), (3, 7), (1, 13)]
    decided = world.records(records.ResizeDecided, trial=0)
    assert [world.records(records.StepReported, trial=0, at=each.at)[0].step for each in decided] == [6, 13]
    assert sizes_of(world, 1) == [1, 3]


def test_growth_waits_until_the_extra_gpus_are_free():
    world = hypersched(Script(value=noisy), policy="top-job", total=8).run()
    closed = world.records(records.AdmissionsClosed)[0].at
    assert world.records(records.ResizeDecided)[0].at >= closed
    assert max(attempt.size for attempt in world.state.attempts) > 4


@pytest.mark.parametrize(("trials", "expected"), [(2, [1, 8]), (3, [1]), (7, [1, 3])])
def test_growth_off_the_grid_is_skipped_and_not_rounded(trials, expected):
    world = hypersched(Script(value=tied), trials=trials, total=9, policy="top-job", allocationGrid=4)
    assert sizes_of(world.run(seconds=85), trials - 1) == expected


@pytest.mark.parametrize(("grid", "expected"), [(None, [1, 8, 6]), (4, [1, 8])])
def test_shrinking_off_the_grid_is_skipped_too(grid, expected):
    world = hypersched(Script(value=tied), trials=1, total=8, allocationGrid=grid).run(seconds=80)
    world.edit(resources={"total": 12}, budget={"trials": 2}).run(seconds=30)
    assert sizes_of(world, 0) == expected


def test_the_benefit_test_vector():
    assert resize_gain(1, 2, 66.8, 30) > REQUIRED_GAIN > resize_gain(1, 2, 66.6, 30)
    assert resize_gain(1, 2, -1, 30) < REQUIRED_GAIN


@pytest.mark.parametrize(
    ("left", "scaling", "ablation", "grows"),
    [
        (68, LINEAR, None, True),
        (65, LINEAR, None, False),
        (65, LINEAR, Ablation(ignore_overhead=True), True),
        (900, FLAT, None, False),
        (900, FLAT, Ablation(assume_linear=True), True),
    ],
)
def test_a_trial_grows_only_if_it_would_get_a_tenth_further(left, scaling, ablation, grows):
    # It is placed at once, starts in 30 s, and makes its sixth report 60 s later.
    world = hypersched(Script(startup=28), trials=1, total=2, seconds=90 + left, scaling=scaling, ablation=ablation)
    assert bool(world.run().records(records.ResizeDecided)) == grows


def test_a_given_curve_is_linear_between_its_points_and_flat_beyond():
    speedup = Timings.for_pool(spec_of(resources={"scaling": BABI}).resources).speedup
    assert [speedup(size) for size in (1, 3, 12, 64)] == pytest.approx([1, 1.8235, 2.615, 2.48])


@pytest.mark.parametrize(("power", "expected"), [(1, [1, 2, 4]), (0, [1, 2])])
def test_without_a_curve_scaling_is_measured(power, expected):
    script = Script(seconds=lambda trial, size: 10 / size**power)
    world = hypersched(script, trials=1, total=2, scaling=[]).run(seconds=200).edit(resources={"total": 4}).run()
    assert world.state.timings.speedup(2) == pytest.approx(2**power)
    assert sizes_of(world, 0) == expected


def test_the_result_is_the_best_value_in_any_report():
    world = hypersched(Script(value=lambda trial, step: -abs(step - 7)), trials=1, seconds=300).run()
    assert (world.state.leader.score, world.state.leader.score_step) == (0, 7)
    assert world.state.finished.why.reason == "DeadlineReached"


@pytest.mark.parametrize("seed", range(5))
def test_one_trial_always_trains_up_to_the_deadline(seed):
    script = Script(value=lambda trial, step: Random(f"{seed}/{trial}/{step}").random())
    world = hypersched(script, seconds=600, total=2 + seed % 3).run()
    assert world.state.finished.why.reason == "DeadlineReached"


def test_more_time_opens_the_entrance_again():
    world = hypersched(Script(value=noisy), seconds=300).run()
    started = len(world.state.trials)
    assert len(world.edit(budget={"duration": "3000s"}).run(lambda: world.state.closed).state.trials) > started
