"""Copies the files of the script's ModelCheckpoint callbacks into our checkpoint, as a new pod would not have them."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any

from hypersweep._integrations.lightning import pl

_FOLDER = "model-checkpoints"
_PATHS = ("best_model_path", "kth_best_model_path", "last_model_path")


def copy_into(trainer: pl.Trainer, folder: Path) -> None:
    for number, callback in _callbacks(trainer):
        # Lightning's default keeps only the latest epoch, and writes it again before the script can read it.
        if callback.monitor is None and callback.every_n_epochs == 1 and not trainer.fit_loop.done:
            continue
        # Carrying every file of save_top_k=-1 would make each checkpoint larger than the one before.
        ranked = callback.best_k_models if callback.save_top_k > 0 else ()
        for path in {callback.best_model_path, callback.last_model_path, *ranked}:
            if os.path.isfile(path):
                _copy(Path(path), folder / _FOLDER / str(number) / os.path.relpath(path, callback.dirpath))


def restore(trainer: pl.Trainer, folder: Path, checkpoint: dict[str, Any]) -> None:
    """Lightning forgets the best files if their folder has changed, as a logger's `version_N` does in each attempt."""
    for number, callback in _callbacks(trainer):
        state = checkpoint.get("callbacks", {}).get(callback.state_key)
        if state is None:
            continue
        carried = folder / _FOLDER / str(number)
        files = {str(each.relative_to(carried)): each for each in carried.rglob("*") if each.is_file()}
        moves = {}
        for path in filter(None, {*state["best_k_models"], *(state[name] for name in _PATHS)}):
            relative = os.path.relpath(path, state["dirpath"])
            # A file that was not carried stays where it is, if it still exists.
            if relative in files or not os.path.exists(path):
                moves[path] = os.path.join(str(callback.dirpath), relative)
            if relative in files and trainer.is_global_zero:
                _copy(files[relative], Path(moves[path]))
        state["best_k_models"] = {moves.get(path, path): score for path, score in state["best_k_models"].items()}
        state.update({name: moves.get(state[name], state[name]) for name in _PATHS}, dirpath=callback.dirpath)


def _callbacks(trainer: pl.Trainer) -> list[tuple[int, pl.callbacks.ModelCheckpoint]]:
    """Those that write to a disk. Files in a bucket outlive the pod, and need no copy."""
    return [
        (number, each)
        for number, each in enumerate(trainer.checkpoint_callbacks)
        if isinstance(each, pl.callbacks.ModelCheckpoint) and "://" not in str(each.dirpath)
    ]


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)  # With save_last="link", it may be a link to another checkpoint.
    shutil.copyfile(source, target)
