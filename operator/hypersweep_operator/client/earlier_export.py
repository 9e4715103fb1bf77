"""Tells what an earlier export wrote from the user's own files, which an export never replaces."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from hypersweep._checkpoint import MANIFEST, Damaged, Manifest, NewerFormat
from hypersweep_operator.api.base import UserError
from hypersweep_operator.api.documents import write_document

INDEX = ".hypersweep-export.json"
_FORMAT = 1
_NAMES = ("checkpoint", "best.json", "params.json", "params.yaml", "trials.csv", "curves.csv", INDEX)


def write_index(folder: Path) -> None:
    """Lists every file of a new export with its digest."""
    files = {path.relative_to(folder).as_posix(): _digest(path) for path in _files(folder)}
    (folder / INDEX).write_text(json.dumps({"format": _FORMAT, "files": files}, indent=2) + "\n", encoding="utf-8")


def replaceable(folder: Path, *, overwrite: bool, with_output: bool) -> list[Path]:
    """What must go to make room for a new export. Raises UserError unless an export wrote all of it."""
    if not any(os.path.lexists(folder / name) for name in (*_NAMES, "output")):
        return []
    written = _indexed(folder) or _recognised(folder)
    has_output = with_output or any(name.startswith("output/") for name in written)
    taken = [folder / name for name in (*_NAMES, *["output"] * has_output) if os.path.lexists(folder / name)]
    if taken and not overwrite:
        raise UserError(f"{taken[0]} exists already: choose another folder, or overwrite it (--overwrite).")
    for path in (file for each in taken if each.name != INDEX for file in _files(each)):
        if path.is_symlink() or written.get(path.relative_to(folder).as_posix()) != _digest(path):
            raise UserError(
                f"{path} was not written by an export, or has changed since: move it, or choose another folder."
            )
    return taken


def _files(path: Path) -> Iterator[Path]:
    found = sorted(path.rglob("*")) if path.is_dir() and not path.is_symlink() else [path]
    return (each for each in found if each.is_symlink() or not each.is_dir())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _indexed(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / INDEX).read_bytes())["files"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _recognised(folder: Path) -> dict[str, str]:
    """An export with no index is known by its tables' headers, and by files that agree with each other."""
    written: dict[str, str] = {}
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, Damaged, NewerFormat):
        for name, header in (
            ("trials.csv", b"id,state,score,step,attempts,reason"),
            ("curves.csv", b"trial,step,value"),
        ):
            if not (folder / name).read_bytes().startswith(header):
                return written
            written[name] = _digest(folder / name)
        params = json.loads((folder / "best.json").read_bytes())["params"]
        written["best.json"] = _digest(folder / "best.json")
        for name, text in (
            ("params.json", json.dumps(params, indent=2) + "\n"),
            ("params.yaml", write_document(params)),
        ):
            written[name] = hashlib.sha256(text.encode()).hexdigest()
        for manifest in (*folder.glob(f"checkpoint/{MANIFEST}"), *folder.glob(f"checkpoint/fold-*/{MANIFEST}")):
            place = manifest.parent.relative_to(folder).as_posix()
            files = Manifest.parse(manifest.read_bytes(), place).files
            written |= {f"{place}/{name}": digest.sha256 for name, digest in files.items()}
            written[f"{place}/{MANIFEST}"] = _digest(manifest)
    return written
