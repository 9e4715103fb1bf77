import itertools
import json
from random import Random

import pytest

from hypersweep_operator.api.base import FieldError
from hypersweep_operator.api.conditions import is_active, parents_first
from hypersweep_operator.api.grid import Grid, grid_size
from hypersweep_operator.api.parameters import Parameter


def space(**parameters):
    return {name: Parameter(**fields) for name, fields in parameters.items()}


def points(parameters):
    grid = Grid(parameters)
    return [grid.point(index) for index in range(grid.size)]


@pytest.mark.parametrize(
    ("fields", "values"),
    [
        ({"type": "float", "min": 0.1, "max": 0.3, "step": 0.1}, [0.1, 0.2, 0.3]),
        ({"type": "int", "min": 1, "max": 8, "step": 3}, [1, 4, 7]),
        ({"type": "int", "min": -1, "max": 1}, [-1, 0, 1]),
        ({"type": "float", "min": 2, "max": 2}, [2.0]),
        ({"values": [1, 1, True, [1], [1]]}, [1, True, [1]]),
        ({"values": ["a", "b"], "weights": [0, 1]}, ["b"]),
        ({"value": False}, [False]),
    ],
)
def test_axis_has_each_value_once_with_its_type(fields, values):
    assert json.dumps([point["x"] for point in points(space(x=fields))]) == json.dumps(values)


@pytest.mark.parametrize("seed", range(60))
def test_conditional_grid_is_the_pruned_product_without_duplicates_in_any_key_order(seed):
    random = Random(seed)
    names = random.sample("abcdef", 5)
    parameters = {}
    for place, name in enumerate(names):
        parents = random.sample(names[:place], random.randint(0, min(2, place)))
        when = {parent: random.sample(range(3), random.randint(1, 2)) for parent in parents}
        shape = random.choice([{"values": [2, 0, 1]}, {"type": "int", "min": 0, "max": 2}])
        parameters[name] = Parameter(**shape, when=when)
    expected = set()
    for values in itertools.product(range(3), repeat=len(names)):
        point = {}
        for name, value in zip(names, values, strict=True):
            if is_active(parameters[name], point):
                point[name] = value
        expected.add(tuple(sorted(point.items())))
    assert sorted(tuple(sorted(point.items())) for point in points(parameters)) == sorted(expected)
    assert points(dict(reversed(parameters.items()))) == points(parameters)


def test_parents_come_first():
    assert parents_first(space(a={"value": 1, "when": {"c": [1]}}, b={"value": 1}, c={"value": 1})) == ["c", "a", "b"]


def test_grid_at_the_limit_is_indexed_and_one_above_is_refused():
    largest = space(a={"type": "int", "min": 1, "max": 100_000})
    assert (grid_size(largest), Grid(largest).point(99_999)) == (100_000, {"a": 100_000})
    with pytest.raises(IndexError):
        Grid(largest).point(100_000)
    for high in (100_001, 2**53):
        with pytest.raises(FieldError, match="more than 100,000"):
            grid_size(space(a={"type": "int", "min": 1, "max": high}))


def test_many_switches_are_counted_unless_their_conditions_are_tangled():
    switches = {f"a{n:02}": {"values": [0, 1]} for n in range(16)}
    children = {f"z{n}": {"value": 1, "when": {f"a{n % 16:02}": [1]}} for n in range(112)}
    assert grid_size(space(**switches, **children)) == 2**16
    for child in children.values():
        child["when"]["a15"] = [1]
    with pytest.raises(FieldError, match="too tangled"):
        grid_size(space(**switches, **children))
