"""The regular expressions that find the metrics, counters and words in a log line.

Every pattern of ours is bounded, so that time grows with a line's length and no faster.
"""

from __future__ import annotations

import re
from itertools import islice
from typing import NamedTuple

from hypersweep._lazy_regex import lazy_regex
from hypersweep.agent.output.vocabulary import (
    HEADING_WORDS,
    OTHER_MODEL,
    PHASES,
    Phase,
    last_phase,
    name_phase,
    words_in,
)

_DIGITS = r"\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d{1,64})?|\d{1,64}(?:\.\d{0,64})?|\.\d{1,64}"
_NUMBER = rf"[-+]?(?:(?:{_DIGITS})(?:[eE][-+]?\d{{1,3}})?|(?ai:nan|inf(?:inity)?)\b)"
# What must not follow keeps 12:30:05, 1.2.3, 2030-01-31 and 3f9a from being read as numbers.
_VALUE = (
    r"""["']?(?:[A-Za-z_][\w.]{0,24}\(\[?|\[(?=[^,\]/]{1,40}\]))?"""
    rf"(?P<value>{_NUMBER})(?:/(?P<whole>\d{{1,18}}))?(?![.:-]?\d|,\d{{3}}(?!\d)|(?!m?s\b)[A-Za-z_])"
)
_MEAN = r"(?:%? {0,4}\((?P<named>(?i:avg|mean|average)[.:=]?)? {0,8}(?P<mean>-?\d{1,12}\.\d{1,20}(?:e[-+]?\d\d)?)%?\))?"
_SIGN = r"""["']?[ \t]{0,40}[=:][ \t]{0,40}"""
_QUALIFIERS = "train|training|val|valid|validation|test|testing|eval|dev|best"
_START = r"(?<![\w/.@])(?<!\w-)"
_NAME = (
    rf"(?P<qualifier>(?i:{_QUALIFIERS}) |\w{{1,32}}'s )?"
    r"[^\W\d][\w/.@-]{0,255}(?:\[[^\[\]]{1,64}\]|\([^()=:]{1,64}\))?"
)
PAIR = lazy_regex(
    rf"""(?:(?<=["'])(?<!\w')(?P<quoted>[^"'=:,]{{1,256}})(?=["'])|{_START}(?P<name>{_NAME})){_SIGN}{_VALUE}{_MEAN}"""
)
_BARE_PAIR = lazy_regex(
    rf"{_START}(?P<qualified>(?:(?i:{_QUALIFIERS}) )?(?P<name>[^\W\d][\w/@-]{{0,64}})) {{1,8}}-?\d{{1,12}}\.\d"
)
_QUALIFIED = lazy_regex(rf"\b(?:{_QUALIFIERS}) $", re.IGNORECASE)
ANY_VALUE = lazy_regex(_VALUE)

_COUNT = r"(?:\d{1,3}(?:[,_]\d{3}){1,3}(?![\d.])|\d{1,12})"
_OF = rf"(?: ?(?:/|of) {{0,8}}(?P<total>{_COUNT}[kKM]?))?"
_EPOCH_NAMES = r"(?i:(?:current_|train/)?epoch|ep)"
_STEP_NAMES = r"(?i:(?:train/)?(?:global_)?step|iter|iteration)"
# With no word for it, as in "Train: 3 [ 50/390]", "[3/10][50/390]" and "[3,  200]".
_UNNAMED_EPOCH = lazy_regex(
    r"(?:\b(?i:train(?:ing)?): {1,4}(?=\d{1,6} \[ {0,8}\d{1,12}/)|\[ {0,4}(?=\d{1,6}/\d{1,6}\] ?\[ {0,8}\d{1,12}/)"
    r"|^\[(?=\d{1,6}, {1,8}\d{1,12}\] {1,4}[A-Za-z]))(?P<number>\d{1,6})(?:/(?P<total>\d{1,6}))?"
)
# Boosting rounds and the like: "[50]", "50:", "[50/300]" or "50/300". Keras's "50/300 - " counts batches.
_ROUND = lazy_regex(
    r"(?:(?P<open>\[) {0,8}|^ {0,8})(?P<number>\d{1,9})(?:/(?P<total>\d{1,9}))?"
    r"(?(open)\]|(?(total):?(?=\s)(?! {1,4}[-\[━])|:(?=\s)))"
)
_FOLD = lazy_regex(
    rf"{_START}(?:(?P<ordinal>\d{{1,2}})(?:st|nd|rd|th|-) ?(?=(?i:fold)\b))?"
    r"(?P<word>(?i:(?:k-?|cv_)?fold|split|seed|run|repeat|repetition|cv))"
    r"""(?(ordinal)|(?:(?:[ _](?:no\.?|id|idx|number))?["']?[ =:#_\[-]{0,4}(?P<number>\d{1,10})(?![\w%-]|\.\d)"""
    r"(?: ?/ ?\d{1,4})?|(?<=\[CV)\]))"
)
_DATE = lazy_regex(r"(?<![\d/])\d\d?/\d\d?(?=[ ,T_-]{1,3}\d\d:\d\d)")
_BAR = lazy_regex(r"\d%\|[^|]{0,400}\| ?(?P<number>\d{1,12})/(?P<total>\d{1,12}) \[[^,\]]{0,40}")
_PROGRESS = lazy_regex(
    r"(?P<word>\b(?i:(?:mini)?batch|batch_idx)\W{1,3}|^ {2,7}, {1,8})?"
    rf"(?<![\w/.])(?P<number>{_COUNT})(?: ?/ {{0,8}}(?P<total>{_COUNT})|(?(word)|(?!)))(?![\d/]|\.\d)"
)
_RATIO_NAME = lazy_regex(r"([^\W\d]{1,32})[ :=]{1,8}$")
_BATCH_WORDS = frozenset(("it", "progress", *PHASES))
_PHASE_AFTER = lazy_regex(
    r"""(?:[(\[]|\bon (?:the )?|(?:mode|phase|split|stage|set)["']?[=:] ?["']?)(\w+)\b(?! ?[\w=:])"""
)
_MOST_MENTIONS = 16


