"""Notices a script that will never give the objective, before it has used up a trial's budget."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Callable

_NAMES = 200
_SHOWN = 30
_STEPS_TO_WARN = 5
_STEPS_WITH_A_NEAR_MISS = 3
_STEPS_WITH_VALIDATION = 12
_STEPS_WITH_NO_END = 100
_SPLITS = {
    **dict.fromkeys(("val", "valid", "validation", "eval", "dev"), "validation"),
    **dict.fromkeys(("train", "training"), "train"),
    "test": "test",
}


class MissingObjective:
    """The stronger the sign that the name is wrong, the sooner it gives up: some scripts just validate rarely."""

    def __init__(
        self, objective: str, max_steps: int | None, warn: Callable[[str, str], None], give_up: Callable[[], None]
    ) -> None:
        self._objective = objective
        self._last_step = max_steps or _STEPS_WITH_NO_END
        self._warn = warn
        self._give_up = give_up
        self._watching = True
        self._connected = False
        self._steps = 0
        self._step = 0
        # For each name, the number of steps that had it and the last of them.
        self._seen: dict[str, tuple[int, int]] = {}

    @property
    def message(self) -> str:
        """What was wanted, and what came."""
        if not self._seen and self._connected:
            return (
                f"The script reported no value of {self._objective!r}. The output of a script that calls "
                f"hypersweep.trial() is not read: call trial.report({{{self._objective!r}: value}})."
            )
        if not self._seen:
            return (
                f"The script gave no value of {self._objective!r}, nor of any other metric. Print a line such as "
                f"'epoch 1 {self._objective}=0.5', or set spec.metrics.pattern."
            )
        names = sorted(self._seen, key=lambda name: (not _is_near(name, self._objective), -self._seen[name][0]))
        shown = ", ".join(name[:50] for name in names[:_SHOWN])
        return (
            f"The script gave no value of {self._objective!r}. It gave: {shown}. "
            f"Set spec.objective.metric to one of these{'' if self._connected else ', or set spec.metrics.pattern'}."
        )

    def connected(self) -> None:
        """The script reports through the trial API, so what it has printed counts for nothing."""
        if not self._connected:
            self._connected = True
            self._seen.clear()

    def found(self) -> None:
        """The objective has appeared."""
        self._watching = False

    def saw(self, names: Collection[str], step: int, *, counts_epochs: bool) -> None:
        """Other metrics have appeared in this step, which is 0 if the script numbers none."""
        if not self._watching or not names:
            return
        if step > self._step:
            self._step = step
            self._steps += 1
            if self._is_hopeless(counts_epochs):
                self._watching = False
                self._give_up()
            elif counts_epochs and self._steps == _STEPS_TO_WARN + 1:
                self._warn("NoMetricYet", f"After {_STEPS_TO_WARN} epochs: {self.message}")
        for name in names:
            if name in self._seen or len(self._seen) < _NAMES:
                steps, last = self._seen.get(name, (0, 0))
                self._seen[name] = steps + (step > last), step

    def _is_hopeless(self, counts_epochs: bool) -> bool:
        if counts_epochs and self._steps > self._last_step + 1:
            return True
        # A test metric often comes once, at the very end.
        validates = counts_epochs and _parts(self._objective)[0] != "test"
        return any(
            (steps == _STEPS_WITH_A_NEAR_MISS and _is_near(name, self._objective))
            or (steps == _STEPS_WITH_VALIDATION and validates and _parts(name)[0] == "validation")
            for name, (steps, _) in self._seen.items()
        )


def _parts(name: str) -> tuple[str | None, str]:
    words = re.findall(r"[^\W_]+", name.lower())
    split = next((_SPLITS[word] for word in words if word in _SPLITS), None)
    return split, "".join(word for word in words if word not in _SPLITS)


def _is_near(name: str, objective: str) -> bool:
    """Whether the objective looks like another spelling of the name, as accuracy does of acc, but not val_acc."""
    from difflib import SequenceMatcher

    (split, stem), (wanted_split, wanted) = _parts(name), _parts(objective)
    if split != wanted_split and (wanted_split, split) != (None, "validation"):
        return False
    if re.findall(r"\d+", stem) != re.findall(r"\d+", wanted):
        return False
    short, long = sorted((stem, wanted), key=len)
    shortened = short == "acc" and long == "accuracy"
    return shortened or SequenceMatcher(None, stem, wanted).ratio() >= 0.85 or sorted(stem) == sorted(wanted)
