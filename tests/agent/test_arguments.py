"""The macros against the real parsers: each gets the value that was written, or the agent can say why not."""

import contextlib
import io
import json
import logging.config
import runpy
import sys

import pytest
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given, settings
from hypothesis import strategies as st

from hypersweep._trial.params import nested
from hypersweep.agent.arguments.misread import misread_value
from hypersweep.agent.arguments.rejected import rejected_value
from hypersweep.agent.launch.macros import Macros
from hypersweep.agent.launch.spelling import as_hydra, as_json

ARGPARSE = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--rate", type=float)
parser.add_argument("--depth", type=int)
parser.add_argument("--sizes", type=float, nargs="*")
parser.add_argument("--fast", action="store_true")
parser.add_argument("--name")
parser.add_argument("--top-k")
parser.add_argument("--mode", choices=["a", "b"])
parser.add_argument("--word", type=lambda text: text == "True", required=False)
parser.add_argument("--json", type=__import__("json").loads)
show(vars(parser.parse_args()))
"""
CLICK = """
import click
@click.command()
@click.option("--rate", type=float)
@click.option("--depth", type=int)
@click.option("--sizes", type=float, nargs=2)
@click.option("--fast", is_flag=True)
@click.option("--name")
@click.option("--top-k")
@click.option("--word", type=bool)
@click.option("-k", type=int)
def main(**options):
    show(options)
main()
"""
ABSL = """
import sys
from absl import app, flags
own = flags.FlagValues()
flags.DEFINE_float("rate", None, "", flag_values=own)
flags.DEFINE_integer("depth", None, "", flag_values=own)
flags.DEFINE_bool("fast", False, "", flag_values=own)
flags.DEFINE_string("name", None, "", flag_values=own)
flags.DEFINE_list("sizes", None, "", flag_values=own)
try:
    own(sys.argv)
except flags.Error as error:
    sys.exit(f"FATAL Flags parsing error: {error}")
show(own.flag_values_dict())
"""
HYDRA = """
import hydra, omegaconf
@hydra.main(config_path=CONFIGS, config_name="main", version_base=None)
def main(cfg):
    show(omegaconf.OmegaConf.to_container(cfg))
main()
"""
LIGHTNING = """
from typing import Optional
import lightning.pytorch as pl
from lightning.pytorch.cli import LightningCLI
class Model(pl.LightningModule):
    def __init__(self, rate: Optional[float] = 1.0, sizes: list[int] = [1], fast: bool = True, name: str = ""):
        super().__init__()
        show({"model.rate": rate, "model.sizes": sizes, "model.fast": fast, "model.name": name})
LightningCLI(Model, run=False, seed_everything_default=False, trainer_defaults={"logger": False})
"""
PARSERS = {"argparse": ARGPARSE, "click": CLICK, "absl": ABSL, "hydra": HYDRA, "lightning": LIGHTNING}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a script in this process. Gives the values that it got, or what the agent makes of its failure."""
    monkeypatch.chdir(tmp_path)
    # Hydra would set up this process's logging for every later test.
    monkeypatch.setattr(logging.config, "dictConfig", lambda config: None)
    (tmp_path / "optimizer").mkdir()
    (tmp_path / "main.yaml").write_text("defaults: [_self_, optimizer: sgd]\nname: x\nrate: 1\nplan: null")
    for name in ("sgd", "adam"):
        (tmp_path / f"optimizer/{name}.yaml").write_text(f"{{kind: {name}, lr: 1}}")

    def run(parser, words, params):
        (tmp_path / "train.py").write_text(PARSERS[parser])
        (tmp_path / "params.json").write_text(as_json(nested(params)))
        command, got, output = ["train.py", *words.split()], {}, io.StringIO()
        monkeypatch.setattr(sys, "argv", Macros(params, {"args_json_file": "params.json"}).command(command))
        with contextlib.redirect_stderr(output):
            try:
                runpy.run_path("train.py", {"show": got.update, "CONFIGS": str(tmp_path)}, "__main__")
            except SystemExit as ending:
                print(ending.code if isinstance(ending.code, str) else "", file=output)
        return got or rejected_value(command, params, output.getvalue().encode())

    return run


COMMON = {"rate": -2.5e-06, "depth": 0, "name": "--two words, é", "fast": True}


