"""Which files count as a trial's code, and which parameters that code may read from its variables."""

import os
import sys

import pytest

from hypersweep.agent.sources.search import find_code

PROJECT = {
    "fit.py": "import os, nets.wide as wide\nfrom data import (\n    loading,  # slow\n    splits,\n)\n",
    "nets/__init__.py": "",
    "nets/wide.py": "from . import blocks\ndef late():\n    from .heads import linear\n",
    "nets/blocks.py": '"""Do not import plots."""\n',
    "nets/heads.py": "",
    "nets/unused.py": "",
    "data/loading.py": "",
    "plots.py": "",
}
FIT = {"fit.py", "nets/__init__.py", "nets/wide.py", "nets/blocks.py", "nets/heads.py", "data/loading.py"}


@pytest.fixture
def find(tmp_path):
    def find(command, files, path="", **options):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
            # Each write is a new version, however coarse the file system's clock is.
            os.utime(tmp_path / name, ns=(0, hash((text, tmp_path)) % 10**18))
        words = command.split() if isinstance(command, str) else command
        return find_code(words, {"PYTHONPATH": f"/ours:{path}", "PATH": ""}, str(tmp_path), **options)

    return find


@pytest.mark.parametrize(
    "command",
    [
        "python -u fit.py --lr 3",
        "python3 -W ignore -m fit",
        "env A=1 timeout 50 python ./fit.py",
        "torchrun --nproc-per-node 2 fit.py",
        "python -m torch.distributed.run --standalone -m fit",
        "accelerate launch --num_processes 2 fit.py",
        ["python", "-c", "import fit"],
        ["bash", "-euc", "mkdir -p out && A='b c' python \"fit.py\" 2>&1 | tee out/log"],
    ],
    ids=str,
)
def test_a_script_and_what_it_imports_are_found_behind_any_launcher(find, command):
    code = find(command, PROJECT)
    assert set(code.digests) == FIT and not code.opaque


def test_shell_scripts_are_followed_through_changes_of_folder(find):
    files = {f"src/{name}": text for name, text in PROJECT.items()}
    files["jobs/all.sh"] = (
        '#!/bin/sh\n# python plots.py\n. "$(dirname "$0")/vars.sh"\ncd src\npython \\\n fit.py "$@"\n'
    )
    files["jobs/vars.sh"] = "export EPOCHS=3\n"
    assert set(find("jobs/all.sh", files).digests) == {"jobs/all.sh", "jobs/vars.sh", *(f"src/{name}" for name in FIT)}


def test_the_users_folders_on_the_path_count_but_installed_libraries_do_not(find, tmp_path):
    files = {
        "app/fit.py": "import sys\nsys.path.append('extra')\nimport mine, theirs, added, editable",
        "lib/mine.py": "",
        "extra/added.py": "",
        "vendor/theirs.py": "",
        "vendor/theirs-1.0.dist-info/RECORD": "",
        "src/editable.py": "",
        "venv/lib/python3.9/site-packages/project.pth": f"{tmp_path}/src\n",
    }
    found = find("venv/bin/python app/fit.py", files, path="lib:vendor").digests
    assert set(found) == {"app/fit.py", "lib/mine.py", "extra/added.py", f"{tmp_path}/src/editable.py"}


def test_modules_and_scripts_that_are_named_in_strings_are_followed(find):
    script = "import_module(f'nets.{name}')\nsubprocess.run([sys.executable, 'plots.py'])"
    found = set(find("python main.py", {**PROJECT, "main.py": script}).digests)
    assert found == {"main.py", "plots.py", *(name for name in PROJECT if name.startswith("nets/"))}


def test_configuration_counts_but_not_what_trials_write(find):
    script = """
base = yaml.safe_load(open("base.yaml"))
yaml.dump(base, open("used.yaml", "w"))
TARGET = "numbers.toml"
with open(TARGET, "w") as file: ...
seen = json.load(open("seen.json"))
@hydra.main(config_path="conf")
def main(): ...
"""
    inputs = {"fit.py": script, "base.yaml": "include: more.yml", "more.yml": "", "run_config.json": ""}
    inputs |= {"conf/net/big.yaml": "_target_: big.Net", "big.py": ""}
    outputs = dict.fromkeys(["used.yaml", "numbers.toml", "seen.json", "final.yaml", "scratch/params.yaml"], "")
    command = "python fit.py --from=run_config.json --output final.yaml --params scratch/params.yaml"
    assert set(find(command, inputs | outputs, written=["scratch"]).digests) == set(inputs)
    assert "seen.json" in find(command, {}, private=True).digests


@pytest.mark.parametrize(
    ("edited", "same"),
    [
        ("# Trains.\n\nx = 1  # one\n\n\nif x:  \n    # why\n    y = '# a'", True),
        ("x = 2\nif x:\n    y = '# a'\n", False),
        ("x = 1\nif x:\n    y = '# b'\n", False),
        ("x = 1\nif x:\ny = '# a'\n", False),
    ],
)
def test_only_an_edit_that_can_change_a_result_changes_the_digest(find, edited, same):
    before = find("python fit.py", {"fit.py": "x = 1\nif x:\n    y = '# a'\n"})
    after = find("python fit.py", {"fit.py": edited})
    assert (before.digests == after.digests) == same
    assert before.edited() == ({} if same else after.digests)


@pytest.mark.parametrize(
    ("command", "helper", "read"),
    [
        ("python fit.py", "# HYPERSWEEP_PARAMS\nos.environ['HYPERSWEEP_TRIAL']", set()),
        ("python fit.py", "os.environ['HYPERSWEEP_PARAM_NET_DEPTH']", {"net.depth"}),
        ("python fit.py", "os.environ['HYPERSWEEP_PARAMS_FILE']", {"lr", "net.depth"}),
        ("python fit.py", "os.environ[f'HYPERSWEEP_PARAM_{name}']", {"lr", "net.depth"}),
        (["sh", "-c", "python fit.py --lr $HYPERSWEEP_PARAM_LR"], "", {"lr"}),
        ("python fit.py", "import company", {"lr"}),
        ("python -m company", "", {"lr", "net.depth"}),
        (f"{sys.executable} missing.py", "", {"lr", "net.depth"}),
        ("Rscript fit.R", "", {"lr", "net.depth"}),
    ],
)
def test_a_parameter_may_be_read_if_its_variable_is_named_or_the_code_is_unknown(find, command, helper, read):
    files = {"fit.py": "import helper", "helper.py": helper, "site-packages/company.py": "'HYPERSWEEP_PARAM_LR'"}
    assert find(command, files, path="site-packages").may_read(["lr", "net.depth"]) == read


def test_a_variable_from_a_config_map_counts_as_code(find):
    def digests(**variables):
        code = find("true", {})
        code.add_variables({"HYPERSWEEP_COMPARED_VARIABLES": "DATA", **variables})
        return code.digests

    assert digests(DATA="toy", HOSTNAME="a") == digests(DATA="toy", HOSTNAME="b") != digests(DATA="full")
    assert digests(HYPERSWEEP_COMPARED_FROM_0_A="1")["envFrom"] != digests(HYPERSWEEP_COMPARED_FROM_0_A="2")["envFrom"]
