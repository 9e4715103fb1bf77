"""Drives one sweep in real time: decide, commit, then act and acknowledge.

Whatever arrives during one commit goes into the next.
"""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from hypersweep_operator.api.base import ManifestError
from hypersweep_operator.api.changes import check_change
from hypersweep_operator.api.secrets import Credentials, check_storage_url
from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.api.values import with_values_of
from hypersweep_operator.core.engine import changes, desired
from hypersweep_operator.core.engine.context import Policies
from hypersweep_operator.core.model.observations import Observation, Opened, SpecSeen
from hypersweep_operator.core.model.records import Record
from hypersweep_operator.core.model.replay import replay
from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.core.sweep import Sweep, as_resolved
from hypersweep_operator.runtime import suggestions
from hypersweep_operator.runtime.ports import Backend, Journal
from hypersweep_operator.runtime.published_orders import PublishedOrders
from hypersweep_operator.runtime.turns import Line, Turns

_T = TypeVar("_T")
_P = TypeVar("_P")
_OBSERVATIONS_AT_ONCE = 200
# A commit costs time in proportion to the workers. Where verdicts need not wait for it, a large sweep makes fewer.
_SPACING_FOR_A_WORKER, _WIDEST_SPACING = 0.0002, 0.05
# The wall clock can jump, and a deadline is a wall-clock time.
_LONGEST_SLEEP = 30.0


class RunnerClosed(Exception):
    """The runner has ended. What it had not acknowledged may or may not be in the journal."""


@dataclass(frozen=True, slots=True)
class Commit:
    """Given to listeners. If the runner answers early, `state` may be ahead of `records`."""

    state: SweepState
    records: Sequence[Record]
    decide_seconds: float
    append_seconds: float


@dataclass(slots=True)
class _Batch:
    """What goes into one commit, and who waits for it."""

    records: list[Record] = field(default_factory=list)
    waiters: list[asyncio.Future[None]] = field(default_factory=list)
    decide_seconds: float = 0.0