@pytest.mark.parametrize(
    ("parser", "words", "params"),
    [
        *((parser, "${flags}", COMMON) for parser in ("argparse", "click", "absl")),
        *((parser, "${flags}", {"rate": None, "fast": False, "name": ""}) for parser in ("argparse", "click", "absl")),
        ("argparse", "${flags}", {"sizes": [-1e-07, 2.0], "json": {"a": [None]}}),
        ("argparse", "${flags}", {"sizes": []}),
        ("argparse", "${args_no_equals}", {"rate": -1e-05}),
        ("argparse", "${args}", {"json": ["a", None], "word": False}),
        ("click", "${flags}", {"sizes": [-1e-07, 2.0]}),
        ("absl", "${args}", {"fast": False, "rate": 1e-05}),
        ("hydra", "${args_hydra}", {"name": "it's [a=1], é\\", "rate": None, "plan": {"a b": ["1", 2.0, True]}}),
        ("hydra", "${args_override_hydra}", {"name": "a,b", "rate": None, "plan": {"kind": "cos", "steps": [1]}}),
        ("lightning", "${args}", {"model.rate": 1e-05, "model.sizes": [8, 4], "model.fast": False}),
        ("lightning", "--config=${args_json_file}", {"model.rate": None, "model.fast": False, "model.name": "1.10"}),
        ("lightning", "--config=${args_json_file}", {"model.rate": 1e-05, "model.sizes": [8, 4]}),
    ],
)
def test_parser_gets_the_values_that_were_written(run, parser, words, params):
    got = run(parser, words, params)
    assert json.dumps({name: got[name] for name in params}) == json.dumps(params)


def test_click_gets_a_flag_of_one_letter(run):
    assert run("click", "${flags}", {"-k": 3})["k"] == 3


def test_hydra_gets_a_group_and_a_key_inside_it(run):
    assert run("hydra", "${args_hydra}", {"optimizer": "adam", "optimizer.lr": 0.5})["optimizer"] == {
        "kind": "adam",
        "lr": 0.5,
    }


@pytest.mark.parametrize(
    ("parser", "words", "name", "value", "fix"),
    [
        *(
            (parser, words, name, value, "${flags}")
            for parser in ("argparse", "click")
            for words in ("${args}", "${args_no_equals}")
            for name, value in (("rate", None), ("fast", True), ("fast", False), ("sizes", [1, 2]))
        ),
        ("argparse", "--rate ${params.clip}", "clip", None, "${flags}"),
        ("argparse", "${args:python}", "sizes", [1, 2], "${flags}"),
        ("argparse", "${args_no_equals}", "name", "-x", "${flags}"),
        ("absl", "${args}", "rate", None, "${flags}"),
        ("argparse", "${flags}", "word", True, "${args}"),
        ("argparse", "${flags}", "json", [1, 2], "${args}"),
        ("click", "${flags}", "word", True, "${args}"),
        *((parser, "${flags}", "depth", 4.0, "type: int") for parser in ("argparse", "click", "absl")),
        *(
            ("hydra", words, "name", value, "${args_hydra}")
            for words in ("${args_no_hyphens}", "name=${params.name}")
            for value in ("a,b", "run/step=3", "all[:5%]", "é", {"a": 1})
        ),
        *((parser, "${flags}", "top_k", 1, "Rename") for parser in ("argparse", "click")),
        ("hydra", "${args}", "rate", 1, "${args_hydra}"),
        ("lightning", "${args}", "model.rate", None, "${args_json_file}"),
        ("lightning", "${flags}", "model.fast", True, "${args}"),
        ("lightning", "${flags}", "model.sizes", [8, 4], "${args_json_file}"),
    ],
)
def test_rejected_spelling_is_explained_with_the_macro_that_fixes_it(run, parser, words, name, value, fix):
    message = run(parser, words, {name: value})
    assert message.startswith(f"The parameter {name} is ") and fix in message.partition(". ")[2]


@pytest.mark.parametrize(
    ("parser", "words", "params"),
    [
        ("argparse", "${args}", {"mode": "c", "name": None, "word": True, "json": [1]}),
        ("argparse", "${flags}", {"unknown": 1, "sizes": [1, 2], "fast": True}),
        ("click", "${flags}", {"depth": "many", "fast": True}),
        ("hydra", "${args_hydra}", {"unknown": "a,b"}),
    ],
)
def test_other_refusal_is_not_blamed_on_a_spelling(run, parser, words, params):
    assert run(parser, words, params) is None


