"""Reads an attempt's metrics from its output, or from the file that the sweep names."""

from __future__ import annotations

import contextlib
import os
import re
import time
from typing import Any, Callable

from hypersweep.agent.loop import Loop
from hypersweep.agent.orders import Settings
from hypersweep.agent.printed.formats import Formats
from hypersweep.agent.printed.lines import Lines, split_lines
from hypersweep.agent.printed.missing import MissingObjective
from hypersweep.agent.printed.steps import Steps

_SETTLE_SECONDS = 0.25
_FILE_SECONDS = 0.1
_FILE_CHUNK = 2**18
# Lines with neither the objective nor an epoch give only other metrics, and are read up to this rate.
_NOISE_A_SECOND = 2**17
# A print that follows a progress bar lands on the bar's line.
_AFTER_BAR = re.compile(r"(?:it/s|s/it|/s)(?:, [^\[\]]{0,2000})?\]")


class Reader:
    """Passes each line through the formats and on to the steps."""

    def __init__(
        self,
        loop: Loop,
        settings: Settings,
        file: str | None,
        missing: MissingObjective,
        on_report: Callable[[dict[str, Any]], None],
    ) -> None:
        self._loop = loop
        self._objective = settings.metric
        self._missing = missing
        self._counts_epochs = "epoch" in (settings.step_name or "epoch").lower()
        self._lines = Lines()
        self._formats = Formats(settings.metric, settings.pattern, settings.step_name, settings.max_steps)
        self._steps = Steps(settings.metric, on_report)
        self._noise_until = 0.0
        self._file = _Follower(file) if file else None
        if self._file:
            loop.after(_FILE_SECONDS, self._follow)

    def on_output(self, chunk: bytes) -> None:
        """Takes what the script has printed."""
        if not self._file:
            self._feed(chunk)

    def finish(self, *, completed: bool) -> None:
        """Reads what is left, now that the script has ended."""
        while self._file and (chunk := self._file.read()):
            self._feed(chunk)
        self._feed(b"\n")
        self._steps.finish(completed=completed)
        self.close()

    def close(self) -> None:
        """Reads no more."""
        self._loop.cancel(self._follow, self._steps.settle)

    def _follow(self) -> None:
        chunk = self._file.read() if self._file else b""
        self._loop.after(0 if chunk else _FILE_SECONDS, self._follow)
        self._feed(chunk)

    def _feed(self, chunk: bytes) -> None:
        now = time.monotonic()
        self._noise_until = max(self._noise_until, now)
        lines = self._lines.feed(chunk)
        if self._noise_until > now + 0.9 and not self._formats.may_matter(lines):
            return
        for text, drawn_over in split_lines(lines):
            if not self._formats.may_matter(text):
                if self._noise_until > now + 1:
                    continue
                self._noise_until += len(text) / _NOISE_A_SECOND
            bar = _AFTER_BAR.search(text) if "%|" in text else None
            if bar and text[bar.end() :].strip():
                self._take(text[: bar.end()], True)
                text = text[bar.end() :]
            self._take(text, drawn_over)

    def _take(self, text: str, drawn_over: bool) -> None:
        line = self._formats.read(text, drawn_over)
        self._steps.take(line)
        if self._objective not in line.metrics:
            self._missing.saw(line.metrics, self._steps.step, counts_epochs=self._counts_epochs)
            return
        self._missing.found()
        self._loop.cancel(self._steps.settle)
        # A value that is on its epoch's line is most likely the only one.
        if line.position and self._steps.unsettled:
            self._loop.after(_SETTLE_SECONDS, self._steps.settle)


class _Follower:
    """Reads what is added to a file, which may not exist yet, or may hold an earlier trial's lines."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._position = 0
        self._ending = b""
        with contextlib.suppress(OSError), open(path, "rb") as file:
            file.seek(max(0, os.path.getsize(path) - 256))
            self._ending = file.read(256)
            self._position = file.tell()

    def read(self) -> bytes:
        try:
            with open(self._path, "rb") as file:
                file.seek(self._position - len(self._ending))
                if file.read(len(self._ending)) != self._ending:
                    # The file was written anew.
                    file.seek(0)
                    self._ending = b""
                chunk = file.read(_FILE_CHUNK)
                self._position = file.tell()
        except OSError:
            return b""
        self._ending = (self._ending + chunk)[-256:]
        return chunk
