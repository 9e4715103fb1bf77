import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from hypersweep.agent.launch.macros import Macros, passed_parameters

PARAMS = {"lr": 1e-05, "batch": 32, "scale": 1.0, "amp": True, "debug": False}


def expand(command, params=PARAMS):
    return Macros(params, {"size": 2}).command(command)


@pytest.mark.parametrize(
    ("macro", "expected"),
    [
        ("args", "--lr=1e-05 --batch=32 --scale=1.0 --amp=True --debug=False"),
        ("args_no_hyphens", "lr=1e-05 batch=32 scale=1.0 amp=True debug=False"),
        ("args_no_equals", "--lr 1e-05 --batch 32 --scale 1.0 --amp True --debug False"),
        ("args_no_boolean_flags", "--lr=1e-05 --batch=32 --scale=1.0 --amp"),
        ("args_append_hydra", "+lr=1e-05 +batch=32 +scale=1.0 +amp=True +debug=False"),
        ("args_override_hydra", "++lr=1e-05 ++batch=32 ++scale=1.0 ++amp=True ++debug=False"),
    ],
)
def test_lists_of_arguments_keep_their_types(macro, expected):
    assert expand(["train", f"${{{macro}}}"]) == ["train", *expected.split()]


def test_the_guides_table_of_macros_is_true():
    guide = (Path(__file__).parents[3] / "docs/tasks/arguments.md").read_text()
    rows = re.findall(r"^\| `(\$\S+)` \| `([^`]+)` \|$", guide, re.MULTILINE)
    params = {"amp": True, "clip": None, "ema": False, "lr": 0.01, "sizes": [64, 32]}
    assert len(rows) == 9
    assert [expand([macro], params) for macro, _ in rows] == [shlex.split(words) for _, words in rows]


def test_zero_and_one_are_not_boolean_flags():
    assert expand(["${args_no_boolean_flags}"], {"a": 0, "b": 1, "--c": [1, 2]}) == ["--a=0", "--b=1", "--c=[1,2]"]


def test_values_are_not_expanded_again_and_unknown_macros_stay():
    command = ["${params.name}", "${HOME}/${size}", "${data.root:-x}"]
    assert expand(command, {"name": "${size} two"}) == ["${size} two", "${HOME}/2", "${data.root:-x}"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--momentum=${params.momentum}", "x"], ["x"]),
        (["--momentum", "${params.momentum}", "x"], ["x"]),
        (["--verbose", "--momentum=${params.momentum}"], ["--verbose"]),
        (["--lr=1", "${params.momentum}"], ["--lr=1"]),
        (["--verbose", "-m", "${params.momentum}", "${params.other}"], ["--verbose"]),
    ],
)
def test_an_inactive_parameter_takes_its_flag_along(arguments, expected):
    assert expand(["train", *arguments]) == ["train", *expected]


def test_a_shell_script_gets_each_value_as_text():
    value = 'it\'s "$HOME"; echo `a` \\ b'
    show = f"{sys.executable} -c 'import json, sys; print(json.dumps(sys.argv[1:]))'"
    script = show + " ${args} ${params.v} \"<${params.v}>\" '${params.v}' --momentum ${params.momentum} --m=${params.m}"
    output = subprocess.check_output(expand(["sh", "-c", script + ";true"], {"v": value}))
    assert json.loads(output) == [f"--v={value}", value, f"<{value}>", value]


def test_flags_spell_lists_as_words_and_leave_out_null_and_false():
    params = {"sizes": [64, -2e-7], "clip": None, "amp": True, "debug": False, "seed": 0, "-n": 3, "tag": ""}
    assert expand(["${flags}"], params) == ["--sizes", "64", "-0.0000002", "--amp", "--seed=0", "-n", "3", "--tag="]


@pytest.mark.parametrize("value", [-1e-05, -2.5e-07, -1.2345678901234567e-11, -3e16, -5e-324])
@pytest.mark.parametrize("command", [["${args_no_equals}"], ["--shift", "${params.shift}"]])
def test_negative_number_in_a_word_of_its_own_has_no_exponent(command, value):
    word = expand(command, {"shift": value})[1]
    assert (float(word), "e" in word) == (value, False)


def test_hydra_macros_from_wandb_keep_text_that_hydra_can_read_and_mend_the_rest():
    params = {"a": "[1,2]", "b": "1e-4", "c": None, "d": {"k": [True, "x y"]}, "e": "x,y"}
    expected = ["++a=[1,2]", "++b=1e-4", "++c=null", "++d={k:[true,x y]}", "++e='x,y'"]
    assert expand(["${args_override_hydra}"], params) == expected


@pytest.mark.parametrize("macro", ["${flags}", "${args_hydra}", "${args}"])
@pytest.mark.parametrize("form", ["printf '[%s]' {}", 'printf "[%s]" "{}"', "eval \"printf '[%s]' {}\""])
def test_a_shell_script_gets_the_same_arguments_as_a_plain_command(macro, form):
    params = {"sizes": [1, "a b"], "name": 'it\'s "$HOME", `x`', "off": False}
    output = subprocess.check_output(expand(["sh", "-c", form.format(macro)], params), text=True)
    assert output == "".join(f"[{word}]" for word in expand([macro], params))


@pytest.mark.parametrize(
    ("texts", "passed"),
    [
        (["train", "--lr=${params.lr}", "${HOME}", "${arguments}"], {"lr"}),
        (["sh", "-c", "train ${params.lr}", "${params.model.depth}"], {"lr", "model.depth"}),
        (["train", "${flags}"], {"lr", "model.depth", "amp"}),
        (["--config=${args_json_file}"], {"lr", "model.depth", "amp"}),
        (["train"], set()),
    ],
)
def test_passed_parameters_are_those_that_a_macro_names(texts, passed):
    assert passed_parameters(["lr", "model.depth", "amp"], texts) == passed
