"""Small sweeps with no scheduler, for driving a sampler."""

from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.core.policies.search import SuggestionRequest, TrialHistory, suggest

UNIT = {"type": "float", "min": 0, "max": 1}
EVERY_KIND = {
    "lr": {"type": "float", "min": 1e-5, "max": 1, "log": True},
    "shift": {"type": "float", "min": -1, "max": 1},
    "dropout": {"type": "float", "min": 0.1, "max": 0.7, "step": 0.1},
    "model.width": {"type": "int", "min": 8, "max": 1024, "log": True},
    "noise": {"type": "float", "distribution": "normal", "mean": 0, "stddev": 2, "min": -1},
    "decay": {**UNIT, "distribution": "beta", "alpha": 2, "beta": 5},
    "optimizer": {"values": ["sgd", "adam", "never"], "weights": [3, 1, 0]},
    "nesterov": {"values": [True, 1], "when": {"optimizer": ["sgd"]}},
    "momentum": {"type": "float", "min": 0.5, "max": 0.99, "when": {"nesterov": [True]}},
    "layers": {"values": [[64], [64, 32], {"depth": 2}, None]},
    "batch": {"value": 256},
}


def spec_of(parameters, algorithm="random", seed=1, trials=60, **search):
    return SweepSpec.model_validate(
        {
            "objective": {"metric": "score", "direction": "maximize"},
            "parameters": parameters,
            "search": {"algorithm": algorithm, "seed": seed, **search},
            "budget": {"trials": trials},
            "template": {"spec": {"containers": [{"name": "trainer", "command": ["true"]}]}},
        }
    )


def trial(number, params, *scores, outcome="completed"):
    steps = tuple(range(1, len(scores) + 1))
    return TrialHistory(number, params, outcome, steps, scores, scores[-1] if scores else None)


def ask(spec, past_trials=(), number=None, **more):
    return suggest(SuggestionRequest(spec, len(past_trials) if number is None else number, past_trials, **more))


def sweep(spec, count, score=lambda params: 0.0, **more):
    past_trials = []
    for number in range(count):
        params = ask(spec, past_trials, **more)
        past_trials.append(trial(number, params, score(params)))
    return past_trials