@pytest.mark.parametrize(
    "error",
    [
        "FileNotFoundError: [Errno 2] No such file or directory: 'run/step=3'",
        "TypeError: 'NoneType' object is not iterable",
        "ValueError: invalid shape for --sizes",
        "",
    ],
)
@pytest.mark.parametrize("macro", ["${args}", "${args_no_hyphens}", "${flags}"])
def test_crash_after_printing_the_arguments_is_an_ordinary_crash(macro, error):
    params = {"data": "run/step=3", "clip": None, "sizes": [1, 2], "fast": True}
    output = f"{Macros(params, {}).command([macro])}\nTraceback (most recent call last):\n{error}\n"
    assert rejected_value(["train.py", macro], params, output.encode()) is None


def misread(folder, source, macro, value):
    (folder / "train.py").write_text(source)
    return misread_value(["sh", "-c", f"python -u train.py {macro}"], {"x": value}, str(folder))


@pytest.mark.parametrize(
    ("source", "macro", "value", "cause"),
    [
        ("p.add_argument('--x', type=bool)", "${args}", False, "type=bool"),
        ("p.add_argument('-y', '--amp', type=bool)", "--amp ${params.x}", False, "type=bool"),
        ("p.add_argument('--x', action=BooleanOptionalAction, default=True)", "${flags}", False, "true by default"),
        ("click.option('--x/--no-x', default=True)", "${args_no_boolean_flags}", False, "true by default"),
        ("flags.DEFINE_bool('x', True, 'help')", "${flags}", False, "true by default"),
        ("p.add_argument('--x', type=float, default=1.0)", "${flags}", None, "its default for --x, 1.0"),
        ("flags.DEFINE_list('x', [], 'help')", "${flags}", [1, 2], "with commas"),
        ("p.add_argument('--x', nargs='+')", "${args}", ["a"], "a single item"),
        ("p.add_argument('--x')\nif args.x is None: pass", "${args}", None, "keeps as text"),
        ("import hydra\nif cfg.x is not None: pass", "${args_no_hyphens}", None, "${args_hydra}"),
    ],
)
def test_flag_that_would_silently_misread_a_value_is_found(tmp_path, source, macro, value, cause):
    assert cause in misread(tmp_path, source, macro, value)


@pytest.mark.parametrize(
    ("source", "macro", "value"),
    [
        ("p.add_argument('--x', type=bool)", "${flags}", False),
        ("p.add_argument('--x', type=bool)", "${args}", 0),
        ("p.add_argument('--x', type=float, default=None)", "${flags}", None),
        ("p.add_argument('--x', type=float, default=SETTINGS.x)", "${flags}", None),
        ("p.add_argument('--x', type=to_bool, default=True)", "${args}", False),
        ("import jsonargparse\np.add_argument('--x', type=bool)", "${args}", False),
        ("click.option('--x', type=bool, default=True)", "${args}", False),
        ("p.add_argument('--x', dest='y', action='store_false', default=True)", "${flags}", False),
        ("p.add_argument('--x', default=True)\np.set_defaults(x=False)", "${flags}", False),
        ("p.add_argument('--x')\nif args.x is None or args.x == 'None': pass", "${args}", None),
        ("p.add_argument('--x')\nif args.x == 'cosine': pass", "${args}", None),
        ("p.add_argument('--x', type=json.loads)", "${args}", [1]),
        ("import hydra\nif cfg.x is None: pass", "${args_hydra}", None),
        ("this is not Python", "${args}", False),
    ],
)
def test_script_that_copes_with_a_spelling_is_left_to_run(tmp_path, source, macro, value):
    assert misread(tmp_path, source, macro, value) is None


MARKS = st.text("ab1.e-_ '\"\\,=[]{}:$()é", max_size=6) | st.sampled_from(["null", "True", "inf", "1e3", "1_0", "1."])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | MARKS
KEYS = st.sampled_from(["a", "a.b", "a b", "a:b=c,d", "(a)[b]"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3), max_leaves=5
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(VALUES)
def test_any_value_comes_back_from_hydra_json_and_yaml(value):
    override = OverridesParser.create().parse_override(f"key={as_hydra(value)}")
    assert (
        repr(override.value())
        == repr(json.loads(as_json(value)))
        == repr(yaml.safe_load(as_json(value)))
        == repr(value)
    )
