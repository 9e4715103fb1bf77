"""Keeps a worker's secrets out of all that it stores or sends."""

from __future__ import annotations

import contextlib
import math
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from hypersweep._secrets import finding
from hypersweep._secrets.masking import Mask, MaskedStream

# Kubernetes replaces mounted Secrets and tokens under a running pod.
_REREAD_SECONDS = 1.0
_SHORTEST_NUMBER = 6
# Tracebacks quote code, such as `token=args.token`, and sentences, such as "Unexpected token: identifier".
_NEITHER_CODE_NOR_PROSE = r"(?=.*\d)[\w.~+/=%-]{8,}"


class Secrets:
    """Masks the secrets found in the worker's variables, command and mounted files."""

    def __init__(self, variables: Mapping[str, str], command: Sequence[str]) -> None:
        self._values = finding.of_process(variables, command)
        self._places = [each for each in variables.get(finding.FOLDERS, "").split(":") if each]
        self._read_at = -math.inf
        self._mask = Mask(self._values)
        self._numbers: set[float] = set()
        for value in self._values:
            if len(value) >= _SHORTEST_NUMBER:
                with contextlib.suppress(ValueError):
                    self._numbers.add(float(value))

    def output(self, stream: MaskedStream, chunk: bytes) -> bytes:
        """What may be shown of a process's output. An empty chunk is its end."""
        return stream.feed(chunk, self._current())

    def tail(self, tail: bytes) -> bytes:
        """Masks a process's last output. Do this before quoting a part of it, which could cut a secret in two."""
        return self._current().whole(tail.decode(errors="surrogateescape")).encode()

    def text(self, text: str) -> str:
        """Masks a message.

        More people see these than the log, so anything that looks like a credential is masked too.
        """
        text = self._current().excerpt(text)
        unknown = [each for each in finding.in_text(text) if re.fullmatch(_NEITHER_CODE_NOR_PROSE, each)]
        found = [*unknown, *finding.by_shape(text)]
        return Mask(found).whole(text) if found else text

    def report(self, report: dict[str, Any], objective: str) -> dict[str, Any]:
        """A report with no secret in its source line, or as another metric's name or value."""
        mask = self._current()
        metrics = {
            name if name == objective else mask.whole(name): value
            for name, value in report["metrics"].items()
            if name == objective or value not in self._numbers
        }
        line = {"line": self.text(report["line"])} if report.get("line") else {}
        return {**report, "metrics": metrics, **line}

    def _current(self) -> Mask:
        if self._places and time.monotonic() > self._read_at + _REREAD_SECONDS:
            self._read_at = time.monotonic()
            if new := finding.read_files(self._places) - self._values:
                self._values |= new | {each for text in new for each in finding.in_text(text)}
                self._mask = Mask(self._values)
        return self._mask
