"""Parses one log line into its metrics and counters, without looking at the lines around it."""

from __future__ import annotations

import contextlib
import json
import re
from enum import IntEnum
from typing import NamedTuple

from hypersweep._lazy_regex import lazy_regex
from hypersweep.agent.output.line_patterns import ANY_VALUE, PAIR, Layout, Mention, Syntax

_MASK_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
_CACHED_BYTES = 2**19
_REST_OF_NUMBER = lazy_regex(r"\d{0,64}(?:\.\d{1,64})?(?:[eE][-+]?\d{1,3})?")
_FACTORS = {"k": 1000, "K": 1000, "M": 1_000_000}


class Unit(IntEnum):
    """What a counter counts. If a log has several counters, the one with the highest unit numbers the steps."""

    ROUND = 1
    STEP = 2
    EPOCH = 3


class Count(NamedTuple):
    """A counter's value, as in "epoch 3/10". `number` is an int only if it was written as one."""

    unit: Unit
    number: float
    total: int | None


class Number(NamedTuple):
    """A value of the objective, as it was written."""

    value: float
    written: str
    mention: Mention
    is_running_mean: bool


class ParsedLine(NamedTuple):
    """One line. `epoch` is the counter that also holds for later lines, which `stepName` can name."""

    printed: str
    text: str
    """The line as it was parsed, which for a table's row has the names from its header."""
    drawn_over: bool
    layout: Layout
    metrics: dict[str, float]
    numbers: list[Number]
    epoch: Count | None
    step: Count | None
    round: Count | None
    progress: Count | None


class Parser:
    """Most lines repeat an earlier one with other digits, so each layout is worked out once."""

    def __init__(self, objective: str, pattern: re.Pattern[str] | None, step_name: str | None) -> None:
        self._objective = objective
        self._pattern = pattern
        self._syntax = Syntax(objective, pattern, step_name)
        self._unit = Unit.EPOCH if "epoch" in (step_name or "epoch").lower() else Unit.STEP
        self._layouts: dict[tuple[bytes, int, int], Layout] = {}
        self._cached = 0

    def parse(self, printed: str, text: str, drawn_over: bool) -> ParsedLine:
        """Reads one line."""
        if "\\u" in text and text.startswith("{"):
            with contextlib.suppress(ValueError, RecursionError):
                text = json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace").decode()
        layout = self._layout(text)
        step, progress = _count(text, layout.step, Unit.STEP), _count(text, layout.progress, Unit.STEP)
        if progress and progress.total is not None and progress.number > progress.total:
            progress = None
        in_batches = bool(progress or step)
        if self._pattern:
            metrics, numbers = self._captured(self._pattern, text, layout)
        else:
            metrics = {_cut(text, match, name): _value(text, match, in_batches)[0] for match, name in layout.pairs}
            numbers = []
            for mention in layout.mentions:
                value, written, is_mean = _value(text, mention.match, in_batches)
                numbers.append(Number(value, written, mention, is_mean))
        metrics.pop(self._objective, None)
        epoch, round = _count(text, layout.epoch, self._unit), _count(text, layout.round, Unit.ROUND)
        return ParsedLine(printed, text, drawn_over, layout, metrics, numbers, epoch, step, round, progress)

    def other_metrics(self, text: str) -> dict[str, float]:
        """The names and values of a line that cannot affect the curve."""
        if self._pattern or not ("=" in text or ":" in text):
            return {}
        return {match["quoted"] or match["name"]: _value(text, match, "/" in text)[0] for match in PAIR.finditer(text)}

    def _layout(self, text: str) -> Layout:
        # The objective's name may have digits, as Acc@1 has. A user's pattern may tell any two digits apart.
        shape = text.encode() if self._pattern else text.encode().translate(_MASK_DIGITS)
        key = shape, text.find(self._objective), text.rfind(self._objective)
        layout = self._layouts.get(key)
        if layout is None:
            self._cached += len(shape)
            if self._cached > _CACHED_BYTES:
                self._layouts, self._cached = {}, len(shape)
            layout = self._layouts[key] = self._syntax.layout(text)
        return layout

    def _captured(self, pattern: re.Pattern[str], text: str, layout: Layout) -> tuple[dict[str, float], list[Number]]:
        numbers = [
            Number(*found, mention, False)
            for mention in layout.mentions
            if (found := _capture(text, mention.match, mention.group))
        ]
        matches = pattern.finditer(text) if pattern.groups > 1 else ()
        metrics = {match[1].strip(): found[0] for match in matches if match[1] and (found := _capture(text, match, 2))}
        return metrics, numbers


def _cut(text: str, match: re.Match[str], group: str) -> str:
    """The text at the group's position. The match may be from another line that has the same layout."""
    start, end = match.span(group)
    return text[start:end]


def _plain_value(text: str, match: re.Match[str]) -> tuple[float, str]:
    written, whole = _cut(text, match, "value"), _cut(text, match, "whole")
    value = float(written.replace(",", ""))
    return (value / int(whole), repr(value / int(whole))) if whole and int(whole) else (value, written)


def _value(text: str, match: re.Match[str], in_batches: bool) -> tuple[float, str, bool]:
    if match.lastgroup == "value":
        written = text[match.start("value") : match.end("value")]
        return float(written.replace(",", "")), written, False
    value, written = _plain_value(text, match)
    mean = _cut(text, match, "mean")
    # In "0.85 (0.02)" the brackets hold a standard deviation, not the mean of the batches so far.
    if mean and (match["named"] or (in_batches and not abs(float(mean)) < abs(value) / 8)):
        return float(mean), mean, True
    return value, written, False


def _capture(text: str, match: re.Match[str], group: int | str) -> tuple[float, str] | None:
    captured = (match[group] or "").strip()
    # A group such as ([\d.]+) stops short in 1e-05, and (\d+) in 0.61.
    rest = _REST_OF_NUMBER.match(text, match.end(group)) if (match[group] or "")[-1:].isdecimal() else None
    captured += rest[0] if rest else ""
    number = ANY_VALUE.match(captured)
    return _plain_value(captured, number) if number else None


def _count(text: str, match: re.Match[str] | None, unit: Unit) -> Count | None:
    if match is None:
        return None
    total = match["total"] and _cut(text, match, "total")
    return Count(
        unit, _counted(text[match.start("number") : match.end("number")]), int(_counted(total)) if total else None
    )


def _counted(written: str) -> float:
    if written.isdecimal():
        return int(written)
    digits = written.replace(",", "").replace("_", "")
    if digits[-1] in _FACTORS:
        return round(float(digits[:-1]) * _FACTORS[digits[-1]])
    return int(digits) if digits.isdecimal() else float(digits)