class Mention(NamedTuple):
    """One value of the objective on a line. `label` has the words before it that are no metric's name."""

    match: re.Match[str]
    group: int | str
    label: tuple[str, ...]
    phase: Phase
    of_other_model: bool


class Layout(NamedTuple):
    """The positions of a line's parts. Lines that differ only in their digits share a layout."""

    pairs: list[tuple[re.Match[str], str]]
    bare_pairs: list[re.Match[str]]
    """As in "val loss 0.31". Only the objective is read from these, but their names can be suggested."""
    mentions: list[Mention]
    epoch: re.Match[str] | None
    step: re.Match[str] | None
    round: re.Match[str] | None
    fold: re.Match[str] | None
    progress: re.Match[str] | None
    bar: bool
    words: tuple[str, ...]
    heading: Phase
    """The phase that a line such as "Validating..." opens."""
    trains: bool
    """Whether it has a training loss."""


def _counter(names: str) -> re.Pattern[str]:
    return lazy_regex(
        rf"{_START}(?<!(?i:per) )(?<!(?i:best|each) )(?<!(?i:every) ){names}(?P<phase>\([a-z]{{3,10}}\))?"
        r"""["']?[ \t]{0,40}(?P<sign>[=:])?#?[ \t]{0,40}["'\[(]?[ \t]{0,8}"""
        rf"(?P<number>{_COUNT}(?:\.\d{{1,20}})?(?:e-\d{{1,2}}|[kKM]\b)?)(?![\d%]|\.\d|:\d\d|m?s\b){_OF}"
    )


class Syntax:
    """Finds a line's layout, given the sweep's objective and its optional `pattern` and `stepName`."""

    def __init__(self, objective: str, pattern: re.Pattern[str] | None, step_name: str | None) -> None:
        self._objective = objective
        self._pattern = pattern
        self._literal = lazy_regex(rf"{_START}{re.escape(objective)}(?:{_SIGN}|(?P<bare>[ \t]{{1,40}})){_VALUE}{_MEAN}")
        self._named = _counter(re.escape(step_name)) if step_name else None
        self._epoch, self._step = _counter(_EPOCH_NAMES), _counter(_STEP_NAMES)

    def layout(self, text: str) -> Layout:
        """Parses one line."""
        epoch = self._named.search(text) if self._named else self._epoch.search(text) or _UNNAMED_EPOCH.search(text)
        step, fold = self._step.search(text), _FOLD.search(text)
        bar = _BAR.search(text) if "%|" in text else None
        if step and epoch and step.span() == epoch.span():
            step = None
        pairs = [(match, "quoted" if match["quoted"] else "name") for match in PAIR.finditer(text)]
        found = list(islice(self._find(text), _MOST_MENTIONS))
        counters = [each for each in (epoch, step, fold) if each]
        rest = _blank(text, [each.span() for each in (*counters, *_DATE.finditer(text))])
        progress = bar or _progress(_blank(rest, [match.span(group) for match, group in found]), found)
        if progress:
            pairs = [pair for pair in pairs if not progress.start() <= pair[0].end("value") - 1 < progress.end()]
        bare = list(_BARE_PAIR.finditer(rest))
        names = [match[group] for match, group in pairs] + [match["qualified"] for match in bare]
        label = _label(text, counters, [match for match, _ in pairs], bare, progress)
        # A file such as "weights/best.pt" counts as the word.
        words = words_in(label) + (("best",) if "best" in label else ())
        first = found[0][0].start(found[0][1]) if found else 0
        round = _ROUND.search(_blank(text, [each.span() for each in counters]), 0, first)
        if round and (
            self._named or bar or words_in(text[: round.start()]) or _DATE.match(text, round.start("number"))
        ):
            round = None
        heading = last_phase(opening := words_in(label[: bar.start()]) if bar else words)
        if (names and not bar) or not all(word in PHASES or word in HEADING_WORDS for word in opening):
            heading = Phase.UNKNOWN
        trains = _has_training_loss(names, words, self._objective)
        mentions = _mentions(text, label, found)
        return Layout(pairs, bare, mentions, epoch, step, round, fold, progress, bool(bar), words, heading, trains)

    def _find(self, text: str) -> list[tuple[re.Match[str], int | str]]:
        if self._pattern:
            group = min(2, self._pattern.groups)
            matches = self._pattern.finditer(text)
            return [(each, group) for each in matches if group == 1 or (each[1] or "").strip() == self._objective]
        return [
            (match, "value")
            for match in (self._literal.finditer(text) if self._objective in text else ())
            # Without a sign, as in "val loss 0.31", only a fraction is surely a value.
            if not (match["bare"] and match["value"].isdecimal())
            and not _QUALIFIED.search(text, max(0, match.start() - 16), match.start())
        ]


