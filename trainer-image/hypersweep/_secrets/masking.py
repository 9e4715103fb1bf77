"""Replaces secrets by `***`, in text and in a stream of output, however a program has spelt them."""

from __future__ import annotations

import binascii
import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

from hypersweep._lazy_regex import lazy_regex

MASK = "***"

# A Secret may also hold a user's name or a port. Hiding "1" or "true" would ruin a log and protect nothing.
_SHORTEST = 4
_NO_SECRET = lazy_regex(r"true|false|none|null|\W*|(.)\1*", re.IGNORECASE)
# A shorter value, or a number, is masked only as a whole word: "test" leaves "latest" alone, and 5432 leaves 0.5432.
_SHORTEST_INSIDE_A_WORD, _STRIDES = 8, (1, 2, 4)
# Looking up every word of the output takes about as long as this many searches.
_LOOK_UP_COST = 24
# Longer secrets are masked in pieces of this length, which bounds what a stream holds back.
_PIECE = 256
_SHORTEST_PART = 6
# Text is cut at its ends, at an ellipsis, inside quotes, and where a line wraps, perhaps in a box.
_CUT = "\\.\\.\\.|\N{HORIZONTAL ELLIPSIS}|['\"`\n]| *\N{BOX DRAWINGS LIGHT VERTICAL} *"
_CUT_AFTER = lazy_regex(rf"\Z|{_CUT}".encode())
_CUT_BEFORE = lazy_regex(rf"(?:\A|: |{_CUT})\Z".encode())
_WORD = 8

_Span = tuple[int, int]


class Mask:
    """Finds secrets in plain, escaped, URL-encoded or base64 form. More secrets hardly slow it down."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._spellings = {piece for secret in secrets for each in _spellings(secret) for piece in _pieces(each)}
        self._by_first_byte: dict[int, list[bytes]] = {}
        for each in self._spellings:
            self._by_first_byte.setdefault(each[0], []).append(each)
        self._longest = max(map(len, self._spellings), default=0)
        # A long spelling always covers one of every few 8-byte words of the output, so only those are looked up.
        # The others are searched for one by one.
        self._stride = min(_STRIDES, key=lambda stride: len(self._too_short(stride)) + _LOOK_UP_COST / stride)
        self._short = self._too_short(self._stride)
        if len(self._spellings - self._short) < _LOOK_UP_COST / self._stride:
            self._short = self._spellings
        self._by_word: dict[int, set[bytes]] = {}
        for each in self._spellings - self._short:
            for start in range(self._stride * _WORD):
                self._by_word.setdefault(memoryview(each[start : start + _WORD]).cast("Q")[0], set()).add(each)
        self._words = frozenset(self._by_word)

    def whole(self, text: str) -> str:
        """The text with each complete secret masked."""
        data = _encoded(text)
        return _replaced(data, self.find(data)).decode(errors="replace") if self._spellings else text

    def excerpt(self, text: str) -> str:
        """Like `whole`, for truncated text: also masks the part of a secret that is left beside a cut."""
        data = _encoded(text)
        spans = [*self.find(data), *self._cut_parts(data)]
        return _replaced(data, spans).decode(errors="replace") if spans else text

    def find(self, data: bytes) -> list[_Span]:
        """Where each secret starts and ends."""
        likely = set(self._short)
        if self._words:
            words = memoryview(data)[: len(data) - len(data) % _WORD].cast("Q")[:: self._stride]
            likely.update(*(self._by_word[word] for word in self._words.intersection(words)))
        spans = [(start, start + len(each)) for each in likely for start in _places(data, each)]
        return [span for span in spans if not _is_part_of_a_word(data, *span)]

    def unfinished(self, data: bytes) -> int:
        """The position from which the data may be the start of a secret, or its length if it cannot be."""
        # No spelling holds a line break.
        for start in range(max(len(data) - self._longest, data.rfind(b"\n") + 1), len(data)):
            for each in self._by_first_byte.get(data[start], ()):
                if each.startswith(data[start:]):
                    return start
        return len(data)

    def _too_short(self, stride: int) -> set[bytes]:
        return {each for each in self._spellings if len(each) < (stride + 1) * _WORD - 1}

    def _cut_parts(self, data: bytes) -> Iterator[_Span]:
        for each in self._spellings:
            if len(each) < _SHORTEST_INSIDE_A_WORD or each.isdigit():
                continue
            # Beside an ellipsis, even a few letters are known to be what a cut left.
            for length in range(2, _SHORTEST_PART if b"..." in data else 0):
                stubs = [(start, start + length) for start in _places(data, each[:length] + b"...")]
                stubs += [(start + 3, start + 3 + length) for start in _places(data, b"..." + each[-length:])]
                yield from (span for span in stubs if not _is_part_of_a_word(data, *span))
            for start in _places(data, each[:_SHORTEST_PART]):
                end = start + _shared_length(data[start : start + len(each)], each)
                if _CUT_AFTER.match(data, end):
                    yield start, end
            for last in _places(data, each[-_SHORTEST_PART:]):
                end = last + _SHORTEST_PART
                start = end - _shared_length(data[max(0, end - len(each)) : end][::-1], each[::-1])
                if _CUT_BEFORE.search(data, max(0, start - 80), start):
                    yield start, end


class MaskedStream:
    """One process's output. What may be the start of a secret is held back until the next chunk decides."""

    def __init__(self) -> None:
        self._held = b""
        self._before = b""

    def feed(self, chunk: bytes, mask: Mask) -> bytes:
        """The output that is safe to pass on. An empty chunk is the end, and releases all that was held."""
        data = self._before + self._held + chunk
        done = len(self._before)
        spans = [span for span in mask.find(data) if span[0] >= done]
        end = max(done, mask.unfinished(data)) if chunk else len(data)
        for start, stop in sorted(spans, reverse=True):
            if start < end < stop:
                end = start
        # The last bytes that were passed on say whether the next begin a word.
        self._before, self._held = data[max(0, end - 2) : end], data[end:]
        return _replaced(data[:end], [span for span in spans if span[1] <= end])[done:]


