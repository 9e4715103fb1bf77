"""One process's part in an attempt: when to save, when to wait, and when to leave."""

from __future__ import annotations

import contextlib
import math
import os
import sys
import time
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import NoReturn

from hypersweep._archive import Archive, Event, scratch_folder
from hypersweep._assignment import Assignment
from hypersweep._checkpoint import Moment
from hypersweep._link import HOLD_SECONDS, Link, Orders
from hypersweep._metrics import MAX_METRICS
from hypersweep._ranks import Ranks, own_rank
from hypersweep._sigterm import Sigterm
from hypersweep._storage import open_storage

# Ranks compare their orders about this often inside a step. One comparison takes a fraction of a millisecond.
CHECK_SECONDS = 0.2
# The share of a step's time for which the script waits for the operator's answer to a report that needs none.
ANSWER_SHARE = 0.005
# An answer comes only after a commit, so a shorter wait than this would be spent for nothing.
SHORTEST_WAIT = 0.02
# Less than this after a report is taken for bookkeeping, however short the step.
LATE_WORK_SECONDS = 5.0
# After this many, reports of quick steps share their writes: one write costs over 1% of a 10 ms step.
PROMPT_EVENTS = 20


class _Verdict(IntEnum):
    """The highest over the ranks holds."""

    RUN = 0
    SAVE = 1
    WAIT = 2
    FINISH = 3
    PAUSE = 4
    STOP = 5


_VERDICTS = {"run": _Verdict.RUN, "finish": _Verdict.FINISH, "pause": _Verdict.PAUSE, "stop": _Verdict.STOP}