def _blank(text: str, spans: list[tuple[int, int]]) -> str:
    parts, position = [], 0
    for start, end in sorted(spans):
        if end > position:
            start = max(start, position)
            parts += [text[position:start], " " * (end - start)]
            position = end
    return "".join([*parts, text[position:]])


def _progress(rest: str, found: list[tuple[re.Match[str], int | str]]) -> re.Match[str] | None:
    """How far the line is through its batches. Other ratios, such as "patience: 1/5", have a name or come late."""
    first = found[0][0].start(found[0][1]) if found else len(rest)
    for match in islice(_PROGRESS.finditer(rest), _MOST_MENTIONS):
        before = rest[max(0, match.start() - 40) : match.start()]
        name = _RATIO_NAME.search(before) if not match["word"] else None
        if before.rstrip().endswith("[") or (match.start() < first and (not name or name[1].lower() in _BATCH_WORDS)):
            return match
    return None


def _label(
    text: str,
    counters: list[re.Match[str]],
    pairs: list[re.Match[str]],
    bare: list[re.Match[str]],
    progress: re.Match[str] | None,
) -> str:
    """The line without its counters and metrics. Words for a phase stay, as in "Train Loss: 0.5 Acc: 0.9"."""
    spans = [progress.span()] if progress else []
    for match in counters:
        phase = match.span("phase") if match.groupdict().get("phase") else (match.end(), match.end())
        spans += [(match.start(), phase[0]), (phase[1], match.end())]
    for match in pairs:
        stays = match["qualifier"] and match["qualifier"].lower() != "best "
        spans.append((match.end("qualifier") if stays else match.start(), match.end()))
    spans += [(match.start("name"), match.end()) for match in bare if match["name"].lower() not in PHASES]
    return _blank(text, spans)


def _mentions(text: str, label: str, found: list[tuple[re.Match[str], int | str]]) -> list[Mention]:
    mentions, position, phase = [], 0, Phase.UNKNOWN
    after = text[found[-1][0].end() :] if len(found) == 1 else ""
    of_other_model = bool(after) and not OTHER_MODEL.isdisjoint(words_in(label[-len(after) :]))
    for match, group in found:
        words = words_in(
            label[position : match.start() if group == "value" else max(match.start(), match.start(group))]
        )
        position = match.end()
        if last_phase(words) == Phase.UNKNOWN:
            words += tuple(word for word in _PHASE_AFTER.findall(after.lower()) if word in PHASES)[:1]
        if last_phase(words) != Phase.UNKNOWN:
            phase = last_phase(words)
        mentions.append(Mention(match, group, words, phase, of_other_model))
    return mentions


def _has_training_loss(names: list[str], words: tuple[str, ...], objective: str) -> bool:
    # A line with the whole run's time sums up the training, and is no sign of more of it.
    if any("runtime" in name for name in names):
        return False
    phases = [name_phase(name) for name in names if "loss" in name.lower() and name != objective]
    opening = next((PHASES[word] for word in words if word in PHASES), Phase.UNKNOWN)
    return Phase.TRAINING in phases or (Phase.UNKNOWN in phases and opening <= Phase.UNKNOWN)
