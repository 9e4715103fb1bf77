"""What every sampler owes a sweep."""

import json
import math
import subprocess
import sys
from dataclasses import replace

import pytest

from hypersweep_operator.core.policies.search import trial_limit
from hypersweep_operator.core.policies.search.space import configuration
from tests.core.policies.search.sweeps import EVERY_KIND, UNIT, ask, spec_of, sweep, trial

MODELS = ["bohb", "tpe", "gp", "genetic", "auto"]
DRAWING = ["random", *MODELS]
FINITE = {
    "depth": {"type": "int", "min": 1, "max": 4},
    "kind": {"values": ["a", "b", "c"], "weights": [1000, 1000, 1]},
    "flag": {"values": [True, 1], "when": {"kind": ["a"]}},
}
PLANE = {"x": {"type": "float", "min": -1, "max": 1}, "lr": {"type": "float", "min": 1e-6, "max": 1, "log": True}}

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def bowl(params):
    return -((params["x"] + 0.5) ** 2) - (math.log10(params["lr"]) / 3 + 1.5) ** 2


def past(parameters, count, score):
    return sweep(spec_of(parameters, seed=99), count, score)


def suggestions(spec, past_trials, count=6, **more):
    return [ask(spec, past_trials, len(past_trials) + offset, **more) for offset in range(count)]


def mean_score(tried, score=bowl):
    return sum(map(score, tried)) / len(tried)


def assert_in_space(params):
    assert 1e-5 <= params["lr"] <= 1 and -1 <= params["shift"] <= 1 and 0 <= params["decay"] <= 1
    assert params["dropout"] in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
    assert type(params["model.width"]) is int and 8 <= params["model.width"] <= 1024
    assert type(params["noise"]) is float and params["noise"] >= -1
    assert params["optimizer"] in ("sgd", "adam") and params["batch"] == 256
    assert params["layers"] in EVERY_KIND["layers"]["values"]
    assert ("nesterov" in params) == (params["optimizer"] == "sgd")
    assert ("momentum" in params) == (params.get("nesterov") is True)
    assert json.loads(json.dumps(params, allow_nan=False)) == params


@pytest.mark.parametrize("algorithm", DRAWING)
@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda each: each, id="ordinary"),
        pytest.param(lambda each: trial(each.trial, each.params, outcome="failed"), id="all failed"),
        pytest.param(lambda each: trial(each.trial, each.params, outcome="running"), id="none reported"),
        pytest.param(lambda each: trial(each.trial, each.params, 0.5), id="constant"),
        pytest.param(lambda each: trial(each.trial, each.params, -math.inf), id="all diverged"),
        pytest.param(
            lambda each: trial(
                each.trial,
                each.params,
                *[-1e308, 1e308, -math.inf, 0.1, each.score][each.trial % 6 :],
                outcome=["paused", "completed", "stopped", "running", "failed"][each.trial % 5],
            ),
            id="huge and mixed",
        ),
    ],
)
def test_any_history_gives_new_parameters_inside_the_space(algorithm, spoil):
    past_trials = [spoil(each) for each in past(EVERY_KIND, 36, lambda params: params["shift"])]
    for params in suggestions(spec_of(EVERY_KIND, algorithm), past_trials, 3, rungs=(1, 3)):
        assert_in_space(params)
        assert params not in [each.params for each in past_trials]


@pytest.mark.parametrize("algorithm", DRAWING)
def test_seed_and_trial_decide_the_draw_and_key_order_does_not(algorithm):
    past_trials = past(EVERY_KIND, 30, lambda params: params["shift"])
    first = suggestions(spec_of(EVERY_KIND, algorithm), past_trials, 2)
    turned = [replace(each, params=dict(reversed(each.params.items()))) for each in past_trials]
    assert suggestions(spec_of(dict(reversed(EVERY_KIND.items())), algorithm), turned, 2) == first
    assert first[0] != first[1]
    assert ask(spec_of(EVERY_KIND, algorithm, seed=2), past_trials) != first[0]


