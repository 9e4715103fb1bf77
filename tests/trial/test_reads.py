"""Which of the sweep's parameters a script has read."""

import argparse
import copy
import json
import pickle

import pytest
import yaml

import hypersweep
from tests.trial.scripted import Script

CHOSEN = {"rate": 0.5, "model.depth": 3, "model.width": 8, "optimizer": {"name": "adam"}}
NESTED = {"rate": 0.5, "model": {"depth": 3, "width": 8}, "optimizer": {"name": "adam"}}
MODEL = {"model.depth", "model.width"}


def names_read(attempt):
    return {name for names in attempt.close().of("read", "names") for name in names}


@pytest.mark.parametrize(
    ("use", "names"),
    [
        (lambda params: params["rate"], {"rate"}),
        (lambda params: params.get("rate"), {"rate"}),
        (lambda params: params.pop("rate"), {"rate"}),
        (lambda params: (params.get("absent"), repr(params), len(params)), set()),
        (lambda params: params["model.depth"], {"model.depth"}),
        (lambda params: params["model"]["depth"], {"model.depth"}),
        (lambda params: params["optimizer.name"], {"optimizer"}),
        (lambda params: argparse.Namespace(**params["model"]), MODEL),
        (lambda params: yaml.safe_dump(params["model"]), MODEL),
        (lambda params: dict.items(params["model"]), MODEL),  # As compiled code does.
        (dict.items, set(CHOSEN)),
    ],
)
def test_each_way_of_reading_is_seen(join, use, names):
    attempt, trial = join(params=CHOSEN), hypersweep.trial()
    use(trial.params)
    trial.report({"score": 1})
    assert names_read(attempt) == names


@pytest.mark.parametrize(
    "whole",
    [
        dict,
        copy.deepcopy,
        lambda params: params.copy(),
        lambda params: params | {},
        lambda params: {**params},
        lambda params: type(params)(params.items()),
        lambda params: json.loads(json.dumps(params)),
        lambda params: pickle.loads(pickle.dumps(params)),
        lambda params: yaml.safe_load(yaml.safe_dump(params)),
    ],
)
def test_a_copy_reads_all_and_holds_plain_dictionaries(join, whole):
    attempt, params = join(params=CHOSEN), hypersweep.trial().params
    assert params["model"]["depth"] == 3
    copied = whole(params)
    assert (copied, type(copied["model"]), names_read(attempt)) == (NESTED, dict, set(CHOSEN))


def test_parameter_read_after_the_loop_is_told_of(join):
    attempt, trial = join(params={"rate": 1, "threshold": 2}), hypersweep.trial()
    for _ in trial.steps(1):
        trial.report({"score": trial.params["rate"]})
    assert trial.params["threshold"] == 2
    assert attempt.close().of("read", "names") == [["rate"], ["threshold"]]


@pytest.mark.parametrize(
    ("swept", "text", "halts"),
    [
        ("batch_szie", "", True),
        ("batchSize", "", True),
        ("model.dropuot", "", True),
        ("batch_szie", "if False: trial.params['batch_szie']", False),
        ("batch_size_eval", "", False),
        ("width2", "", False),
        ("momentum", "", False),
    ],
)
def test_only_a_name_that_is_surely_misspelt_halts_at_once(join, tmp_path, monkeypatch, swept, text, halts):
    # The script's own modules are searched for the name, and this one has it.
    monkeypatch.setattr("hypersweep._trial.misspelling.is_library", lambda path: "tests" in path or "packages" in path)
    preamble = """
import hypersweep
trial = hypersweep.trial({"batch_size": 32, "width1": 1, "model": {"dropout": 0.1}})
params = trial.params
trial.report({"score": params["batch_size"] + params["width1"] + params["model"]["dropout"]})
"""
    Script(tmp_path, text, preamble).run(attempt := join(params={swept: 64}))
    assert attempt.of("halt", "reason") == ["ParameterMisspelt"] * halts
    assert all(f"Rename spec.parameters.{swept} to " in each for each in attempt.of("halt", "message"))


def test_near_name_that_carries_the_sweeps_value_is_honest(join, tmp_path):
    text = 'import hypersweep\nt = hypersweep.trial({"batch_size": 64})\nt.report({"score": t.params["batch_size"]})'
    assert join(params={"batch-size": 64}).run(Script(tmp_path, text, "").path).of("halt") == []
