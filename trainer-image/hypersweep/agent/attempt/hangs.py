"""Detects a script that hangs, either during training or after its last step."""

from __future__ import annotations

import time
from typing import Callable

from hypersweep.agent.attempt.watchdog import Watchdog
from hypersweep.agent.launch.process_tree import Usage
from hypersweep.agent.launch.ranks import Ranks
from hypersweep.agent.loop import Loop
from hypersweep.agent.storage.output_folder import OutputFolder

IDLE_AFTER_LAST_STEP = (
    "The script did not exit after its last step, and was doing nothing, so it was ended. Its result counts. "
    "Look for a thread or a child process that it waits for."
)


class HangDetector:
    """During training the limit is `spec.failures.silence`. After the last step it is the worker's grace period.

    `on_hang` gets the message for a script that hung during training. `on_idle_at_end` is for one that has its result.
    """

    def __init__(
        self,
        loop: Loop,
        ranks: Ranks,
        output: OutputFolder,
        *,
        is_past_last_step: Callable[[], bool],
        waits_for_operator: Callable[[], bool],
        on_hang: Callable[[str], None],
        on_idle_at_end: Callable[[], None],
    ) -> None:
        self._ranks = ranks
        self._output = output
        self._is_past_last_step = is_past_last_step
        self._waits_for_operator = waits_for_operator
        self._on_hang = on_hang
        self._on_idle_at_end = on_idle_at_end
        self._silence = Watchdog(loop, self._usage, self._on_silence, counts_writes=False)
        self._idle_at_end = Watchdog(loop, self._usage_after_saving, on_idle_at_end, counts_writes=True)
        self._step_began_at = 0.0

    def watch(self, silence: float | None, grace: float) -> None:
        """Starts whichever checks apply by now. Call it again after new orders or new output."""
        if silence:
            self._silence.watch(silence)
        if self._is_past_last_step():
            self._idle_at_end.watch(grace)

    def note_activity(self) -> None:
        """The script has printed something or sent a message."""
        self._silence.feed()
        self._idle_at_end.feed()

    def note_step(self, seconds: float) -> None:
        """The script has reported a step that took so long."""
        # A script may save a step's model before it reports the step.
        self._step_began_at = time.time() - seconds

    def close(self) -> None:
        """Stops watching."""
        self._silence.close()
        self._idle_at_end.close()

    def _usage(self) -> Usage | None:
        return None if self._waits_for_operator() else self._ranks.usage()

    def _usage_after_saving(self) -> Usage | None:
        # A script that has not saved yet may be waiting for something slow, so only the limit on silence ends it.
        may_save = self._output.is_kept and not self._output.has_model(since=self._step_began_at)
        return None if may_save or not self._is_past_last_step() else self._ranks.usage()

    def _on_silence(self) -> None:
        if self._is_past_last_step():
            self._on_idle_at_end()
            return
        self._on_hang(
            f"The script gave no report, no output and no CPU use for {self._silence.limit:g} s, so it was ended as "
            "hung. If it only waits, raise spec.failures.silence."
        )
