"""What a user can rely on, as lines of text, so that two versions can be compared as sets.

Each part is a function of the repository's root, a release's folder of samples and an empty folder to work in.
"""

import dataclasses
import importlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from unittest import mock

import yaml

from tests.released import samples
from tests.released.samples import hypersweep

SPELLINGS = ["args", "args_no_equals", "args_no_boolean_flags", "args_no_hyphens", "args_append_hydra"]
SPELLINGS += ["args_override_hydra", "args_json", "params.lr", "trial", "fold", "folds", "size", "ranks", "member"]
SPELLINGS += ["members"]
VARYING = ["args_json_file", "seed", "masterAddr", "masterPort", "outputDir"]
SHOWS_ITS_INPUTS = """
import json, os, sys
with open(os.environ["SHOWN"], "w") as file:
    json.dump([sys.argv[1:], list(os.environ)], file)
print("score=1")
"""


def python(root, release, work):
    import hypersweep as trial_side
    from hypersweep_operator import client

    yield from _module("hypersweep")
    yield from _module("hypersweep_operator.client")
    yield from _attributes("trial", trial_side.trial())
    sweep = client.open_sweep(samples.unpack(release / "median-finished.tar.xz", work) / "run")
    row = sweep.trials()[0]
    objects = {"row": row, "attempt": row.attempts[0], "event": sweep.explain(0)[0], "log": sweep.logs(0)[0]}
    for name, found in (objects | {"status": sweep.status(), "best": sweep.best()}).items():
        yield from _attributes(name, found)


def elastic(root, release, work):
    import torch

    import hypersweep as trial_side
    from hypersweep.torch import Elastic

    yield from _module("hypersweep.torch")
    model = torch.nn.Linear(1, 1)
    yield from _attributes("Elastic", Elastic(trial_side.trial(), model, torch.optim.SGD(model.parameters())))


def frameworks(root, release, work):
    yield from _module("hypersweep.lightning")
    yield from _module("hypersweep.transformers")


def commands(root, release, work):
    overview = _help()
    yield from (f"hypersweep {flag}" for flag in _flags(overview))
    for name in re.findall(r"^│ ([a-z]+)  ", overview, re.MULTILINE):
        text = _help(name)
        yield name
        yield from (f"{name} {flag}" for flag in _flags(text))
        for flag, choices in re.findall(r"^│[ *]+(--[a-z-]+) .*?[\[<]([\w|-]+\|[\w|-]+)[\]>]", text, re.MULTILINE):
            yield from (f"{name} {flag} {choice}" for choice in choices.split("|"))


def outputs(root, release, work):
    run = samples.unpack(release / "median-finished.tar.xz", work) / "run"
    shown = samples.results(run)
    shown["simulate"] = json.loads(
        hypersweep("simulate", work / "sweep.yaml", "--policies", "manifest", "--seeds", 2, "-o", "json")
    )
    for command, value in shown.items():
        yield from (f"{command} {key}" for key in _keys(value, users_own=("params", "metrics")))
    hypersweep("export", run, "--out", work / "out")
    yield from (f"export {name}" for name in samples.files(work / "out"))
    for name in ("trials.csv", "curves.csv"):
        yield from (f"{name} {column}" for column in (work / "out" / name).read_text().split("\n")[0].split(","))
    manifest = json.loads((work / "out/checkpoint/hypersweep-checkpoint.json").read_text())
    yield from (f"hypersweep-checkpoint.json {key}" for key in manifest)


def manifest(root, release, work):
    for path in sorted((root / "crds").glob("*.yaml")):
        definition = yaml.safe_load(path.read_text())["spec"]
        for version in definition["versions"]:
            kind = f"{definition['group']}/{version['name']} {definition['names']['kind']}"
            yield from (f"{kind} {field}" for field in _fields(version["schema"]["openAPIV3Schema"]))


