"""Finds a `restore` that changes nothing, such as one that loads the model into a local variable."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from hypersweep._trial.archive import scratch_folder
from hypersweep._trial.checkpoint import Digest, Manifest, digests

# The check costs two saves, which would slow each resume of a large model.
MOST_BYTES = 32 * 2**20


class RestoreCheck:
    """Saves before and after `restore`, and compares the files. Make it before `restore` is called.

    Equal states need not give equal files, so differing from the checkpoint proves nothing by itself. But if the files
    are also the same as before `restore`, then it did nothing.
    """

    def __init__(self, save: Callable[[Path], object], checkpoint: Manifest) -> None:
        self._save, self._checkpoint = save, checkpoint.files
        self._before = self._files() if sum(file.size for file in checkpoint.files.values()) <= MOST_BYTES else None

    def restored_nothing(self) -> bool:
        return bool(self._before) and self._before != self._checkpoint and self._files() == self._before

    def _files(self) -> dict[str, Digest] | None:
        try:
            with scratch_folder() as folder:
                self._save(folder)
                return digests(folder)
        except Exception:  # A script may have nothing to save before its first step.
            return None
