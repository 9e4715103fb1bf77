"""Cuts output into lines of bounded length, as a terminal would show them."""

from __future__ import annotations

import re

_LONGEST_LINE = 2**15
_ESCAPE = re.compile(rb"\x1b\[[0-9;?]{0,32}[A-Za-z]")
_CONTROL = bytes(set(range(32)) - set(b"\t\n\r"))
_BREAK = re.compile(r"(\r?\n|\r)")


def plain_text(output: bytes) -> str:
    """Output without its colours and cursor movements."""
    return _ESCAPE.sub(b"", output).translate(None, _CONTROL).decode("utf-8-sig", errors="replace")


class Lines:
    """Of a line that is too long, only the end is kept."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, chunk: bytes) -> str:
        """The text of the lines that are now whole."""
        output = self._rest + chunk
        # A return at the very end may be the first half of a line ending.
        cut = max(output.rfind(b"\n"), output.rfind(b"\r", 0, -1)) + 1
        self._rest = output[cut:][-_LONGEST_LINE:]
        return plain_text(output[:cut])


def split_lines(text: str) -> list[tuple[str, bool]]:
    """Each line, with whether it was then drawn over."""
    parts = _BREAK.split(text)
    return [(line[-_LONGEST_LINE:], ending == "\r") for line, ending in zip(parts[::2], parts[1::2]) if line]
