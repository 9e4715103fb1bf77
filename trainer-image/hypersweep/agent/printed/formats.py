"""Finds metrics, and the step that they belong to, in one line of output."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

_DIGITS = r"\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d{1,64})?|\d{1,64}(?:\.\d{0,64})?|\.\d{1,64}"
_NUMBER = rf"[-+]?(?:(?:{_DIGITS})(?:[eE][-+]?\d{{1,3}})?|(?i:nan|inf(?:inity)?)\b)"
# What must not follow keeps 12:30:05, 1.2.3, 2030-01-31 and 3f9a from being read as numbers.
_VALUE = (
    r"""["']?(?:[A-Za-z_][\w.]{0,24}\(\[?|\[(?=[^,\]]{1,40}\]))?"""
    rf"(?P<value>{_NUMBER})(?:/(?P<whole>\d{{1,18}}))?(?![.:-]?\d|,\d{{3}}(?!\d)|(?!m?s\b)[A-Za-z_])"
)
_SIGN = r"""["']?[ \t]{0,40}[=:][ \t]{0,40}"""
_QUALIFIERS = "train|training|val|valid|validation|test|testing|eval|dev|best|final"
_START = r"(?<![\w/.@])(?<!\w-)"
_NAME = rf"(?:(?i:{_QUALIFIERS}) )?[^\W\d][\w/.@-]{{0,255}}(?:\[[^\[\]]{{1,64}}\]|\([^()=:]{{1,64}}\))?"
_PAIR = re.compile(rf"""(?:(?<=["'])(?P<quoted>[^"'=:,]{{1,256}})(?=["'])|{_START}(?P<name>{_NAME})){_SIGN}{_VALUE}""")
_QUALIFIED = re.compile(rf"\b(?:{_QUALIFIERS}) $", re.IGNORECASE)
_ANY_VALUE = re.compile(_VALUE)
_EPOCH_NAMES = r"(?i:(?:current_|train/)?epoch)"
_STEP_NAMES = r"(?i:(?:global_)?step|iter|iteration)"
_BAR = re.compile(r"\d%\|[^|]{0,400}\| ?(?P<count>\d{1,12})/(?P<total>\d{1,12}) \[")
_PROGRESS = re.compile(r"(?<![\w/.])(\d{1,12}) ?/ ?(\d{1,12})(?![\d/])|\b(?i:batch|step|iter|iteration)\W{1,3}\d")


class Count(NamedTuple):
    """A line's epoch or step. `number` is an int only if it was written as one.

    An epoch, or what the sweep names in its place, also holds for the lines that follow. One that is not `sure` could
    be a setting, as in a script's dump of its arguments.
    """

    number: float
    total: int | None
    is_epoch: bool
    sure: bool


class Line(NamedTuple):
    """What a line says. It is `provisional` if it tells of a step that is still under way."""

    metrics: dict[str, float]
    position: Count | None
    provisional: bool
    ends_bar: bool = False


class Formats:
    """Every pattern of ours is bounded, so that time grows with a line's length and no faster."""

    def __init__(self, objective: str, pattern: str | None, step_name: str | None, max_steps: int | None) -> None:
        self._objective = objective
        self._max_steps = max_steps
        self._step_name = step_name
        self._literal = re.compile(rf"{_START}{re.escape(objective)}(?:{_SIGN}|(?P<bare>[ \t]{{1,40}})){_VALUE}")
        self._pattern = re.compile(pattern) if pattern else None
        if self._pattern and self._pattern.groups == 0:
            raise ValueError(f"spec.metrics.pattern is {pattern!r}, which has no group: put the value in brackets.")
        names = [re.escape(step_name)] if step_name else [_EPOCH_NAMES, _STEP_NAMES]
        self._counters = [
            re.compile(
                rf"""{_START}{name}["']?[ \t]{{0,8}}[=:#]?[ \t]{{0,8}}["'\[(]?[ \t]{{0,8}}"""
                r"(?P<number>\d{1,12}(?:\.\d{1,20})?(?:e-\d{1,2})?)(?![\d%]|\.\d)"
                r"(?: ?(?:/|of) {0,8}(?P<total>\d{1,12}))?"
            )
            for name in names
        ]
        self._keyword = (step_name or "epoch").lower()

    def may_matter(self, text: str) -> bool:
        """A quick test that passes any text with the objective or an epoch."""
        if self._pattern and any(map(self._pattern.search, text.splitlines())):
            return True
        return self._objective in text or self._keyword in text.lower()

    def read(self, text: str, drawn_over: bool) -> Line:
        """Reads one line."""
        bar = _BAR.search(text) if "%|" in text else None
        count, rest = self._count(text)
        if bar and not count and (self._keyword in text[: bar.start()].lower() or int(bar["total"]) == self._max_steps):
            # A bar over the epochs shows the values of those that it has counted.
            count = Count(int(bar["count"]), int(bar["total"]), True, True) if int(bar["count"]) else None
            return Line(self._metrics(text) if count else {}, count, True)
        provisional = drawn_over or bar is not None
        if not provisional and (count is None or count.is_epoch):
            # Accuracy: 9900/10000 is a value, not a position.
            progress = _PROGRESS.search(self._literal.sub("", rest))
            provisional = progress is not None and (progress[1] is None or int(progress[1]) < int(progress[2]))
        return Line(self._metrics(text), count, provisional, bar is not None and not drawn_over)

    def _count(self, text: str) -> tuple[Count | None, str]:
        for counter in self._counters:
            if match := counter.search(text):
                number = int(match["number"]) if match["number"].isdecimal() else float(match["number"])
                total = int(match["total"]) if match["total"] else None
                sure = bool(self._step_name or number <= 1 or total or not re.search("[=:]", match[0]))
                return Count(number, total, counter is self._counters[0], sure), text[: match.start()] + text[
                    match.end() :
                ]
        return None, text

    def _metrics(self, text: str) -> dict[str, float]:
        if self._pattern:
            return self._custom(self._pattern, text)
        metrics = _json_metrics(text)
        if metrics is not None:
            return metrics
        metrics = {match["quoted"] or match["name"]: _number(match) for match in _PAIR.finditer(text)}
        if self._objective in text and self._objective not in metrics:
            for match in self._literal.finditer(text):
                qualified = _QUALIFIED.search(text, max(0, match.start() - 16), match.start())
                # Without a sign, as in "val loss 0.31", only a fraction is surely a value.
                if not qualified and (not match["bare"] or not match["value"].isdecimal()):
                    metrics[self._objective] = _number(match)
        return metrics

    def _custom(self, pattern: re.Pattern[str], text: str) -> dict[str, float]:
        metrics = {}
        for match in pattern.finditer(text):
            name, value = (self._objective, match[1]) if pattern.groups == 1 else (match[1], match[2])
            if name and value and (number := _ANY_VALUE.match(value.strip())):
                metrics[name.strip()] = _number(number)
        return metrics


def _number(match: re.Match[str]) -> float:
    value = float(match["value"].replace(",", ""))
    return value / int(match["whole"]) if match["whole"] and int(match["whole"]) else value


def _json_metrics(text: str) -> dict[str, float] | None:
    """The numbers of a line that is a flat JSON object, whose names may hold any character."""
    if not text.startswith('{"') or text.count("{") > 1:
        return None
    try:
        document = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
    except (ValueError, RecursionError):
        return None
    values = {name: _ANY_VALUE.match(value) for name, value in document.items() if isinstance(value, str)}
    return {name: _number(match) for name, match in values.items() if match and len(match.string) <= match.end() + 1}
