"""Cuts output into lines, and picks out those that can affect the curve."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Callable, NamedTuple

from hypersweep._lazy_regex import lazy_regex

_LONGEST_LINE = 2**15
_LEAD_IN = 8
_ESCAPE = lazy_regex(rb"\x1b\[[0-9;?]{0,32}[A-Za-z]")
_CONTROL = bytes(set(range(32)) - set(b"\t\n\r"))
_DRAWN_OVER = b"\x01"
_TWO_CELLS = lazy_regex(rb"[0-9](?:%?(?:[ \t|,]|\xe2\x94[\x82\x83]){1,80}(?:[-.]?[0-9]|nan))")


def plain_text(output: bytes) -> str:
    """Output without its colours and cursor movements."""
    return _plain(output).decode("utf-8-sig", errors="replace")


def _plain(output: bytes) -> bytes:
    return (_ESCAPE.sub(b"", output) if b"\x1b" in output else output).translate(None, _CONTROL)


def decode(line: bytes) -> tuple[str, bool]:
    """A line's text, and whether the next line was drawn over it, as a progress bar does."""
    drawn_over = line.endswith(_DRAWN_OVER)
    return line[-_LONGEST_LINE : -1 if drawn_over else None].decode(errors="replace"), drawn_over


class Segment(NamedTuple):
    """Some unimportant lines, then a key line.

    `lead_in` is the last few lines before it, even from an earlier chunk.
    """

    other: bytes
    lead_in: list[bytes]
    key: bytes | None


class Lines:
    """A key line has one of the keywords, matches the sweep's pattern, or may be a row of a table.

    Only key lines and their lead-ins decide the curve. They are found by searching whole chunks, which is fast, and
    they do not depend on how the output is cut into chunks. The caller may skip the other lines in a flood.
    """

    def __init__(self, keywords: Sequence[str], pattern: re.Pattern[str] | None, in_table: Callable[[], bool]) -> None:
        self._keywords = {keyword.encode(errors="replace").lower() for keyword in keywords if keyword}
        self._pattern = pattern
        self._in_table = in_table
        self._rest = b""
        self._lead_in: list[bytes] = []

    def feed(self, chunk: bytes) -> Iterator[Segment]:
        """The lines that are now whole. Of a line that is too long, only the end is kept."""
        output = self._rest + chunk
        # A return at the very end may be the first half of a line ending.
        cut = max(output.rfind(b"\n"), output.rfind(b"\r", 0, -1)) + 1
        self._rest = output[cut:][-_LONGEST_LINE:]
        data = _plain(output[:cut])
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", _DRAWN_OVER + b"\n")
        position = 0
        for start in (*sorted(self._key_starts(data)), len(data)):
            while position < start and self._in_table() and (row := _TWO_CELLS.search(data, position, start)):
                segment, position = self._segment(data, position, data.rfind(b"\n", 0, row.start()) + 1)
                yield segment
            segment, position = self._segment(data, position, start)
            yield segment

    def _key_starts(self, data: bytes) -> set[int]:
        starts = set()
        lowered = data.lower()
        for keyword in self._keywords:
            found = lowered.find(keyword)
            while found >= 0:
                starts.add(lowered.rfind(b"\n", 0, found) + 1)
                found = lowered.find(keyword, lowered.index(b"\n", found) + 1)
        if self._pattern:
            start, search = 0, self._pattern.search
            for line in data.split(b"\n")[:-1]:
                if search(line[-_LONGEST_LINE:].rstrip(_DRAWN_OVER).decode(errors="replace")):
                    starts.add(start)
                start += len(line) + 1
        return starts

    def _segment(self, data: bytes, position: int, start: int) -> tuple[Segment, int]:
        other = data[position:start]
        if other:
            self._lead_in = (self._lead_in + other[:-1].rsplit(b"\n", _LEAD_IN))[-_LEAD_IN:]
        if start == len(data):
            return Segment(other, [], None), start
        end = data.index(b"\n", start)
        lead_in, self._lead_in = self._lead_in, []
        return Segment(other, lead_in, data[start:end]), end + 1
