"""Cuts output into lines of bounded length, as a terminal would show them."""

from __future__ import annotations

import re

_LONGEST_LINE = 2**15
_CONTROL = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff]+")
_BREAK = re.compile(r"(\r?\n|\r)")


def plain_text(output: bytes) -> str:
    """Output without its colours and cursor movements."""
    return _CONTROL.sub("", output.decode(errors="replace"))


class Lines:
    """Of a line that is too long, only the end is kept."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, chunk: bytes) -> list[tuple[str, bool]]:
        """The lines that are now whole, each with whether it was then drawn over."""
        output = self._rest + chunk
        # A return at the very end may be the first half of a line ending.
        cut = max(output.rfind(b"\n"), output.rfind(b"\r", 0, -1)) + 1
        self._rest = output[cut:][-_LONGEST_LINE:]
        parts = _BREAK.split(plain_text(output[:cut]))
        return [(line[-_LONGEST_LINE:], ending == "\r") for line, ending in zip(parts[::2], parts[1::2]) if line]