class Runner:
    def __init__(self, sweep: Sweep, journal: Journal, opening: list[Record], report_interval: float) -> None:
        self.listeners: list[Callable[[Commit], None]] = []
        self.credentials = Credentials()
        self.answers_early = False
        """Whether a trial at a rung hears that it goes on, or pauses, before that is in the journal."""
        self.turns = Turns()
        self.line = Line()
        """Runners on one event loop share it."""
        self.journal_text: Callable[[], Awaitable[Iterable[str]]] | None = None
        """Gives a worker that archives the sweep's results the journal, piece by piece."""
        self._sweep, self._journal = sweep, journal
        self._published = PublishedOrders(report_interval)
        self._inbox: deque[tuple[Sequence[Observation], asyncio.Future[None] | None]] = deque()
        self._next = _Batch(opening)
        self._writing: _Batch | None = None
        self._captures: list[Callable[[], Callable[[], None]]] = []
        self._wake, self._wants_params, self._has_published = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._verdict_due = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []
        self._closed = False
        self._decided_at = 0.0

    @classmethod
    async def open(cls, journal: Journal, opened: Opened, *, report_interval: float) -> "Runner":
        """Replay the journal. Nothing is written before `run`. Raises UserError if it cannot go on with this spec."""
        past = await journal.load()
        return cls.resume(await asyncio.to_thread(replay, past) if past else None, journal, opened, report_interval)

    @classmethod
    def resume(cls, state: SweepState | None, journal: Journal, opened: Opened, report_interval: float) -> "Runner":
        """Like `open`, from the state that the journal gives."""
        if state is None:
            check_storage_url(opened.spec)
        sweep, opening = Sweep.resume(state, opened, _now())
        runner = cls(sweep, journal, opening, report_interval)
        runner.update(opened.spec)
        return runner

    @property
    def state(self) -> SweepState:
        """It may be ahead of the journal. What users are shown must come from `read`."""
        return self._sweep.state

    @property
    def policies(self) -> Policies:
        return self._sweep.policies

    def update(self, spec: SweepSpec) -> None:
        """Raises ManifestError if a field changed that cannot, or that needs spec.earlierResults."""
        state = self._sweep.state
        self.credentials.learn(spec.to_json())
        spec = with_values_of(state.spec, spec)
        resolved = as_resolved(state, spec)
        check_change(state.spec, resolved)
        if refused := changes.refusal(state, resolved):
            raise ManifestError(refused)
        self.observe(SpecSeen(spec))

    def pace(self, report_interval: float, *, busy: bool) -> None:
        """Sets how long agents may hold back reports that are not urgent. Each learns of it with its next orders."""
        self._published.report_interval, self._published.busy = report_interval, busy

    def observe(self, *seen: Observation) -> None:
        self._inbox.append((seen, None))
        self._wake.set()

    async def submit(self, seen: Iterable[Observation]) -> None:
        """Returns once the records that follow from these observations are in the journal."""
        if self._closed:
            raise RunnerClosed
        seen, committed = list(seen), asyncio.get_running_loop().create_future()
        self._inbox.append((seen, committed))
        if self.answers_early and any(map(self._published.awaits_verdict, seen)):
            self._verdict_due.set()
        self._wake.set()
        await committed

    async def orders(self, worker: int, *, after: int = -1, wait: float = 0.0) -> dict[str, Any]:
        """A worker's orders, waiting a while for a revision above `after`. Raises WorkerUnknown."""
        await self._has_published.wait()
        if not self._closed:
            await self._published.wait(worker, after, wait)
        if self._closed:
            raise RunnerClosed
        return self._published.orders(worker)

    async def read(self, view: Callable[[SweepState], _T]) -> _T:
        """Looks at the state, and returns once all that it saw is committed."""
        await self._has_published.wait()
        if self._closed:
            raise RunnerClosed
        seen = view(self.state)
        if batch := self._next if self._next.records else self._writing:
            batch.waiters.append(committed := asyncio.get_running_loop().create_future())
            await committed
        return seen

    async def capture(self, view: Callable[[SweepState], _T], position: Callable[[], _P]) -> tuple[_T, _P]:
        """Looks at the state as it is at the end of a commit, and calls `position` while the journal ends there."""
        if self._closed and not (self._next.records or self._writing):
            return view(self.state), position()
        captured: asyncio.Future[tuple[_T, _P]] = asyncio.get_running_loop().create_future()

        def look() -> Callable[[], None]:
            try:
                seen = view(self.state)
            except Exception as error:
                captured.set_exception(error)
                return lambda: None
            return lambda: captured.set_result((seen, position()))

        self._captures.append(look)
        await self.submit(())
        return await captured

    async def run(self, backend: Backend) -> None:
        """Runs until it is cancelled, or the journal or the sampling task raises.

        It keeps running after the sweep has finished, since an edit may reopen that.
        """
        jobs = self._keep_committing(backend), self._keep_answering(), self._sample()
        self._tasks = [asyncio.create_task(each) for each in jobs]
        try:
            ended, _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
            next(each for each in ended if not each.cancelled()).result()
        finally:
            self._close()

    async def _keep_committing(self, backend: Backend) -> None:
        while True:
            await self.line.wait()
            self._wake.clear()
            # A pass costs time in proportion to the trials, and a verdict may just have made one.
            if self._inbox or not self._next.waiters:
                self._decide()
            began = time.monotonic()
            await self._commit(backend)
            if self.answers_early:
                spacing = min(_WIDEST_SPACING, _SPACING_FOR_A_WORKER * len(self.state.workers))
                await asyncio.sleep(began + spacing - time.monotonic())
            if not self._inbox and not self._wake.is_set():
                await self._sleep()

    async def _keep_answering(self) -> None:
        """A trial at a rung waits neither in the line nor for the commit that is being written."""
        while await self._verdict_due.wait():
            if self._inbox:
                self._decide()
                self._wake.set()
            await asyncio.sleep(0)

    async def _sleep(self) -> None:
        now = time.time()
        alarm = self._sweep.next_alarm(self._decided_at) or now + _LONGEST_SLEEP
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(alarm - now + 0.001, _LONGEST_SLEEP)):
                await self._wake.wait()

    def _close(self) -> None:
        self._closed = True
        for task in self._tasks:
            task.cancel()
        self._has_published.set()
        self._published.wake_all()
        batches = filter(None, (self._writing, self._next))
        for waiter in (*(each for batch in batches for each in batch.waiters), *(each for _, each in self._inbox)):
            if waiter is not None and not waiter.done():
                waiter.set_exception(RunnerClosed())

    def _decide(self) -> None:
        """Handles what has arrived, but only so much at once that other sweeps get their turn."""
        try:
            self._take_inbox()
        except Exception:
            self._close()  # The state may be half changed, so nothing more may be decided or written.
            raise

    def _take_inbox(self) -> None:
        sweep, state, batch = self._sweep, self.state, self._next
        seen: list[Observation] = []
        while self._inbox and len(seen) < _OBSERVATIONS_AT_ONCE:
            observations, waiter = self._inbox.popleft()
            seen += observations
            batch.waiters += [waiter] if waiter else []
        if not self._inbox:
            self._verdict_due.clear()
        began = time.perf_counter()
        now = self._decided_at = _now()
        batch.records += sweep.decide(seen, now)
        if self.answers_early:
            self._published.answer_early(sweep, seen)
        if state.unsampled and state.spec.search.algorithm in suggestions.INSTANT_SEARCHES:
            trials = list(state.unsampled)
            answers = suggestions.answers(sweep.suggestion_request(trials[0], now), trials)
            batch.records += sweep.decide(list(answers), now)
        batch.decide_seconds += time.perf_counter() - began
        if state.unsampled:
            self._wants_params.set()

    async def _commit(self, backend: Backend) -> None:
        batch, self._next, state = self._next, _Batch(), self.state
        self._writing = batch
        captures, self._captures = [look() for look in self._captures], []
        if batch.records:
            # What follows from the commit is worked out first, since the state may move on during the write.
            workers = desired.workers_affected(state, batch.records)
            publish = self._published.prepare(self._sweep, batch.records, workers)
            wanted = {id: desired.wanted_worker(state, id) if id in state.workers else None for id in workers}
            spec, began = state.spec, time.perf_counter()
            await self._journal.append(batch.records)
            done = Commit(state, batch.records, batch.decide_seconds, time.perf_counter() - began)
            publish()
            self._has_published.set()
            backend.want(self.credentials.fill_in(spec), wanted)
            for listener in self.listeners:
                listener(done)
        self._acknowledge(batch, captures)
        self._writing = None

    def _acknowledge(self, batch: _Batch, captures: list[Callable[[], None]]) -> None:
        for deliver in captures:
            deliver()
        for waiter in batch.waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def _sample(self) -> None:
        while await self._wants_params.wait():
            self._wants_params.clear()
            trials = list(self.state.unsampled)
            if not trials or self.state.finished:
                continue
            answers = suggestions.answers(self._sweep.suggestion_request(trials[0], _now()), trials)
            while (answer := await asyncio.to_thread(next, answers, None)) is not None:
                self.observe(answer)
            await self.submit(())


def _now() -> float:
    return round(time.time(), 3)
