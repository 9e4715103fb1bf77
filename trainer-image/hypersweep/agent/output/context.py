"""Tracks the epoch, phase and fold that the log is in, and attaches them to each value of the objective."""

from __future__ import annotations

import math
import time
from typing import NamedTuple

from hypersweep.agent.output.parse_line import Count, Number, ParsedLine, Unit
from hypersweep.agent.output.vocabulary import (
    BEST,
    FINISHED,
    LOADED,
    OTHER_MODEL,
    PHASES,
    Phase,
    last_phase,
    name_phase,
)

_MOST_WORDS = 256


class Fold(NamedTuple):
    """A label such as "fold 2" or "seed 43"."""

    word: str
    number: int


class Kind(NamedTuple):
    """What a value's line looks like. Values of one kind most likely come from the same `print` in the script."""

    label: tuple[str, ...]
    phase: Phase
    own_unit: Unit | None
    """The unit of the counter on the line itself, as opposed to one from an earlier heading."""
    of_other_model: bool


class Since(NamedTuple):
    """What was printed between the previous value of the objective and this one."""

    words: set[str]
    training: bool
    validation: bool
    restart: bool


class Value(NamedTuple):
    """A value of the objective, with all that decides whether it is on the curve, and where."""

    number: Number
    line: ParsedLine
    kind: Kind
    counter: Count | None
    from_zero: bool
    """Whether lines without the objective have shown that `counter` starts at 0."""
    progress: Count | None
    """Set if it is the value of a batch, or of the batches so far."""
    complete: bool
    fold: Fold | None
    since: Since
    at: float

    @property
    def priority(self) -> tuple[Phase, bool]:
        """Validation is preferred to training, and an epoch's summary to its batches."""
        return self.kind.phase, self.progress is None

    @property
    def held_out(self) -> bool:
        """Whether it comes from an evaluation."""
        return self.kind.phase > Phase.UNKNOWN

    @property
    def is_best(self) -> bool:
        """Whether the line recalls the best value so far."""
        return not BEST.isdisjoint(self.kind.label)


