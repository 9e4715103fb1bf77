"""Tells when a script has saved its last model and not its best, so that the model is paired with the last score.

It says so only on good evidence. Otherwise the folder is taken to hold the model of the best step.
"""

from __future__ import annotations

import time
from collections.abc import Iterable

from hypersweep._lazy_regex import lazy_regex
from hypersweep.agent.sources.code import Code
from hypersweep.agent.storage.output_folder import OutputFolder

# The words by which a script, or a library that it calls, keeps or restores its best model.
_KEEPS_BEST = lazy_regex(r"(?i)best|early.?stop|patience|monitor|top.?k|eval_set|deepcopy|clone\(|get_weights")
_COMPARES = lazy_regex(r"<|(?<!-)>|\b(?:arg)?(?:max|min|sort|sorted)\(")


class LastModel:
    """Follows an attempt's values, to know when its best step was over."""

    def __init__(self, *, maximize: bool) -> None:
        self._sign = 1 if maximize else -1
        self._best: float | None = None
        self._passed_at: float | None = None

    def note(self, value: float | None) -> None:
        """Takes a step's value of the objective."""
        if value is not None and (self._best is None or self._sign * value >= self._best):
            self._best, self._passed_at = self._sign * value, None
        elif self._passed_at is None:
            self._passed_at = time.time()

    def is_in(self, folder: OutputFolder, code: Code, command: Iterable[str]) -> bool:
        """Whether nothing hints at a best model, and either no file dates from the best step or no code compares."""
        if self._passed_at is None or code.opaque:
            return False
        models, sources = dict(folder.models()), (*code.files.values(), *code.inline)
        if any(map(_KEEPS_BEST.search, (*models, *command, *(source.text for source in sources)))):
            return False
        compares = any(_COMPARES.search(source.skeleton) for source in sources)
        return not compares or min(models.values(), default=0.0) > self._passed_at
