"""Puts an attempt's checkpoints in storage, and finds the one to resume from."""

from __future__ import annotations

import atexit
import contextlib
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hypersweep._checkpoint import MANIFEST, Damaged, Manifest, Moment, rename_durably, seal
from hypersweep._link import Link
from hypersweep._storage import UNFINISHED, Storage

Event = dict[str, Any]


class Archive:
    """Training goes on during an upload. Events queue behind it, so none names a checkpoint that is not whole."""

    def __init__(self, storage: Storage, folder: str, link: Link) -> None:
        self._storage, self._folder, self._link = storage, folder, link
        self._saves_at: Counter[int] = Counter()
        self._background = ThreadPoolExecutor(1, thread_name_prefix="hypersweep-upload")
        self._queued: Future[None] | None = None

    def save(self, write: Callable[[Path], object], moment: Moment, report: Event | None) -> None:
        """Saves, and announces the checkpoint with the report or alone. A save that fails is only a warning."""
        self.drain()  # One upload at a time bounds the local disk that they take.
        repeat = self._saves_at[moment.step]
        self._saves_at[moment.step] += 1
        name = f"{self._folder}/step-{moment.step}" + (f"-{repeat}" if repeat else "")
        target = self._storage.local_path(name)
        draft = None
        try:
            if target is None:
                draft = Path(tempfile.mkdtemp(prefix="hypersweep-"))
            else:
                draft = target.with_name(target.name + UNFINISHED)
                draft.mkdir(parents=True)
            write(draft)
            if target is not None:
                seal(draft, moment)
                rename_durably(draft, target)
        except Exception as error:  # A full disk is a RuntimeError to torch, and something else to the next library.
            if draft is not None:
                shutil.rmtree(draft, ignore_errors=True)
            self._fail(name, error, report)
            return
        if target is None:
            self._queued = self._background.submit(self._upload, draft, name, moment, report)
        else:
            self._announce(name, moment, report)

    def send(self, event: Event, *, hold: bool = False) -> None:
        if self._queued is None or self._queued.done():
            self._link.send(event, hold=hold)
        else:
            self._queued = self._background.submit(self._link.send, event)

    def drain(self) -> None:
        if self._queued is not None:
            self._queued.result()
            self._queued = None

    def newest(self, names: tuple[str, ...], warn: Callable[[str, str], None]) -> tuple[Path, Moment] | None:
        """The first of these checkpoints that is sound, as a folder on this machine."""
        for index, name in enumerate(names):
            try:
                manifest = Manifest.parse(self._storage.read(f"{name}/{MANIFEST}"), name)
                if manifest.moment.resumable:
                    return self._fetch(name, manifest), manifest.moment
            # Other errors say that the store is out of reach, which is no reason to give up a checkpoint.
            except (Damaged, FileNotFoundError) as error:
                fault = error if isinstance(error, Damaged) else f"a file is missing: {error.filename or error}"
                mend = "trying the one before" if index + 1 < len(names) else "starting from the first step"
                warn("CheckpointDamaged", f"Checkpoint {name} is damaged ({fault}); {mend}.")
        return None

    def _fetch(self, name: str, manifest: Manifest) -> Path:
        folder = self._storage.local_path(name)
        if folder is None:
            # It outlives `restore`, which may map the files or leave their reading to a framework.
            folder = Path(tempfile.mkdtemp(prefix="hypersweep-"))
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            for file in manifest.files:
                self._storage.download(f"{name}/{file}", folder / file)
        manifest.verify(folder)
        return folder

    def _upload(self, draft: Path, name: str, moment: Moment, report: Event | None) -> None:
        try:
            # An object store cannot rename. The manifest goes last, and marks the checkpoint as whole.
            for file in (*seal(draft, moment).files, MANIFEST):
                self._storage.upload(draft / file, f"{name}/{file}")
        except OSError as error:
            self._fail(name, error, report)
            with contextlib.suppress(OSError):
                self._storage.remove(name)
        else:
            self._announce(name, moment, report)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _announce(self, name: str, moment: Moment, report: Event | None) -> None:
        alone = {"kind": "checkpoint", "name": name, "step": moment.step, "partial": moment.partial}
        self._link.send(alone if report is None else {**report, "checkpoint": name})

    def _fail(self, name: str, error: Exception, report: Event | None) -> None:
        self._link.warn("CheckpointFailed", f"Checkpoint {name} was not saved: {type(error).__name__}: {error}")
        if report is not None:
            self._link.send(report)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """For ranks that must take part in a framework's save, but whose files are not kept."""
    with tempfile.TemporaryDirectory(prefix="hypersweep-") as folder:
        yield Path(folder)
