import json

import pytest

import hypersweep
from hypersweep._trial.params import nested


def test_dotted_names_read_both_ways_over_nested_defaults(join):
    join(params={"model.depth": 3, "lr": 0.5})
    defaults = {"model": {"depth": 1, "width": 8}, "lr": 0.1, "data.path": "/data"}
    params = hypersweep.trial(defaults).params
    assert params["model.depth"] == params["model"]["depth"] == params.get("model.depth") == 3
    assert json.loads(json.dumps(params)) == {"model": {"depth": 3, "width": 8}, "lr": 0.5, "data": {"path": "/data"}}
    assert "model.width" in params
    assert "model.height" not in params
    assert defaults["model"]["depth"] == 1


def test_chosen_mapping_replaces_the_default_one(join):
    join(params={"optimizer": {"name": "adam"}})
    assert hypersweep.trial({"optimizer": {"name": "sgd", "momentum": 0.9}}).params["optimizer"] == {"name": "adam"}


@pytest.mark.parametrize("order", [1, -1])
def test_name_under_a_plain_value_stays_whole(order):
    params = dict([("model", "resnet"), ("model.depth", 3)][::order])
    assert nested(params) == params
    assert hypersweep.trial(params).params["model.depth"] == 3


def test_missing_parameter_names_those_there_are():
    with pytest.raises(KeyError, match=r"rate is not among the parameters \(lr\)"):
        hypersweep.trial({"lr": 1}).params["rate"]