class Session:
    """Every rank makes the same calls. Rank 0 alone reports and saves."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.rank = own_rank()
        self.link = Link(assignment.socket, self.rank)
        self.step = 0
        """The last whole step."""
        self.looping = False
        """Whether a loop tells where steps end. Otherwise each report of the objective ends one."""
        self.finished = False
        self.had_loop = False
        self.resizable = False
        self.metrics: dict[str, float | None] = {}
        """What was reported in the step under way."""
        self._ranks: Ranks | None = None
        self._archive: Archive | None = None
        self._save: Callable[[Path], object] | None = None
        self._every_rank_saves = self._resumed_midway = False
        self._unsaved = self._warned_of_late_work = False
        self._scored_step = self._sent = 0
        self._peak = -math.inf
        self._threads: int | None = None
        self._sigterm = Sigterm()
        self._step_began = self._scored_at = self._saved_at = self._checked_at = time.monotonic()
        self._stride = self._checks_to_skip = 0

    @property
    def can_save(self) -> bool:
        return self._archive is not None

    def attach(self, save: Callable[[Path], object], *, resizable: bool, every_rank: bool = False) -> Path | None:
        """Takes the way to save, and returns the folder to restore from, if there is one."""
        if self._save is not None:
            raise RuntimeError(
                "This trial already has a way to save: use one of checkpoint_with(), Elastic and the callbacks, once."
            )
        if self._ranks is not None:
            raise RuntimeError("Checkpoints were set up after training began: do it before steps() and report().")
        self._save, self.resizable, self._every_rank_saves = save, resizable, every_rank
        if self.assignment.storage is None:
            return None
        self._archive = Archive(open_storage(self.assignment.storage), self.assignment.folder, self.link)
        found = self._archive.newest(self.assignment.checkpoints, self.warn)
        if found is None:
            return None
        folder, moment = found
        self.step, self._resumed_midway = moment.step, moment.partial
        return folder

    def warn(self, reason: str, message: str) -> None:
        if self.rank == 0:
            self.link.warn(reason, message)

    def halt(self, reason: str, message: str) -> NoReturn:
        """Fails the whole sweep, because its results would be wrong. Any rank may call it, with or without the others.

        `reason` is one CamelCase word, and `message` gives the cause and the mend.
        """
        self._settle()
        self.link.send({"kind": "halt", "reason": reason, "message": message[:2000]})
        raise SystemExit(f"hypersweep: {message}")

    def begin(self) -> Ranks:
        """Tells the agent, once, what the script can do."""
        if self._ranks is None:
            self.rank = own_rank()
            self._ranks = Ranks()
            if self._ranks.highest(self.step, -self.step) != (self.step, -self.step):
                raise RuntimeError("The ranks restored different checkpoints: they must all see the same storage.")
            if self.can_save:
                self._sigterm.catch()
            resizable = self.can_save and self.resizable
            self._send({"kind": "started", "canPause": self.can_save, "canResize": resizable, "fromStep": self.step})
            self._follow_threads()
        return self._ranks

    def begin_loop(self) -> None:
        self.begin()
        self.looping = self.had_loop = True
        self._step_began = self._saved_at = time.monotonic()

    def note(self, metrics: dict[str, float | None], *, replace: bool = False) -> None:
        if replace:
            self.metrics = {}
        if len(self.metrics) + len(metrics) > MAX_METRICS and len({*self.metrics, *metrics}) > MAX_METRICS:
            raise ValueError(f"A step has {len({*self.metrics, *metrics})} metrics, but at most {MAX_METRICS} fit.")
        self.metrics.update(metrics)
        if self.assignment.metric in metrics:
            self._scored_at = time.monotonic()

    def report_unscored(self, step: int) -> None:
        """Shows the agent the names, for its message if the objective never comes."""
        self.begin()
        self._send(self._report(step, final=False), urgent=False)

    def end_step(self, step: int, *, final: bool = False) -> None:
        """Reports the step, and obeys. It may set `finished`, or end the process."""
        ranks = self.begin()
        if self.finished:
            self._leave()
        final = final or step >= (self.assignment.max_steps or math.inf)
        report = self._report(step, final=final) if self.metrics else None
        scored = self.assignment.metric in self.metrics
        if scored:
            self._scored_step = step
            self._warn_of_late_work()
        wanted = self.can_save and (self._sets_best() or final or self._save_is_due())
        if self._every_rank_saves:
            wanted = bool(ranks.highest(wanted and self.rank == 0)[0])
        self.step, self.metrics, self._resumed_midway, self._unsaved = step, {}, False, True
        if report is not None and not (wanted and scored):
            self._send(report, urgent=final or not self._granted(self.link.orders))
        if wanted:
            self._checkpoint(Moment(step), report if scored else None)
        verdict = self._await_verdict(report if scored and not final else None)
        if final or verdict is _Verdict.FINISH:
            self.finish()
        elif verdict is not _Verdict.RUN:
            if verdict is _Verdict.PAUSE and self._unsaved:
                self._checkpoint(Moment(step))
            self._leave()
        self._follow_threads()
        self._step_began = time.monotonic()

    def safe_point(self) -> None:
        """A place inside a step from which the script's checkpoint can resume. It may end the process."""
        ranks = self.begin()
        self._unsaved = True
        self._follow_threads()
        if self._checks_to_skip:
            self._checks_to_skip -= 1
            return
        verdict: int = self._own_verdict()
        if verdict < _Verdict.PAUSE:
            verdict = _Verdict.SAVE if self.rank == 0 and self._save_is_due() else _Verdict.RUN
        if ranks.together:
            # Clocks differ, so the ranks agree on how many safe points to skip. Doubling finds the pace quickly.
            now = time.monotonic()
            fitting = int(CHECK_SECONDS * (self._stride + 1) / max(now - self._checked_at, 1e-6))
            verdict, self._stride = ranks.highest(verdict, min(fitting, 2 * self._stride + 1))
            self._checks_to_skip, self._checked_at = self._stride, now
        if verdict in (_Verdict.SAVE, _Verdict.PAUSE):
            began = time.monotonic()
            self._checkpoint(Moment(self.step, partial=True))
            self._step_began += time.monotonic() - began
        if verdict >= _Verdict.PAUSE:
            self._leave()

    def finish(self) -> None:
        """The training is over, and the script goes on."""
        if self._unsaved:
            self._checkpoint(Moment(self.step))
        self.finished = True
        self._settle()

    def score_last_step(self, metrics: dict[str, float | None]) -> None:
        """Takes a score that comes after the loop, as from a script that evaluates only once."""
        if self.step > self._scored_step:
            self.note(metrics)
            report, self._scored_step = self._report(self.step, final=True), self.step
            if self.can_save and not self._every_rank_saves:
                self._checkpoint(Moment(self.step), report)
            else:
                self._send(report)
            self._settle()

    def abandon_step(self, step: int) -> None:
        """The script left its loop by `break` or by an exception, so the other ranks may not be here."""
        if self.metrics and self.rank == 0:
            report = self._report(step, final=False)
            if self.assignment.metric in self.metrics and self.can_save and not self._every_rank_saves:
                self._checkpoint(Moment(step, resumable=False), report)
            else:
                self._send(report)
        if self.assignment.metric in self.metrics:
            self.step = step
        self.metrics = {}
        self._settle()

    def _report(self, step: int, *, final: bool) -> Event:
        return {
            "kind": "report",
            "step": step,
            "metrics": dict(self.metrics),
            "seconds": time.monotonic() - self._step_began,
            "steps": max(step - self.step, 1),
            "partial": self._resumed_midway,
            "final": final,
            "checkpoint": None,
        }

    def _sets_best(self) -> bool:
        value = self.metrics.get(self.assignment.metric or "")
        if value is None or self.assignment.folds > 1:
            return False
        sign, bar = (1 if self.assignment.maximize else -1), self.link.orders.bar
        improves = sign * value > self._peak
        self._peak = max(self._peak, sign * value)
        return improves and (bar is None or sign * value > sign * bar)

    def _warn_of_late_work(self) -> None:
        before, after = self._scored_at - self._step_began, time.monotonic() - self._scored_at
        if after > max(before, LATE_WORK_SECONDS) and self.can_save and not self._warned_of_late_work:
            self._warned_of_late_work = True
            self.warn(
                "WorkAfterReport",
                "Most of a step came after report(). Checkpoints are taken when a step ends, so if that work trains "
                "the model, the best checkpoint is not the model that earned the score: report last.",
            )

    def _save_is_due(self) -> bool:
        return self.can_save and time.monotonic() - self._saved_at >= self.assignment.save_interval

    def _checkpoint(self, moment: Moment, report: Event | None = None) -> None:
        if self._archive is None or self._save is None:
            return
        if self.rank == 0:
            self._archive.save(self._save, moment, report)
        elif self._every_rank_saves:
            with scratch_folder() as folder:
                self._save(folder)
        self._unsaved, self._saved_at = False, time.monotonic()

    def _await_verdict(self, report: Event | None) -> _Verdict:
        ranks = self.begin()
        if self.rank != 0 and ranks.together:
            report = None
        if report is not None and self.rank == 0 and (grace := report["seconds"] * ANSWER_SHARE) >= SHORTEST_WAIT:
            self.link.wait(lambda orders: orders.order != "run" or orders.answered >= self.step, grace)
        if not ranks.together and self.link.orders.order == "run" and self._granted(self.link.orders):
            return _Verdict.PAUSE if self._sigterm.received else _Verdict.RUN
        while True:
            # In rounds, so that a signal to any rank is heard while the operator is away.
            granted = report is None or self._granted(self.link.orders) or self.link.wait(self._granted, CHECK_SECONDS)
            own = max(self._own_verdict(), _Verdict.RUN if granted else _Verdict.WAIT)
            verdict = _Verdict(ranks.highest(own)[0])
            if verdict is not _Verdict.WAIT:
                return verdict

    def _granted(self, orders: Orders) -> bool:
        return orders.order != "run" or orders.until is None or self.step < orders.until

    def _own_verdict(self) -> _Verdict:
        return max(_VERDICTS[self.link.orders.order], _Verdict.PAUSE if self._sigterm.received else _Verdict.RUN)

    def _follow_threads(self) -> None:
        threads = self.link.orders.threads
        if threads != self._threads and threads is not None and "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(threads)
            self._threads = threads

    def _send(self, event: Event, *, urgent: bool = True) -> None:
        if self.rank == 0:
            self._sent += 1
            hold = not urgent and self._sent > PROMPT_EVENTS and event["seconds"] < HOLD_SECONDS
            (self._archive or self.link).send(event, hold=hold)

    def _settle(self) -> None:
        self.looping = False
        if self._archive is not None:
            self._archive.drain()
        self.link.flush()
        self._sigterm.release()

    def _leave(self) -> NoReturn:
        self._settle()
        ranks = self.begin()
        # The agent ends whatever lingers after `leaving`, so no rank may say it while rank 0 still saves.
        with contextlib.suppress(RuntimeError):
            ranks.highest(0)
        if self.rank == 0 or ranks.together:
            self.link.send({"kind": "leaving"})
        raise SystemExit(0)


_sessions: dict[tuple[int, str], Session] = {}


def current_session() -> Session:
    path = os.environ.get("HYPERSWEEP_ATTEMPT")
    if not path:
        return Session(Assignment())
    key = (os.getpid(), path)
    if key not in _sessions:
        _sessions[key] = Session(Assignment.read(path))
    return _sessions[key]
