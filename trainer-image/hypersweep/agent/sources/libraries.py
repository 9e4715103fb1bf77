"""Where an interpreter keeps installed libraries, and which projects are installed in it as editable."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
from typing import NamedTuple

# A larger package is a general library, which knows nothing of our variables.
_MOST_PACKAGE_FILES = 100


class Libraries(NamedTuple):
    """Folders of installed packages, and folders that `pip install -e` has put on the path."""

    installed: tuple[str, ...]
    editable: tuple[str, ...]


def is_installed(folder: str) -> bool:
    """Whether the folder was filled by a package installer, as with `pip install --target`."""
    if {"site-packages", "dist-packages"}.intersection(folder.split("/")):
        return True
    with contextlib.suppress(OSError):
        return any(name.endswith(".dist-info") for name in os.listdir(folder))
    return False


@functools.cache
def libraries_of(interpreter: str) -> Libraries:
    """Judges by the folders around the interpreter, since starting it would cost more than a short trial."""
    lib = os.path.join(os.path.dirname(os.path.dirname(interpreter)), "lib")
    installed = [os.path.join(lib, name, "site-packages") for name in _names(lib) if name.startswith("python")]
    editable: list[str] = []
    for site in list(installed):
        for name in _names(site):
            if name.endswith(".pth"):
                lines = _text(os.path.join(site, name)).splitlines()
                for folder in (line for line in lines if line.startswith("/")):
                    (installed if is_installed(folder) else editable).append(folder)
            elif name.startswith("__editable__") and name.endswith("_finder.py"):
                mapping = re.search(r"^MAPPING\b.*", _text(os.path.join(site, name)), re.MULTILINE)
                editable += map(os.path.dirname, re.findall(r"'(/[^']*)'", mapping[0] if mapping else ""))
    return Libraries(tuple(installed), tuple(dict.fromkeys(editable)))


@functools.cache
def small_package_text(path: str) -> str:
    """The code of an installed module or package, if it is small enough to be the user's own."""
    found = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names if name.endswith(".py"))
    files = list(itertools.islice(found, _MOST_PACKAGE_FILES + 1))
    return "" if len(files) > _MOST_PACKAGE_FILES else "\n".join(map(_text, [f"{path}.py", *files]))


def _names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _text(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""
