"""Decides when an attempt saves. A save may hold the model of a score, be a point to resume from, or both."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hypersweep._trial.archive import Archive, Draft, Event, scratch_folder
from hypersweep._trial.assignment import Assignment
from hypersweep._trial.checkpoint import Moment
from hypersweep._trial.link import Link
from hypersweep._trial.loops import AfterReport
from hypersweep._trial.random_state import RandomState
from hypersweep._trial.ranks import Ranks


class Saves:
    """Rank 0 saves. With `every_rank`, the others take part in each save, as some frameworks need."""

    def __init__(
        self, assignment: Assignment, link: Link, archive: Archive, save: Callable[[Path], object], *, every_rank: bool
    ) -> None:
        self.archive, self.every_rank = archive, every_rank
        self.can_resume = True
        self.random: RandomState | None = None
        self.ranks = Ranks()
        self._assignment, self._link, self._save = assignment, link, save
        self._sign = 1 if assignment.maximize else -1
        self._peak = -math.inf
        self._saved_at = time.monotonic()
        self._at_report: Draft | None = None
        self._works_after_report = False
        # Any step may turn out to have the best mean of the folds, or to be the last: the sweep decides that later.
        self._saves_every_score = assignment.folds > 1 or assignment.scoring == "last"
        self._unsaved = False
        """Whether the script has trained since its last resumable save."""
        self.is_scored = False
        """Whether the model is still the one that earned the last step's score."""

    def restart_interval(self) -> None:
        self._saved_at = time.monotonic()

    def is_due(self) -> bool:
        return self.can_resume and time.monotonic() - self._saved_at >= self._assignment.save_interval

    def note_training(self) -> None:
        self._unsaved, self.is_scored = True, False

    def note_change(self) -> None:
        """The model is the same, but something else that a resumed trial needs is not in its last save."""
        self._unsaved = True

    def at_report(self, step: int, value: float | None, after: AfterReport, *, final: bool) -> None:
        """Saves a model that may win before the rest of the step can change it. A later report replaces this one."""
        if self._at_report is not None:
            self.archive.discard(self._at_report)
        self._at_report, self._works_after_report = None, after is AfterReport.WORK
        if after is not AfterReport.REPORTS and (self._may_win(value) or (final and self._improves(value))):
            self._at_report = self._write(step)

    def at_end_of_step(self, step: int, report: Event | None, *, final: bool) -> bool:
        """Saves if the step needs it. `report` is given if it has the objective. Returns whether it was sent."""
        value = None if report is None else report["metrics"][self._assignment.metric]
        draft, worked = self._at_report, self._works_after_report
        self._at_report, self._works_after_report = None, False
        self._unsaved, self.is_scored = True, report is not None and not worked
        at_end = None
        if draft is None and self._agree(self.is_scored and (final or self._may_win(value) or self.is_due())):
            draft = self._write(step)
        elif draft and draft.folder and worked and self.can_resume and (final or not self._saves_every_score):
            # A new best score also gets a resumable save, so that the best trial loses little in a crash.
            at_end = self._write(step)
            if at_end.has_files_of(draft):
                self.archive.discard(at_end)
                at_end, self.is_scored = None, True
        if value is not None:
            self._peak = max(self._peak, self._sign * value)
        if draft is not None:
            self._publish(draft, Moment(step, resumable=self.is_scored), report)
        if at_end is not None:
            self._publish(at_end, Moment(step), None)
        return draft is not None

    def if_due(self, step: int) -> None:
        if self._agree(self._unsaved and self.is_due()):
            self.now(Moment(step))

    def after_loop(self, report: Event) -> bool:
        """Sends a score from an unfinished step or from after the loop, if it has a save. Returns whether it did."""
        draft, self._at_report = self._at_report, None
        if draft is not None:
            self._publish(draft, Moment(report["step"], resumable=False), report)
        return draft is not None

    def at_end_of_training(self, step: int) -> None:
        if self._agree(self._lacks_save()):
            self.now(Moment(step))

    def at_pause(self, moment: Moment) -> None:
        for _ in range(
            2
        ):  # The failure may be temporary, and all the work since the last checkpoint depends on this one.
            if not self._agree(self._lacks_save()):
                return
            self.now(moment)
        if self.ranks.rank == 0 and self._lacks_save():
            self._link.warn(
                "PauseNotSaved",
                f"The trial was paused after step {moment.step}, but saving failed twice. When it goes on, it will "
                "train again from its last good checkpoint, or from the start if it has none.",
            )

    def now(self, moment: Moment) -> None:
        self._publish(self._write(moment.step), moment, None)

    def _lacks_save(self) -> bool:
        return self.can_resume and (self._unsaved or self.archive.last_save_failed())

    def _may_win(self, value: float | None) -> bool:
        if self._saves_every_score:
            return value is not None
        if value is None or self._sign * value <= self._peak:
            return False
        bar = self._link.orders.bar
        return bar is None or self._sign * value > self._sign * bar

    def _improves(self, value: float | None) -> bool:
        return value is not None and self._sign * value > self._peak

    def _agree(self, wanted: bool) -> bool:
        """Rank 0's choice. If all ranks save together, they all learn it."""
        wanted = wanted and self.ranks.rank == 0
        return bool(self.ranks.highest(wanted)[0]) if self.every_rank else wanted

    def _write(self, step: int) -> Draft:
        draft, calls = Draft("", None), []

        def save(folder: Path) -> None:
            calls.append(folder)
            self._save(folder)

        if self.ranks.rank == 0:
            draft = self.archive.write(save, step)
        # Rank 0 too if it could not make its folder, or the others would wait for it inside their saves.
        if self.every_rank and not calls:
            with scratch_folder() as folder:
                self._save(folder)
        return draft

    def _publish(self, draft: Draft, moment: Moment, report: Event | None) -> None:
        if not self.can_resume:  # The save itself may have found that out.
            moment = replace(moment, resumable=False)
        if self.ranks.rank == 0:
            alone = {"kind": "checkpoint", "step": moment.step, "partial": moment.partial or not self.is_scored}
            random = self.random.capture() if self.random and moment.resumable else None
            self.archive.publish(draft, moment, report or alone, random)
        if moment.resumable:
            self._unsaved, self._saved_at = False, time.monotonic()
