"""Recognises the commands that a fork can stand in for."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hypersweep.agent.launch.inherited import THREAD_VARIABLES
from hypersweep.agent.sources.commands import names_python

# What the interpreter, the linker and compiled libraries read once, so that a fork cannot change it.
_READ_AT_START = ("PYTHON", "LD_", "LANG", "LC_", "MALLOC_", "GLIBC_")
READ_BY_LIBRARIES = (
    *("TORCH_", "PYTORCH_", "ATEN_", "C10_", "GLOG_", "ONEDNN_", "DNNL_", "MKLDNN_", "KERAS_", "TF_", "XLA_", "ARROW_"),
    *("OMP_", "GOMP_", "KMP_", "MKL_", "OPENBLAS_", "GOTO_", "BLIS_", "NPY_", "RAYON_"),
)


class Program(NamedTuple):
    """`python script.py`, or with an `option`, `python -m module` or `python -c code`."""

    interpreter: str
    option: str | None
    target: str
    arguments: list[str]


def forkable(command: Sequence[str], environment: Mapping[str, str]) -> Program | None:
    """None if the command is anything but a plain call of Python."""
    words = list(command)
    if words and os.path.basename(words[0]) == "env":
        del words[0]
    # Elsewhere, system libraries that torch loads do not survive a fork.
    if sys.platform != "linux" or not words or not names_python(words[0]):
        return None
    interpreter = shutil.which(words.pop(0), path=environment.get("PATH"))
    if words[:1] == ["-u"]:
        del words[0]
    option = words.pop(0) if words[:1] in (["-m"], ["-c"]) else None
    if interpreter is None or not words:
        return None
    if option is None and (words[0].endswith((".zip", ".pyz", ".pyc")) or not os.path.isfile(words[0])):
        return None
    return Program(os.path.abspath(interpreter), option, words[0], words[1:])


def fixed_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables in which a fork must agree with its parent."""
    names = {name for name in environment if name.startswith(_READ_AT_START + READ_BY_LIBRARIES)}
    fixed = {name: environment[name] for name in names.difference(THREAD_VARIABLES)}
    # The first entry is our own package, which each agent may reach by a link of its own.
    fixed["PYTHONPATH"] = fixed.get("PYTHONPATH", "").partition(os.pathsep)[2]
    return fixed


def first_path_entry(program: Program, folder: str) -> list[str]:
    """What Python would put in front of sys.path, when it starts in the folder."""
    if getattr(sys.flags, "safe_path", False):
        return []
    if program.option is None:
        return [os.path.dirname(os.path.realpath(os.path.join(folder, program.target)))]
    return [folder if program.option == "-m" else ""]
