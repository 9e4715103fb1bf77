import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pytest
from scipy import stats

from hypersweep_operator.api.grid import Grid
from hypersweep_operator.core.policies.search import trial_limit
from hypersweep_operator.core.policies.search.space import configuration, space_of
from tests.core.policies.search.sweeps import EVERY_KIND, UNIT, ask, spec_of, sweep

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NORMAL = {"type": "float", "distribution": "normal", "mean": 1, "stddev": 2}
QUANTILES = (np.arange(600) + 0.5) / 600


def values_of(parameter, units=QUANTILES):
    space = space_of(spec_of({"p": parameter}))
    return [space.decode(np.array([unit]))["p"] for unit in units]


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        ({"type": "float", "min": -1, "max": 1}, stats.uniform(-1, 2)),
        ({"type": "float", "min": 1e-4, "max": 10, "log": True}, stats.loguniform(1e-4, 10)),
        (NORMAL, stats.norm(1, 2)),
        ({**NORMAL, "log": True}, stats.lognorm(2, scale=math.e)),
        ({**NORMAL, "min": 0, "max": 2}, stats.truncnorm(-0.5, 0.5, 1, 2)),
        ({**NORMAL, "min": 101}, stats.truncnorm(50, math.inf, 1, 2)),
        ({**NORMAL, "max": -99}, stats.truncnorm(-math.inf, -50, 1, 2)),
        ({"type": "float", "min": 2, "max": 5, "distribution": "beta", "alpha": 2, "beta": 5}, stats.beta(2, 5, 2, 3)),
    ],
)
def test_a_coordinate_is_a_quantile_of_the_distribution(parameter, expected):
    values = values_of(parameter, QUANTILES[::20])
    assert values == pytest.approx(expected.ppf(QUANTILES[::20]), rel=1e-6, abs=1e-9)
    encoded = space_of(spec_of({"p": parameter})).encode([{"p": value} for value in values])
    assert encoded[:, 0] == pytest.approx(QUANTILES[::20], abs=1e-6)


@pytest.mark.parametrize(
    ("parameter", "counts"),
    [
        ({"type": "int", "min": -1, "max": 1}, {-1: 200, 0: 200, 1: 200}),
        ({"type": "int", "min": 1, "max": 9, "step": 3}, {1: 200, 4: 200, 7: 200}),
        ({"type": "float", "min": 0.1, "max": 0.3, "step": 0.1}, {0.1: 200, 0.2: 200, 0.3: 200}),
        ({"values": ["a", "b", "c", "a"], "weights": [1, 0, 3, 2]}, {"a": 300, "c": 300}),
    ],
)
def test_each_level_gets_its_share_and_comes_out_clean(parameter, counts):
    assert Counter(values_of(parameter)) == counts


@pytest.mark.parametrize(
    ("parameter", "low", "high"),
    [
        ({"type": "float", "min": -1e308, "max": 1e308}, -1e308, 1e308),
        ({"type": "float", "min": 1e-300, "max": 1e300, "log": True}, 1e-300, 1e300),
        ({"type": "float", "min": 1e-4, "max": 1, "log": True, "step": 0.25}, 1e-4, 0.7501),
        ({"type": "int", "min": 1, "max": 2**53}, 1, 2**53),
        ({**NORMAL, "stddev": 1000, "log": True}, 1e-308, 1.8e308),
        ({**NORMAL, "type": "int", "log": True}, 1, 1e7),
        ({**NORMAL, "step": 0.5, "max": 1.2}, -20, 1),
        ({**NORMAL, "step": 0.5, "min": 0.2}, 0.2, 20),
    ],
)
def test_the_corners_of_the_cube_stay_inside_the_range(parameter, low, high):
    values = values_of(parameter, [0, 0.25, 0.75, 1])
    assert values == sorted(values) and low <= values[0] < values[-1] <= high and math.isfinite(values[-1])


def test_steps_without_a_minimum_are_multiples():
    assert all(value == round(value, 1) for value in values_of({**NORMAL, "step": 0.1}))


def test_type_decides_between_one_and_one_point_zero():
    assert list(map(repr, values_of({"values": [1, 2.0], "type": "float"}, [0, 1]))) == ["1.0", "2.0"]
    assert list(map(repr, values_of({"values": [True, 1.0]}, [0, 1]))) == ["True", "1.0"]


def test_snapping_agrees_with_decoding_and_encoding():
    extra = {"big": {**UNIT, "when": {"dropout": [0.3, 0.4], "batch": [256]}}, "off": {**UNIT, "when": {"batch": [1]}}}
    space = space_of(spec_of(EVERY_KIND | extra))
    points = np.random.default_rng(0).random((200, len(space)))
    trials = [space.decode(point) for point in points]
    np.testing.assert_allclose(space.snap(points), space.encode(trials), atol=1e-9)
    assert all(("big" in params) == (params["dropout"] in (0.3, 0.4)) and "off" not in params for params in trials)


def test_a_value_from_another_space_is_absent():
    space = space_of(spec_of({"a": UNIT, "b": {"values": [1, 2]}}))
    assert np.isnan(space.encode([{"a": 1.5, "b": True}, {"a": "0.5", "b": [1]}, {"a": True}, {}])).all()


def test_random_search_does_not_read_the_trials_of_a_large_space():
    class Unreadable(Sequence):
        def __len__(self):
            return 50_000

        def __getitem__(self, index):
            raise AssertionError("read")

    assert "lr" in ask(spec_of(EVERY_KIND), Unreadable())


def test_the_finite_branch_of_an_endless_space_is_tried_once():
    spec = spec_of({"kind": {"values": ["plain", "tuned"]}, "x": {**UNIT, "when": {"kind": ["tuned"]}}})
    assert [each.params for each in sweep(spec, 30)].count({"kind": "plain"}) == 1


GRID = {
    "z": {"values": ["b", "a", [1, 2]]},
    "rate": {"type": "float", "min": 0.1, "max": 0.3, "step": 0.1},
    "a": {"values": [True, 1], "when": {"z": ["a"]}},
    "fixed": {"value": 3},
}


@pytest.mark.parametrize(
    ("entries", "extra"),
    [
        ([], 0),
        ([{"z": [1, 2], "rate": 0.3}, {"z": "b", "rate": 0.1}, {"z": "b", "rate": 0.2}], 0),
        ([{"a": 1}, {"a": 1}, {"a": 1, "rate": 0.2}, {}], 0),
        ([{"z": "b", "rate": 0.15}, {"z": "a", "rate": 0.2, "a": True}], 1),
    ],
)
def test_a_grid_covers_every_point_once_with_start_from_among_them(entries, extra):
    spec = spec_of(GRID, "grid", startFrom=entries)
    assert trial_limit(spec) == 12 + extra
    tried = Counter(configuration(each.params) for each in sweep(spec, 12 + extra))
    assert set(tried.values()) == {1}
    assert {configuration(Grid(spec.parameters).point(index)) for index in range(12)} <= set(tried)