def scripts(root, release, work):
    """What the macros become and which variables are set, in a real trial."""
    macros = [word for name in SPELLINGS + VARYING for word in (f"@{name}", f"${{{name}}}")]
    container = {"name": "trainer", "image": "unused", "command": [sys.executable, "show.py", *macros]}
    for launch in ("once", "perRank"):
        container["env"] = [{"name": "SHOWN", "value": str(work / "shown.json")}]
        spec = {
            "objective": {"metric": "score", "direction": "maximize"},
            "parameters": {"lr": {"value": 0.01}, "model.depth": {"value": 4}, "amp": {"value": True}},
            "budget": {"trials": 1},
            "launch": launch,
            "template": {"spec": {"containers": [container]}},
        }
        head = {"apiVersion": "hypersweep.dev/v1alpha1", "kind": "HyperSweep", "metadata": {"name": "shown"}}
        (work / "sweep.yaml").write_text(json.dumps(head | {"spec": spec}))
        (work / "show.py").write_text(SHOWS_ITS_INPUTS)
        command = [*samples.HYPERSWEEP, "run", "sweep.yaml", "--dir", launch]
        done = subprocess.run(command, cwd=work, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        words, variables = json.loads((work / "shown.json").read_text())
        yield from (f"variable {launch} {name}" for name in variables)
    for name, value in re.findall(r"@(\S+) ([^@]+)", " ".join(words)):
        if "${" not in value:
            yield f"macro {name}" if name in VARYING else f"macro {name} gives {value.strip()}"


def chart(root, release, work):
    values = yaml.safe_load((root / "charts/hypersweep/values.yaml").read_text())
    yield from _keys(values, users_own=("labels", "resources", "podSecurityContext"))


def metrics(root, release, work):
    from hypersweep_operator.runtime.metrics import Metrics

    for family in Metrics().registry.collect():
        if family.name.startswith("hypersweep_"):
            yield f"{family.name} is a {family.type}"
            yield from (f"{family.name} has the label {label}" for label in getattr(family, "_labelnames", ()))
    for group in yaml.safe_load((root / "charts/hypersweep/monitoring/alerts.yaml").read_text())["groups"]:
        yield from (f"alert {rule['alert']}" for rule in group["rules"])


PARTS = {
    part.__name__: part for part in (python, elastic, frameworks, commands, outputs, manifest, scripts, chart, metrics)
}


def documented(root, release, work):
    """Every part's lines. A trial inherits the whole shell, so only the variables that the docs name are kept."""
    names = ("scripts", "arguments", "processes", "manifest", "trial-api", "pytorch", "frameworks")
    pages = (page for name in names for page in (root / "docs").rglob(f"{name}.md"))
    named = set(re.findall(r"`([A-Z_]+)`", "".join(page.read_text() for page in pages)))
    named -= {"PYTHONHASHSEED", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}
    for name, part in PARTS.items():
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        for line in sorted(set(part(root, release, work))):
            if not line.startswith("variable ") or line.split()[-1] in named or "HYPERSWEEP_PARAM_" in line:
                yield f"{name}: {line}"


def _module(name):
    module = importlib.import_module(name)
    for public in module.__all__:
        found = getattr(module, public)
        yield f"{name}.{public}"
        # A callback's methods are the framework's hooks.
        if inspect.isfunction(found) or public == "SweepCallback":
            yield from _signature(f"{name}.{public}", found)
        elif not issubclass(found, Exception):
            if public == "Elastic":  # Users make no other class's objects themselves.
                yield from _signature(f"{name}.{public}", found)
            for method, function in inspect.getmembers(found, inspect.isfunction):
                if not method.startswith("_"):
                    yield from _signature(f"{name}.{public}.{method}", function)


def _signature(name, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    gathering = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    required = [each.name for each in parameters if each.default is each.empty and each.kind not in gathering]
    yield f"{name} requires ({', '.join(required)})"
    for place, each in enumerate(parameters):
        yield f"{name} takes {each.replace(annotation=each.empty)}"
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{name} takes {each.name} in place {place}"


def _attributes(name, found):
    if hasattr(found, "model_dump"):
        names = found.model_dump(by_alias=False)
    elif dataclasses.is_dataclass(found):
        names = [field.name for field in dataclasses.fields(found)]
    else:
        names = [each for each in dir(found) if not each.startswith("_")]
    return (f"{name} has {each}" for each in names)


def _help(*command):
    with mock.patch.dict(os.environ, COLUMNS="200"):
        return re.sub(r"\x1b\[[0-9;]*m", "", hypersweep(*command, "--help"))


def _flags(text):
    """Only those at the start of a row, since a description may mention any."""
    rows = re.findall(r"^│[ *]{1,4}((?:--?[a-z][a-z-]*,? +)+)", text, re.MULTILINE)
    return [flag for row in rows for flag in row.replace(",", " ").split()]


def _keys(value, users_own):
    if isinstance(value, list):
        for each in value:
            yield from _keys(each, users_own)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield key
            if key not in users_own:
                yield from (f"{key}.{inner}" for inner in _keys(each, users_own))


def _fields(schema, path=""):
    yield from (f"{path} may be {value}" for value in schema.get("enum", ()))
    for name, inner in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _fields(inner, f"{path}.{name}")
    for key, mark in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(schema.get(key), dict):
            yield from _fields(schema[key], path + mark)
