"""The errors for an ambiguous log. Each quotes the lines, and names the setting that resolves it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hypersweep.agent.output.context import Value
from hypersweep.agent.output.steps import quote
from hypersweep.agent.output.vocabulary import PHASES

_QUOTED = 160
_CAPTURE = r"\W+?([-+]?(?:\.?\d[\d.eE+-]*|nan|inf))"
_FOLDS_FIX = (
    "If they are folds, set spec.folds and have the script train only the fold in ${fold}. Or set "
    "spec.objective.scoring to last"
)


class AmbiguousLog(Exception):
    """Two readings of the log could give different winners, so the sweep must halt."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message


def two_kinds(objective: str, one: Value, other: Value) -> AmbiguousLog:
    """The objective's name is printed in two places, and either could be the score."""
    where = "One line gives two values of" if one.line is other.line else "Two kinds of line give"
    choices = [f"to {_yaml(each)} for the {place}" for place, each in _patterns(objective, one, other)]
    fix = f"Set spec.metrics.pattern {', or '.join(choices)}." if choices else "Print them under different names."
    return AmbiguousLog(
        "AmbiguousMetric", f"{where} {objective!r}, and either could be the score:{_lines(one, other)}{fix}"
    )


def late_value(objective: str, curve: Value, late: Value) -> AmbiguousLog:
    """One more value comes after the last step, as from a final evaluation."""
    patterns = dict(_patterns(objective, curve, late))
    other = f" To score by the first kind, set spec.metrics.pattern to {_yaml(patterns['first'])}." if (
        "first" in patterns
    ) else ""  # fmt: skip
    return AmbiguousLog(
        "FinalEvaluation",
        f"After its last step, the script printed another value of {objective!r}:{_lines(curve, late)}"
        f"To score each trial by that final value, set spec.objective.scoring to last.{other}",
    )


def folds(objective: str, one: Value, other: Value) -> AmbiguousLog:
    """The script trains all of the folds itself, one after another."""
    word = other.fold.word if other.fold else "fold"
    return AmbiguousLog(
        "SeveralFolds",
        f"The script starts again with each {word}, so its best {objective!r} would be that of the luckiest {word}:"
        f"{_lines(one, other)}{_FOLDS_FIX}, which scores a trial by the mean of its {word}s.",
    )


def repeated_runs(objective: str, end: Value, start: Value) -> AmbiguousLog:
    """The script trains from scratch several times, and does not say why."""
    return AmbiguousLog(
        "SeveralFolds",
        f"The epochs start again and {objective!r} falls back, so its best would be that of the luckiest run:"
        f"{_lines(end, start)}{_FOLDS_FIX}, which scores a trial by the last value that it prints.",
    )


def run_beyond_max_steps(max_steps: int, end: Value, start: Value) -> AmbiguousLog:
    """`maxSteps` was set to the length of the first run alone."""
    return AmbiguousLog(
        "SeveralRuns",
        f"The script starts a second run after step {max_steps}, which spec.scheduler.maxSteps makes its last:"
        f"{_lines(end, start)}Steps count on through all runs: raise maxSteps to their sum, or remove it. "
        "If the runs are folds, set spec.folds and have the script train only the fold in ${fold}.",
    )


def _lines(one: Value, other: Value) -> str:
    lines = dict.fromkeys(quote(value, _QUOTED) for value in (one, other))
    return "".join(f"\n  {line}" for line in lines) + "\n"


def _yaml(pattern: str) -> str:
    return "'" + pattern.replace("'", "''") + "'"


def _patterns(objective: str, one: Value, other: Value) -> Iterator[tuple[str, str]]:
    """For each of the two values, a `spec.metrics.pattern` that is checked to capture it and not the other."""
    for place, wanted, unwanted in (("first", one, other), ("second", other, one)):
        for pattern in _candidates(objective, wanted):
            if _captured(pattern, wanted) == [wanted.number.written] and (
                wanted.line is unwanted.line or not _captured(pattern, unwanted)
            ):
                yield place, pattern
                break


def _captured(pattern: str, value: Value) -> list[str]:
    return [found.rstrip(".") for found in re.findall(pattern, value.line.printed[:2000])]


def _candidates(objective: str, value: Value) -> Iterator[str]:
    mention = value.number.mention
    start = mention.match.start(mention.group)
    before = value.line.text[:start]
    if start > 1000:
        return
    name = re.search(r"([^\W\d][\w/@.-]*)\W*$", before)
    ending = r"\b" + re.escape(objective if objective in before or not name else name[1]).replace("\\ ", " ")
    ending += rf"[^(]*\( *{_CAPTURE[4:]}" if value.number.is_running_mean else _CAPTURE
    words = [word for word in re.findall(r"(?<![\w/.])[^\W\d]\w*", before) if word not in objective][:20]
    for word in sorted(words, key=lambda word: word.lower().rstrip("_0123456789") not in PHASES):
        yield rf"\b{word}\b.*?{ending}"
    # The whole start of the line, for one that has no word of its own.
    head = before[: before.rfind(objective)] if objective in before else ""
    yield "^" + r"\W*".join(
        ["", *(r"\w+" if re.search(r"\d", each) else each for each in re.findall(r"\w+", head)[:12]), ending]
    )
    for word in re.findall(r"[^\W\d]\w{2,}", value.line.text[start : start + 200]):
        yield rf"{ending}(?=.*\b{word}\b)"
