"""${outputDir}: the folder in which a script saves by itself. It outlives each attempt, in any kind of storage."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Callable

from hypersweep._lazy_regex import lazy_regex
from hypersweep.agent.storage.files import Files

if TYPE_CHECKING:
    from hypersweep._trial.storage import Storage

# Scripts write these long before they save, so they are no sign that a model exists.
_LOG = lazy_regex(r"events\.out\.tfevents|\.(log|out|err|csv|tsv|jsonl|ya?ml|wandb|png|svg)$", re.IGNORECASE)
_UPLOAD_DELAYS = (1, 4)


class OutputFolder:
    """On a volume the script writes in place. With an object store it works on a copy on this machine."""

    def __init__(self, files: Files, name: str, scratch: str, *, is_used: bool) -> None:
        in_place = files.local_path(name)
        self.path = in_place or os.path.join(scratch, "output")
        self.is_kept = is_used and files.root is not None
        self._files = files
        self._name = name
        self._is_copy = self.is_kept and in_place is None
        # The size and time of each file, as it was when the store last had it.
        self._stored: dict[str, tuple[int, int]] = {}

    def has_model(self, *, since: float = 0.0) -> bool:
        """Whether it holds anything but logs that was written after this Unix time."""
        return any(written >= since for _, written in self.models())

    def models(self) -> Iterator[tuple[str, float]]:
        """Its files but for logs, each with the Unix time at which it was written."""
        contents = self._contents() if self.is_kept else ()
        return ((file, status.st_mtime) for file, status in contents if not _LOG.search(file))

    def fetch(self, then: Callable[[str | None], None]) -> None:
        """Brings in what earlier attempts saved. `then` gets what went wrong, if anything."""
        if self._is_copy:
            self._files.add(f"download {self._name}", self._download, then)
        else:
            then(None)

    def store(self, then: Callable[[str | None], None]) -> None:
        """Makes the storage hold what the folder does. `then` gets what went wrong, if anything."""
        if self._is_copy:
            self._files.add(f"upload {self._name}", self._upload_patiently, then)
        else:
            then(None)

    def _contents(self) -> Iterator[tuple[str, os.stat_result]]:
        for parent, _, names in os.walk(self.path):
            for path in (os.path.join(parent, name) for name in names):
                if os.path.isfile(path):
                    with contextlib.suppress(FileNotFoundError):
                        yield os.path.relpath(path, self.path), os.stat(path)

    def _download(self, storage: Storage) -> None:
        from pathlib import Path

        for file in storage.files(self._name):
            storage.download(f"{self._name}/{file}", Path(self.path, file))
        self._stored = {file: (status.st_size, status.st_mtime_ns) for file, status in self._contents()}

    def _upload_patiently(self, storage: Storage) -> None:
        for delay in _UPLOAD_DELAYS:
            with contextlib.suppress(OSError):
                return self._upload(storage)
            time.sleep(delay)
        return self._upload(storage)

    def _upload(self, storage: Storage) -> None:
        from pathlib import Path

        present = {file: (status.st_size, status.st_mtime_ns) for file, status in self._contents()}
        for file, version in present.items():
            if self._stored.get(file) != version:
                storage.upload(Path(self.path, file), f"{self._name}/{file}")
                self._stored[file] = version
        for file in self._stored.keys() - present.keys():
            storage.remove(f"{self._name}/{file}")
