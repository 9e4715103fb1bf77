"""Runs one sweep: loads its journal, drives its pods, and publishes its status.

After any error it discards all that it has in memory and loads the sweep again from the journal.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from hypersweep_operator.api.backoff import Backoff
from hypersweep_operator.api.base import ManifestError, UserError
from hypersweep_operator.api.manifest import parse_manifest
from hypersweep_operator.api.status import SweepStatus
from hypersweep_operator.core.model.observations import Aborted
from hypersweep_operator.core.model.records import Why
from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.kube import requests
from hypersweep_operator.kube.client import Api, ApiError, Json
from hypersweep_operator.kube.cluster_view import ClusterView
from hypersweep_operator.kube.controller import expiry, opening, status
from hypersweep_operator.kube.controller.loading import LoadingOrder, replayed
from hypersweep_operator.kube.controller.pools import Pools
from hypersweep_operator.kube.controller.publisher import Publisher, status_of
from hypersweep_operator.kube.controller.releases import RunByOtherOperator, check_ownership
from hypersweep_operator.kube.journal.paged import JournalReader, PagedJournal
from hypersweep_operator.kube.journal.snapshots import ObjectStore
from hypersweep_operator.kube.journal.throttle import BOOKMARK_BYTES_PER_SECOND, SNAPSHOT_BYTES_PER_SECOND, Throttle
from hypersweep_operator.kube.journal.write_budget import WriteBudget
from hypersweep_operator.kube.listings import Listings
from hypersweep_operator.kube.names import SweepRef
from hypersweep_operator.kube.pods import kueue
from hypersweep_operator.kube.pods.backend import PodBackend
from hypersweep_operator.kube.pods.builder import Contact
from hypersweep_operator.kube.pods.calls import PodCalls
from hypersweep_operator.kube.pods.early import EarlyPods
from hypersweep_operator.kube.pods.single_node_claims import SingleNodeClaims
from hypersweep_operator.kube.pods.stuck import StuckPods
from hypersweep_operator.kube.pods.tracker import PodTracker
from hypersweep_operator.runtime.journal_format import UnreadableJournal
from hypersweep_operator.runtime.metrics import Metrics
from hypersweep_operator.runtime.runner import Commit, Runner, RunnerClosed
from hypersweep_operator.runtime.snapshots.keeping import Snapshots
from hypersweep_operator.runtime.turns import Line

_REFRESH_SECONDS = 15.0
_UNLOADABLE_RETRY_SECONDS = 30.0
_RELOAD = Backoff(first=0.2, longest=30.0)
_RELOAD_AFTER_OUTAGE = Backoff(first=0.2, longest=3.0)
_STEADY_SECONDS = 60.0
_QUICK_REPLAY_RECORDS = 10_000

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Shared:
    """What all sweeps of one operator have in common. Both API clients write only while the Lease is held."""

    api: Api
    journal_api: Api
    holder: str
    contact: Contact
    journal_throttle: Throttle
    status_throttle: Throttle
    metrics: Metrics
    write_budget: WriteBudget = field(default_factory=WriteBudget)
    listings: Listings = field(default_factory=Listings)
    view: ClusterView = field(default_factory=ClusterView)
    pools: Pools = field(default_factory=Pools)
    line: Line = field(default_factory=Line)
    loading: LoadingOrder = field(default_factory=LoadingOrder)
    snapshot_throttle: Throttle = field(default_factory=lambda: Throttle(SNAPSHOT_BYTES_PER_SECOND))
    bookmark_throttle: Throttle = field(default_factory=lambda: Throttle(BOOKMARK_BYTES_PER_SECOND))


@dataclass(slots=True)
class LoadedSweep:
    """What is built when a sweep is loaded from its journal, and discarded after an error."""

    runner: Runner
    backend: PodBackend
    journal: PagedJournal
    snapshots: Snapshots


class Supervisor:
    def __init__(self, shared: Shared, body: Json) -> None:
        self.sweep = SweepRef.of(body)
        self.calls = PodCalls(shared.api, self.sweep, shared.contact)
        self.loaded: LoadedSweep | None = None
        self.pods: PodTracker | EarlyPods | None = None
        """What takes the watch's events, while the sweep loads or runs."""
        self.known_since = time.monotonic()
        self.is_inactive = False
        """It has finished or cannot be loaded, and so wants no pods."""
        self.is_dropped = False
        self.settled = asyncio.Event()
        """Set while its agents can be answered: it is running, or inactive."""
        self._expiry = expiry.Expiry(body)
        self._first_body: Json | None = body
        """It spares the first load a request. After a restart, all sweeps would make theirs at once."""
        self._shared = shared
        self._publisher = Publisher(shared.api, self.sweep, shared.status_throttle, status_of(body))
        self._measures = shared.metrics.add(self.sweep.uid, self.sweep.namespace, self.sweep.name)
        self._measures.status = self._publisher.status
        self._generation: int = body["metadata"]["generation"]
        self._queue_labels = kueue.sweep_labels(body)
        self._pages = 0
        self._requests = requests.request_ids(body)
        self._changed = asyncio.Event()

    def saw(self, body: Json) -> None:
        if self._first_body and body["metadata"]["resourceVersion"] != self._first_body["metadata"]["resourceVersion"]:
            self._first_body = None
        before = self._generation, self._queue_labels, self._requests
        self._note(body)
        if (self._generation, self._queue_labels, self._requests) != before:
            self._changed.set()
            self._publisher.hurry()

    def _note(self, body: Json) -> None:
        if body["metadata"]["generation"] > self._generation:
            self._generation = body["metadata"]["generation"]
            self._expiry.saw(body)
        # Neither a change of labels nor a request makes a new generation.
        self._queue_labels, self._requests = kueue.sweep_labels(body), requests.request_ids(body)

    def _is_final(self) -> bool:
        """Whether the sweep has finished, and has seen every edit and request."""
        published = self._publisher.status
        answered = published.answered_requests or ()
        return status.is_final(published, self._generation) and all(each in answered for each in self._requests)

    async def run(self) -> None:
        """Until cancelled."""
        failures = 0
        try:
            while True:
                began = time.monotonic()
                self._changed.clear()
                try:
                    wait = await self._serve() if self._has_work() else None
                    self.is_inactive, failures = True, 0
                    self.settled.set()
                    self._shared.pools.rest(self.sweep.uid)
                except RunByOtherOperator as error:
                    self._shared.pools.rest(self.sweep.uid)
                    await self._publisher.announce("Warning", "OtherOperator", str(error))
                    wait = _UNLOADABLE_RETRY_SECONDS
                except Exception as error:
                    if self.is_dropped:
                        return  # A task group that is failing raises its own error in place of a cancellation.
                    failures = 1 if time.monotonic() - began > _STEADY_SECONDS else failures + 1
                    wait = await self._recover(error, failures)
                    # The failed run's own commits have set this event. Only a later edit may cut the back-off short.
                    self._changed.clear()
                if wait is not None or self._is_final():
                    await self._sleep(self._expiry.seconds_left(self._publisher.status) if wait is None else wait)
        finally:
            self._shared.metrics.remove(self.sweep.uid)

    async def _sleep(self, seconds: float | None) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()

    async def _recover(self, error: BaseException, failures: int) -> float:
        while isinstance(error, BaseExceptionGroup):
            causes = [each for each in error.exceptions if not isinstance(each, RunnerClosed)]
            error = (causes or error.exceptions)[0]
        if isinstance(error, ApiError):
            _log.warning("%s will be loaded again: %s", self.sweep, error)
            why = Why("ApiError", f"The operator cannot read or write the sweep's objects: {error}")
        else:
            _log.error("%s will be loaded again.", self.sweep, exc_info=error)
            why = Why("OperatorError", f"The operator failed on this sweep, and its log has more: {error!r}")
        is_outage_or_conflict = isinstance(error, ApiError) and error.status in (0, 409)
        if failures > 2 and not is_outage_or_conflict:
            with contextlib.suppress(ApiError):
                await self._publisher.wait_until_allowed()
                before = self._publisher.status
                await self._publish(status.stalled_status(why, before, time.time(), generation=self._generation))
        return (_RELOAD_AFTER_OUTAGE if is_outage_or_conflict else _RELOAD).after(failures)

    async def _serve(self) -> float | None:
        """Run the sweep to its end. If it cannot be loaded, say why, and return when to try again."""
        self.is_inactive = False
        self.settled.clear()
        is_urgent = self._publisher.status.resources.in_use > 0
        with contextlib.ExitStack() as loading:
            if is_urgent:
                loading.enter_context(self._shared.loading.first())
            try:
                return await self._load_and_drive(loading.close, is_urgent=is_urgent)
            finally:
                self.pods = None

    async def _load_and_drive(self, has_loaded: Callable[[], None], *, is_urgent: bool) -> float | None:
        shared = self._shared
        journal = PagedJournal(shared.journal_api, self.sweep, shared.journal_throttle, shared.metrics.count_written)
        store = ObjectStore(shared.api, self.sweep, shared.snapshot_throttle)
        known, self._first_body = self._first_body, None
        body = known or await self._fetch()
        self._publisher.status = before = status_of(body)
        generation = body["metadata"]["generation"]
        if not self._has_work():
            return None
        if not is_urgent:
            await shared.loading.later()
        # After a restart all sweeps get here together, and so share one listing of pods.
        self.pods = early = EarlyPods()
        for pod in await self.calls.all(shared.listings):
            early.saw(pod)
        try:
            past = await replayed(journal, store, shared.listings, max(self._pages, before.journal_pages or 0))
            check_ownership(shared.holder, body, past.state)
            opened = await opening.opened(shared.api, self.sweep, shared.holder, body, past.state)
            runner = Runner.resume(past.state, journal, opened, shared.write_budget.report_interval)
        except UserError as error:
            has_loaded()
            reason = "UnreadableJournal" if isinstance(error, UnreadableJournal) else "InvalidManifest"
            await self._publisher.wait_until_allowed()
            why = Why(reason, str(error))
            await self._publish(status.unloadable_status(why, before, time.time(), generation=generation))
            return _UNLOADABLE_RETRY_SECONDS
        runner.listeners.append(lambda _: has_loaded())
        runner.answers_early, runner.line = True, shared.line
        runner.journal_text = lambda: JournalReader(shared.api, self.sweep).texts(at_least=journal.pages)
        snapshots = Snapshots(runner, store, journal.position, past.packed, revision=past.snapshot_revision)
        try:
            async with asyncio.TaskGroup() as tasks:
                backend = PodBackend(self.calls, shared.view, tasks, runner.observe, self._changed)
                early.pass_to(backend.pods)
                self.loaded, self.pods = LoadedSweep(runner, backend, journal, snapshots), backend.pods
                await self._drive(self.loaded, tasks, body)
        finally:
            self.loaded, self._pages = None, journal.pages
            self.settled.clear()
            shared.write_budget.note(self.sweep.uid, 0)
            shared.pools.unload(self.sweep.uid)
        return None

    def _has_work(self) -> bool:
        return not self._is_final() or self._expiry.seconds_left(self._publisher.status) == 0

    async def _drive(self, loaded: LoadedSweep, tasks: asyncio.TaskGroup, body: Json) -> None:
        runner, backend, write_budget = loaded.runner, loaded.backend, self._shared.write_budget

        def committed(commit: Commit) -> None:
            backend.has_results, backend.has_checkpoints = commit.state.leader is not None, commit.state.can_pause
            self._measures.count(commit)
            write_budget.note(self.sweep.uid, len(commit.state.workers))
            runner.pace(write_budget.report_interval, busy=write_budget.is_busy)
            loaded.journal.uses_small_pages = write_budget.is_busy
            if commit.state.phase != self._publisher.status.phase:
                self._publisher.hurry()
            self._changed.set()
            self.settled.set()

        def current(state: SweepState) -> SweepStatus:
            return status.running_status(
                state,
                self._publisher.status,
                time.time(),
                generation=body["metadata"]["generation"],
                pages=loaded.journal.pages,
                pending=pending,
                refused_edit=refused_edit,
                requests=requests.request_ids(body),
            )

        runner.listeners.append(committed)
        refused_edit = _take_edit(runner, body)
        self._shared.pools.join(self.sweep, runner)
        running = tasks.create_task(runner.run(backend))
        following = tasks.create_task(backend.room.follow())
        # Trials wait for the sweeps that are still loading, and nothing waits for a status or a snapshot.
        await self._shared.loading.later()
        keeping = tasks.create_task(loaded.snapshots.keep())
        claims = SingleNodeClaims(self._shared.api, self.sweep.namespace)
        stuck = StuckPods(self._shared.api, self.sweep.namespace, backend.pods, runner.observe)
        while not self._is_final():
            await self._publisher.wait_until_allowed()
            self._changed.clear()
            try:
                is_edited = self._generation > body["metadata"]["generation"]
                if is_edited or (self._queue_labels, self._requests) != (
                    kueue.sweep_labels(body),
                    requests.request_ids(body),
                ):
                    body = await self._fetch()
                    refused_edit = _take_edit(runner, body)
                    await runner.submit(())
                pending = await stuck.check()
                if not backend.has_results and not runner.state.leaderboard:
                    spec = await runner.read(lambda state: state.spec)
                    if why := await claims.refusal(spec, backend.room.nodes):
                        runner.observe(Aborted(why))
                if runner.state.finished and runner.state.revision > _QUICK_REPLAY_RECORDS:
                    # Whoever waits for the end reads the results next.
                    await loaded.snapshots.write_if_due()
                await self._publish(await runner.read(current))
            except ApiError as error:
                _log.warning("%s: its status is behind: %s", self.sweep, error)
                await asyncio.sleep(1)
                continue
            has_new_requests = self._requests != requests.request_ids(body)
            is_behind = self._generation > body["metadata"]["generation"] or has_new_requests
            if not is_behind and not self._is_final():
                await self._sleep(_REFRESH_SECONDS)
        if self._has_work():
            await self._expire(runner)
        for task in (running, following, keeping):
            task.cancel()
        backend.close()

    async def _expire(self, runner: Runner) -> None:
        generation, cause = self._generation, "Its results could not be copied to its storage."
        if await self._expiry.archive(runner, self._changed, lambda: self._generation != generation):
            try:
                await expiry.delete(self._shared.api, self.sweep, generation)
            except ApiError as error:
                cause = f"It could not be deleted: {error}"
            else:
                cause = ""
        if self._generation == generation:
            # After a deletion, this only keeps the sweep from being loaded again until the watch has shown that.
            why = self._expiry.failed(cause)
            if cause:
                await self._publisher.announce("Warning", why.reason, why.detail)

    async def _publish(self, new: SweepStatus) -> None:
        await self._publisher.write(new)
        self._measures.status = new

    async def _fetch(self) -> Json:
        body = await self._shared.api.get(self.sweep.path)
        if body["metadata"]["uid"] != self.sweep.uid:
            raise ApiError(404, "it was deleted")
        self._note(body)
        return body


def _take_edit(runner: Runner, body: Json) -> str | None:
    """Passes the current manifest to the runner, and then its requests. If the manifest is refused, returns why."""
    # The journal has no credentials, and pods need them even while the manifest is refused.
    runner.credentials.learn(body["spec"])
    try:
        runner.update(kueue.with_sweep_labels(parse_manifest(body).spec, body))
    except ManifestError as error:
        return str(error)
    finally:
        runner.observe(*requests.requests_in(body))
    return None