@pytest.mark.parametrize("algorithm", [*DRAWING, "grid"])
def test_a_small_space_is_covered_before_anything_repeats(algorithm):
    past_trials = sweep(spec_of(FINITE, algorithm, population=4), 18, lambda params: params["depth"])
    assert len({configuration(each.params) for each in past_trials[:16]}) == 16


@pytest.mark.parametrize("algorithm", [*DRAWING, "grid"])
def test_start_from_comes_first_and_is_completed(algorithm):
    entries = [{"depth": 4, "kind": "c"}, {"flag": True}, {"depth": 4, "kind": "b", "flag": 1}]
    first, second, third = (each.params for each in sweep(spec_of(FINITE, algorithm, startFrom=entries), 3))
    assert first == {"depth": 4, "kind": "c"}
    assert second["flag"] is True and second["kind"] == "a" and 1 <= second["depth"] <= 4
    assert third == {"depth": 4, "kind": "b"}


@pytest.mark.parametrize("algorithm", [*DRAWING, "grid"])
def test_a_space_of_constants_gives_them_every_time(algorithm):
    spec = spec_of({"a": {"value": [1]}, "b": {"type": "float", "min": 2, "max": 2}}, algorithm)
    ask(spec)["a"].append("spoilt")
    assert [each.params for each in sweep(spec, 12)] == [{"a": [1], "b": 2.0}] * 12


@pytest.mark.parametrize("algorithm", DRAWING)
def test_a_small_space_limits_the_trials_of_every_sampler_but_random(algorithm):
    assert trial_limit(spec_of(FINITE, algorithm)) == (None if algorithm == "random" else 16)
    assert trial_limit(spec_of({**FINITE, "x": PLANE["x"]}, algorithm)) is None


@pytest.mark.parametrize("algorithm", DRAWING)
def test_trials_that_have_not_reported_use_up_a_small_space_too(algorithm):
    entries = [{"depth": 4, "kind": "c"}, {"flag": True}, {"depth": 4, "kind": "c"}]
    spec = spec_of(FINITE, algorithm, population=4, startFrom=entries)
    past_trials = sweep(spec, 11, lambda params: params["depth"])
    for number in range(11, trial_limit(spec) or 17):
        past_trials.append(trial(number, ask(spec, past_trials), outcome="running"))
    assert (len(past_trials), len({configuration(each.params) for each in past_trials})) == (17, 16)


def test_a_space_that_only_its_conditions_make_small_is_not_repeated():
    parameters = {"a": {"type": "int", "min": 1, "max": 101}, "b": {"type": "int", "min": 1, "max": 100}}
    parameters["b"]["when"] = {"a": [1]}
    spec = spec_of(parameters, "auto")
    assert len({configuration(each.params) for each in sweep(spec, trial_limit(spec))}) == 200


@pytest.mark.parametrize("algorithm", [each for each in DRAWING if each != "random"])
@pytest.mark.parametrize("best", [0, 0.3])
def test_a_model_that_has_found_the_best_point_does_not_stay_on_it(algorithm, best):
    spec = spec_of({"x": {"type": "float", "min": 0, "max": 1}}, algorithm)
    tried = [each.params["x"] for each in sweep(spec, 26, lambda params: -abs(params["x"] - best))]
    assert sum(any(abs(x - earlier) < 0.002 for earlier in tried[:place]) for place, x in enumerate(tried)) <= 2
    assert algorithm != "gp" or min(abs(x - best) for x in tried) < 0.005


@pytest.mark.parametrize("algorithm", MODELS)
def test_a_model_beats_random_on_branin(algorithm):
    def branin(params):
        a, b = 15 * params["a"] - 5, 15 * params["b"]
        return -((b - 0.1292 * a**2 + 1.5915 * a - 6) ** 2) - 9.6021 * math.cos(a) - 9.6021

    def regret(name):
        count, seeds = (30, 2) if algorithm == "gp" else (60, 3 if algorithm == "tpe" else 12)
        specs = [spec_of({"a": UNIT, "b": UNIT}, name, seed, count) for seed in range(seeds)]
        return -sum(max(each.score for each in sweep(spec, count, branin)) for spec in specs)

    assert regret(algorithm) < regret("random")