def _spellings(secret: str) -> Iterator[bytes]:
    """The forms in which a secret may be printed. Each line counts alone, since a logger may prefix every line."""
    texts = {secret.strip(), *(line.strip() for line in secret.splitlines())}
    for text in texts:
        if len(text) < _SHORTEST or _NO_SECRET.fullmatch(text):
            continue
        data = _encoded(text)
        escaped = {repr(text)[1:-1], repr(f'"{text}')[2:-1], repr(data)[2:-1], text.replace("'", "'\"'\"'")}
        escaped |= {json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
        escaped |= {json.dumps(text)[1:-1].replace("/", "\\/"), quote(data), quote(data, safe=""), quote_plus(data)}
        yield from (_encoded(each) for each in (text, *escaped) if "\n" not in each)
        if text == secret.strip():
            yield from _in_base64(data)


def _pieces(data: bytes) -> list[bytes]:
    return [data[-_PIECE:], *(data[start : start + _PIECE] for start in range(0, len(data) - _PIECE, _PIECE))]


def _in_base64(data: bytes) -> Iterator[bytes]:
    """The secret's base64 letters at each of its three alignments in longer encoded text, such as user:key."""
    for offset in range(3):
        letters = binascii.b2a_base64(bytes(offset) + data, newline=False)
        own = letters[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6]
        if len(own) >= _SHORTEST_INSIDE_A_WORD:
            yield from (own, own.replace(b"+", b"-").replace(b"/", b"_"))


def _encoded(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def _places(data: bytes, part: bytes) -> Iterator[int]:
    start = data.find(part)
    while start >= 0:
        yield start
        start = data.find(part, start + 1)


def _shared_length(first: bytes, second: bytes) -> int:
    """How many bytes the two have in common at their starts."""
    return next((place for place, (a, b) in enumerate(zip(first, second)) if a != b), min(len(first), len(second)))


def _is_part_of_a_word(data: bytes, start: int, end: int) -> bool:
    before, after = data[max(0, start - 2) : start], data[end : end + 1]
    if data[start:end].isdigit():
        return after.isdigit() or before.removesuffix(b".")[-1:].isdigit()
    return end - start < _SHORTEST_INSIDE_A_WORD and (after.isalnum() or before[-1:].isalnum())


def _replaced(data: bytes, spans: Iterable[_Span]) -> bytes:
    parts: list[bytes] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not parts:
            parts += [data[done:start], MASK.encode()]
        done = max(done, end)
    return b"".join([*parts, data[done:]])
