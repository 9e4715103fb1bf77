"""The words in a log that say what a value is, such as "validation", "best" and "pretrained"."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import IntEnum

from hypersweep._lazy_regex import lazy_regex


class Phase(IntEnum):
    """The part of an epoch that a value comes from. If several print the objective, the highest is used."""

    TRAINING = 0
    UNKNOWN = 1
    TEST = 2
    VALIDATION = 3


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


PHASES = {
    **dict.fromkeys(_set("train training trn"), Phase.TRAINING),
    **dict.fromkeys(_set("test testing"), Phase.TEST),
    **dict.fromkeys(
        _set("val valid validate validation validating eval evaluate evaluation evaluating dev holdout"),
        Phase.VALIDATION,
    ),
}
# They differ from line to line, and say nothing of the value.
LOG_WORDS = _set(
    "info debug warning i am pm utc mon tue wed thu fri sat sun jan feb mar apr may jun jul aug sep oct nov dec"
)
# With a phase, they make a heading such as "Running validation" or "Test results:".
HEADING_WORDS = _set("running start starting on the set data dataloader phase result results metrics error model")
# The value is not from this training.
OTHER_MODEL = _set("pretrained baseline untrained zeroshot teacher sanity before initial")
LOADED = OTHER_MODEL | _set("load loaded loading resume resumed resuming restored restoring previous reference target")
BEST = _set("best highest lowest")
MEAN = _set("mean avg average averaged overall cv oof cross crossvalidation")
SPREAD = BEST | _set("min max minimum maximum std stdev stddev deviation variance worst")
# The value is for a part of the data.
PART = _set("rank class client shard")
FINISHED = _set("done finished complete completed ended took")
NEXT_STAGE = _set("finetune finetuning unfreeze unfreezing unfrozen stage")

_TOKEN = lazy_regex(r"""[^\s,;|\[\](){}<>"'=:*#!]+""")
_WORD = lazy_regex(r"([^\W\d]+(?:-[^\W\d]+)*?)(?:[_-]?\d{1,2})?\.{0,9}")
_JOINED = lazy_regex(r"\b(pre|zero|fine)[- ](?=train|shot|tun)")


def words_in(text: str) -> tuple[str, ...]:
    """The text's ordinary words in lower case, without paths, ids and numbers."""
    words: list[str] = []
    for token in _TOKEN.findall(_JOINED.sub(r"\1", text.lower())):
        match = _WORD.fullmatch(token) if len(token) <= 40 else None
        # The number is part of an id such as "a7", but not of a data set such as "valid_1".
        if match and (match[1].strip("_") in PHASES or match[1] == token.rstrip(".")):
            words += [word for word in re.split("[-_]", match[1]) if word and word not in LOG_WORDS]
    return tuple(words)


def last_phase(words: Iterable[str]) -> Phase:
    """The phase that is named last, which is the one nearest to a value that follows."""
    phase = Phase.UNKNOWN
    for word in words:
        phase = PHASES.get(word, phase)
    return phase


def name_phase(name: str) -> Phase:
    """The phase that a metric's own name gives, as `val_loss` and `validation_0-rmse` do."""
    return last_phase(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