@pytest.mark.parametrize("algorithm", MODELS)
def test_a_model_learns_a_choice(algorithm):
    parameters = {"kind": {"values": list("abcdef")}, "x": UNIT}
    past_trials = past(parameters, 54, lambda params: (params["kind"] == "d") + params["x"] / 10)
    tried = suggestions(spec_of(parameters, algorithm), past_trials, 16)
    assert sum(params["kind"] == "d" for params in tried) >= 6


@pytest.mark.parametrize("algorithm", MODELS)
def test_a_model_learns_from_trials_that_were_all_cut_short(algorithm):
    past_trials = [replace(each, outcome=["paused", "stopped"][each.trial % 2]) for each in past(PLANE, 50, bowl)]
    tried = suggestions(spec_of(PLANE, algorithm), past_trials, 16, rungs=(1,))
    assert mean_score(tried) > 0.7 * mean_score([each.params for each in past_trials])


@pytest.mark.parametrize("algorithm", MODELS)
def test_a_model_keeps_away_from_where_trials_fail(algorithm):
    past_trials = [
        trial(each.trial, each.params, outcome="failed")
        if each.params["x"] > 0
        else trial(each.trial, each.params, 1, 1)
        for each in past(PLANE, 50, bowl)
    ]
    tried = suggestions(spec_of(PLANE, algorithm), past_trials, 20, rungs=(1, 2))
    assert sum(params["x"] > 0 for params in tried) <= 6


@pytest.mark.parametrize("algorithm", MODELS)
def test_a_warm_start_guides_the_first_trials_from_another_space_and_scale(algorithm):
    wider = {**PLANE, "x": {"type": "float", "min": -2, "max": 1}, "gone": UNIT}
    earlier = past(wider, 120, lambda params: 1000 + 50 * bowl(params))
    spec = spec_of({**PLANE, "new": {"values": ["p", "q"]}}, algorithm, trials=20)
    warm, cold = (sweep(spec, 10, bowl, earlier=source) for source in (earlier, ()))
    assert mean_score([each.params for each in warm]) > 0.7 * mean_score([each.params for each in cold])


@pytest.mark.parametrize("algorithm", MODELS)
def test_an_unrelated_earlier_sweep_changes_nothing(algorithm):
    earlier = past({"other": UNIT, "x": {"values": ["text"]}}, 20, lambda params: params["other"])
    assert ask(spec_of(PLANE, algorithm), earlier=earlier) == ask(spec_of(PLANE, algorithm))


def test_gp_looks_elsewhere_while_a_trial_runs():
    spec, past_trials = spec_of(PLANE, "gp"), past(PLANE, 12, bowl)
    first = ask(spec, past_trials)
    unaware = ask(spec, past_trials, 13)
    aware = ask(spec, [*past_trials, trial(12, first, outcome="running")])

    def distance(params):
        return math.hypot(params["x"] - first["x"], math.log10(params["lr"] / first["lr"]) / 3)

    assert distance(aware) > 3 * distance(unaware)


def test_tpe_prints_nothing(capfd, caplog):
    ask(spec_of(PLANE, "tpe"), past(PLANE, 12, bowl))
    assert capfd.readouterr() == ("", "") and not caplog.records


def test_the_light_samplers_load_no_heavy_library(pytestconfig):
    script = """
import sys
from tests.core.policies.search.sweeps import spec_of, sweep
for name in ("random", "grid", "genetic", "bohb", "auto"):
    sweep(spec_of({"a": {"type": "int", "min": 1, "max": 99}}, name), 20, lambda params: params["a"])
    print(name, *sorted({"scipy", "scipy.stats", "scipy.optimize", "sklearn", "optuna", "torch"} & set(sys.modules)))
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=pytestconfig.rootpath, text=True)
    assert loaded.splitlines() == ["random", "grid", "genetic", "bohb scipy", "auto scipy"]
