"""Checks that a script with `checkpoint_with` would train the same after a pause, and forbids pauses if not."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

from hypersweep._trial.following_code import at_start_of_loop
from hypersweep._trial.loops import why_own_loop_cannot_resume
from hypersweep._trial.random_state import RandomState, fingerprints
from hypersweep._trial.ranks import Ranks
from hypersweep._trial.restore_check import RestoreCheck

if TYPE_CHECKING:
    from hypersweep._trial.session import Session

_RESTORED_NOTHING = (
    "restore() changed nothing: save() wrote the same files before and after it, and they are not the checkpoint's. "
    "It must load into the objects that the script trains, as model.load_state_dict(...) does, and not into a new "
    "local variable."
)


class Resuming:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._random: RandomState | None = None
        self._check: RestoreCheck | None = None
        self._random_at_read: dict[str, str] | None = None
        self._saw_loop_start = self._training = False

    def before_restore(self, save: Callable[[Path], object]) -> RandomState:
        """For `checkpoint_with`. The adapters restore by themselves, their random state too."""
        restored = self._session.restored
        if restored and self._session.rank == 0:
            self._check = RestoreCheck(save, restored)
        self._random = RandomState(restored.random if restored else None)
        return self._random

    def begin_steps(self) -> None:
        if not self._training:
            self._begin_loop()
        self._training = True

    def read_step(self, caller: FrameType) -> None:
        """A script's own loop shows where it starts only by reading `trial.step` there."""
        if not self._training:
            if at_start_of_loop(caller):
                self._begin_loop()
            self._random_at_read = self._random_at_read or fingerprints()

    def judge_own_loop(self, caller: FrameType, *, numbered: bool) -> None:
        if not self._session.capabilities.may_pause:
            return
        why = why_own_loop_cannot_resume(caller, step_was_read=self._random_at_read is not None, numbered=numbered)
        start_unknown = self._random is not None and not (self._training or self._saw_loop_start)
        if why is None and start_unknown and self._random_at_read != fingerprints():
            why = "it draws random numbers, and does not read trial.step right where its loop starts"
        self._training = True
        if why is not None:
            self._session.capabilities.forbid_pause(
                f"The trial can be stopped but not paused, because {why}. To allow pauses, loop over trial.steps()."
            )

    def _begin_loop(self) -> None:
        session, check, self._check = self._session, self._check, None
        self._saw_loop_start = True
        if check is not None and check.restored_nothing():
            # Starting over is safe only on one rank, and only if the script has not yet read the restored step.
            if self._random_at_read is not None or Ranks().count > 1:
                session.halt("RestoreDoesNothing", _RESTORED_NOTHING)
            session.step, self._random = 0, None
            session.capabilities.forbid_pause(
                f"The trial starts over, and will not be paused again. {_RESTORED_NOTHING}"
            )
        if self._random is not None:
            self._random.begin_loop(Ranks().rank)
