import json
import subprocess
import sys

import pytest

from hypersweep.agent.macros import Macros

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