class Context:
    """Follows the headings of a log: "Fold 2", "Epoch 3/10", "Validating"."""

    def __init__(self, objective: str, has_step_name: bool, max_steps: int | None) -> None:
        self.epoch: Count | None = None
        self._name_phase = name_phase(objective)
        self._has_step_name = has_step_name
        self._max_steps = max_steps
        self._heading: Count | None = None
        self._epoch_words: tuple[str, ...] = ()
        self._from_zero = False
        self._section = Phase.UNKNOWN
        self._batch_phase = Phase.UNKNOWN
        self._announces_other_model = False
        self._had_value = False
        self._fold: Fold | None = None
        self._words: set[str] = set()
        self._training = self._validation = self._restart = False

    def take(self, line: ParsedLine) -> bool:
        """Takes a line without the objective, and says whether it begins an epoch."""
        layout = line.layout
        self._take_fold(line)
        if len(self._words) < _MOST_WORDS:
            self._words.update(layout.words)
        self._training = self._training or layout.trains or layout.heading == Phase.TRAINING
        self._validation = self._validation or layout.heading == Phase.VALIDATION
        if layout.words:
            announces = line.text.rstrip().endswith(":") or last_phase(layout.words) > Phase.UNKNOWN
            self._announces_other_model = announces and not OTHER_MODEL.isdisjoint(layout.words)
        begins = self._take_heading(line)
        if layout.heading != Phase.UNKNOWN:
            self._section = layout.heading
        return begins

    def values(self, line: ParsedLine, unit: Unit | None, *, settled: bool) -> list[Value]:
        """The line's values of the objective. Once a step is reported (`settled`), the curve keeps its unit."""
        self._take_fold(line)
        bar = self._bar_over_epochs(line)
        own = bar or line.epoch
        if bar and not bar.number:
            return []
        if self._has_step_name or (settled and unit == Unit.EPOCH):
            count = own or self.epoch
        elif settled:
            count = {Unit.STEP: line.step, Unit.ROUND: line.round, None: None}[unit]
        else:
            count = own or self.epoch or line.step or line.round
        from_zero = self._from_zero and self.epoch is not None and count is not None and self.epoch[:2] == count[:2]
        since = Since(self._words, self._training, self._validation, self._restart)
        values = [self._value(line, number, count, from_zero, since, bar is not None) for number in line.numbers]
        last = values[-1]
        self._had_value = self._had_value or not last.kind.of_other_model
        if own and not last.is_best and not last.kind.of_other_model:
            self.epoch, self._section = own, Phase.UNKNOWN
        self._batch_phase = last.kind.phase if last.progress and last.held_out else Phase.UNKNOWN
        self._words, self._announces_other_model = set(), False
        self._training, self._validation, self._restart = last.kind.phase == Phase.TRAINING, False, False
        return values

    def _value(
        self, line: ParsedLine, number: Number, count: Count | None, from_zero: bool, since: Since, counts_epochs: bool
    ) -> Value:
        mention, layout = number.mention, line.layout
        is_round = line.round is not None and count in (None, line.round)
        if is_round and (line.drawn_over or number.is_running_mean):
            is_round, count = False, None
        progress = None if is_round or counts_epochs else self._progress(line, number, count)
        phase = self._name_phase
        if phase == Phase.UNKNOWN:
            phase = mention.phase
        if phase == Phase.UNKNOWN and not line.epoch:
            phase = self._section if self._batch_phase == Phase.UNKNOWN or progress else self._batch_phase
        if phase == Phase.UNKNOWN and progress:
            phase = Phase.TRAINING
        complete = not (line.drawn_over or layout.bar) and (progress is None or progress.number == progress.total)
        if count and count.number % 1 and phase <= Phase.UNKNOWN:
            complete = False
        # Transformers counts the epochs that are done, so its 0 is before the first.
        at_zero = count is not None and count.number == 0 and count.unit == Unit.EPOCH
        untrained = (at_zero and (isinstance(count and count.number, float) or "eval_runtime" in line.metrics)) or (
            phase > Phase.UNKNOWN and not progress and count is not line.step and line.step is not None
            and line.step.number == 0
        )  # fmt: skip
        other = untrained or self._announces_other_model or mention.of_other_model
        own = count if counts_epochs else line.epoch or line.step or (line.round if is_round else None)
        kind = Kind(mention.label, phase, own.unit if own else None, other or not LOADED.isdisjoint(mention.label))
        fold = self._fold
        return Value(number, line, kind, count, from_zero, progress, complete, fold, since, time.monotonic())

    def _progress(self, line: ParsedLine, number: Number, count: Count | None) -> Count | None:
        if line.drawn_over or line.layout.bar or number.is_running_mean:
            return line.progress or (None if line.step is count else line.step) or Count(Unit.STEP, 0, None)
        # An evaluation names the training batch or step after which it was made, and is no batch itself.
        evaluates = self._name_phase > Phase.UNKNOWN
        if evaluates and line.layout.trains:
            return None
        if line.progress or line.step is count or (evaluates and number.mention.phase <= Phase.UNKNOWN):
            return line.progress
        return line.step

    def _bar_over_epochs(self, line: ParsedLine) -> Count | None:
        bar = line.progress
        if not line.layout.bar or line.epoch or bar is None or self._has_step_name:
            return None
        named = "epoch" in line.text.partition("%|")[0].lower()
        fits = bar.total == self._max_steps or (self._name_phase > Phase.UNKNOWN and line.layout.trains)
        return Count(Unit.EPOCH, bar.number, bar.total) if named or (fits and self._heading is None) else None

    def _take_heading(self, line: ParsedLine) -> bool:
        new, old, layout = line.epoch, self._heading, line.layout
        if new is None or layout.epoch is None:
            return False
        # "Epoch 1 done", or a record's last field, comes after its epoch's values. Those are numbered in order.
        closes = not FINISHED.isdisjoint(layout.words) or (line.text.strip()[0] in "\"'" and not layout.trains)
        if closes and self.epoch is None and self._had_value:
            return False
        # "Restored the best weights from epoch 3" is about the past.
        is_next = new.number == old.number + 1 if old else new.number == 1
        if not (is_next or line.progress or (BEST.isdisjoint(layout.words) and LOADED.isdisjoint(layout.words))):
            return False
        # "epoch=90" may be one of the script's settings.
        is_pair = layout.epoch.groupdict().get("sign") and not (new.total or line.progress or layout.trains)
        if self.epoch is None and is_pair and new.number > 1 and not self._has_step_name:
            return False
        words = tuple(word for word in layout.words if word not in PHASES)
        if old and new.number < old.number:
            # Two parts of a script may count the same epoch from 0 and from 1.
            if words != self._epoch_words and (new.number > 1 or old.number - new.number <= 1):
                return False
            self._restart = True
        elif old and new.number == old.number and words == self._epoch_words and new.total and old.total:
            self._restart = self._restart or new.total != old.total or (new.total == 1 and not line.progress)
        if old is None or self._restart:
            self._from_zero = (self._from_zero and new.number > 1) or (new.number == 0 and isinstance(new.number, int))
        moves = old is None or math.ceil(new.number) != math.ceil(old.number)
        begins = moves and (self.epoch is None or math.ceil(new.number) != math.ceil(self.epoch.number))
        if moves:
            self._section, self._epoch_words = Phase.UNKNOWN, words
        self._heading = new
        if moves or self.epoch is old:
            self.epoch = new
        return begins

    def _take_fold(self, line: ParsedLine) -> None:
        match = line.layout.fold
        if match is None:
            return
        word = "fold" if "fold" in match["word"].lower() or match["word"] == "CV" else match["word"].lower()
        start, end = match.span("ordinal" if match["ordinal"] else "number")
        # scikit-learn's "[CV]" has no number, and each such line is a fold.
        fold = Fold(word, int(line.text[start:end]) if end > 0 else self._fold.number + 1 if self._fold else 1)
        if word == "fold" or self._fold is None or self._fold.word != "fold":
            self._fold = fold
