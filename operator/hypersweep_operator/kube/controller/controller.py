"""Starts a supervisor for each sweep while this operator holds the Lease, and routes pod events and agents to it."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from aiohttp import web

from hypersweep_operator.api.status import SweepStatus
from hypersweep_operator.core.model.records import Why
from hypersweep_operator.kube import names
from hypersweep_operator.kube.auth.tokens import Caller
from hypersweep_operator.kube.client import ApiError, Json
from hypersweep_operator.kube.controller import status
from hypersweep_operator.kube.controller.pool_status import keep_statuses
from hypersweep_operator.kube.controller.publisher import Publisher, status_of
from hypersweep_operator.kube.controller.supervisor import Shared, Supervisor
from hypersweep_operator.kube.journal.restoring import Restoring
from hypersweep_operator.kube.names import SweepRef
from hypersweep_operator.kube.pods.status import PodStatus, pod_status
from hypersweep_operator.runtime.runner import Runner

_LIST_SECONDS = 30.0
_RETRY_SECONDS = 2.0
# No trial gets a verdict while a chunk of a listing is parsed. But all trials wait for the first listing.
_FIRST_CHUNK, _LATER_CHUNK = 500, 25

_log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Sweep:
    supervisor: Supervisor
    restoring: Restoring
    task: asyncio.Task[None] = field(init=False)


class Controller:
    def __init__(self, shared: Shared, namespaces: Sequence[str], tasks: asyncio.TaskGroup) -> None:
        self._shared, self._namespaces, self._tasks = shared, namespaces, tasks
        self._sweeps: dict[str, _Sweep] = {}
        self._deleted: set[str] = set()
        """The UIDs of sweeps and pods that have gone since the latest listing began. It may still show them."""
        shared.metrics.pools = shared.pools.shown
        self._listed, self._closed = asyncio.Event(), False
        self._dividing = [
            tasks.create_task(shared.pools.run()),
            tasks.create_task(keep_statuses(shared.pools, shared.api, shared.status_throttle)),
        ]

    def close(self) -> None:
        """Stops every supervisor. The few events that kopf may still deliver are ignored."""
        self._closed = True
        for task in self._dividing:
            task.cancel()
        for uid in list(self._sweeps):
            self._drop(uid)

    def saw_sweep(self, body: Json, *, deleted: bool = False) -> None:
        uid = body["metadata"]["uid"]
        if deleted or "deletionTimestamp" in body["metadata"]:
            self._deleted.add(uid)
            self._drop(uid)
        elif uid in self._sweeps:
            self._sweeps[uid].supervisor.saw(body)
            self._sweeps[uid].restoring.saw(body)
        elif not self._closed and uid not in self._deleted:
            shared = self._shared
            shared.pools.enrol(body)
            restoring = Restoring(shared.api, shared.listings, shared.journal_throttle, body)
            sweep = self._sweeps[uid] = _Sweep(Supervisor(shared, body), restoring)
            sweep.task = self._tasks.create_task(self._run(sweep))

    async def _run(self, sweep: _Sweep) -> None:
        is_new = not sweep.restoring.body.get("status")
        is_restored = await self._find_journal(sweep)
        async with asyncio.TaskGroup() as tasks:
            started = self._start(sweep, tasks)
            if is_restored or not is_new:
                return
            if late := await sweep.restoring.await_late_journal(sweep.supervisor.sweep):
                sweep.supervisor.is_dropped = True
                for task in started:
                    task.cancel()
                await asyncio.wait(started)
                await self._find_journal(sweep, late)
                self._start(sweep, tasks)

    def _start(self, sweep: _Sweep, tasks: asyncio.TaskGroup) -> list[asyncio.Task[None]]:
        return [tasks.create_task(each) for each in (sweep.supervisor.run(), self._keep_bookmark(sweep))]

    async def _keep_bookmark(self, sweep: _Sweep) -> None:
        await self._shared.loading.later()
        await sweep.restoring.keep_bookmark(sweep.supervisor.sweep, self._shared.bookmark_throttle)

    async def _find_journal(self, sweep: _Sweep, late: str | None = None) -> bool:
        """Whether the sweep was restored from a backup. It then gets a new status and a new supervisor."""
        shared, ref, restoring = self._shared, sweep.supervisor.sweep, sweep.restoring
        publisher = Publisher(shared.api, ref, shared.status_throttle, status_of(restoring.body))
        has_waited = False

        async def show(why: Why) -> None:
            nonlocal has_waited
            before = publisher.status if has_waited else SweepStatus()
            generation = restoring.body["metadata"]["generation"]
            await publisher.write(status.stalled_status(why, before, time.time(), generation=generation))
            has_waited = True

        while True:
            try:
                # These pods have the numbers of other workers in the late journal.
                for pod in await sweep.supervisor.calls.all(shared.listings) if late else ():
                    await sweep.supervisor.calls.delete(pod, at_once=True)
                await restoring.find_journal(show, late)
                if has_waited:
                    sweep.supervisor = Supervisor(shared, restoring.body)
                return has_waited
            except ApiError as error:
                _log.warning("%s: cannot look for its journal: %s", ref, error)
                await asyncio.sleep(_RETRY_SECONDS)

    def saw_pool(self, body: Json, *, deleted: bool = False) -> None:
        self._shared.pools.saw_pool(body, deleted=deleted)

    def saw_pod(self, body: Json, *, deleted: bool = False) -> None:
        if deleted:
            self._deleted.add(body["metadata"]["uid"])
        else:
            self._remove_if_ownerless(body)
        if (pod := pod_status(body)) is None:
            return
        self._shared.pools.saw_pod(body["metadata"]["namespace"], pod, deleted=deleted)
        if pod.sweep not in self._sweeps:
            return
        supervisor = self._sweeps[pod.sweep].supervisor
        if supervisor.pods is not None and supervisor.sweep.namespace == body["metadata"]["namespace"]:
            (supervisor.pods.saw_deleted if deleted else supervisor.pods.saw)(pod)

    async def until_settled(self, sweep: str) -> None:
        """Returns once the sweep is known not to exist, or has loaded or failed to."""
        if sweep not in self._sweeps:
            await self._listed.wait()
        if sweep in self._sweeps:
            await self._sweeps[sweep].supervisor.settled.wait()

    def runner_for(self, sweep: str, worker: int, caller: Caller) -> Runner:
        """The runner that a worker's agent may talk to. Otherwise raises the HTTP error to answer with.

        410 makes an agent kill its trials, so it is sent only when it is certain that the worker is not wanted.
        """
        loading = web.HTTPServiceUnavailable(text="The sweep is being loaded.")
        foreign = web.HTTPForbidden(text="The token is not this worker's.")
        if sweep not in self._sweeps:
            raise web.HTTPGone(text="There is no such sweep.") if self._listed.is_set() else loading
        supervisor = self._sweeps[sweep].supervisor
        if caller.pod != supervisor.sweep.child(worker):
            raise foreign
        loaded = supervisor.loaded
        if loaded is None or not loaded.backend.pods.is_ready:
            raise web.HTTPGone(text="The sweep has ended.") if supervisor.is_inactive else loading
        if not loaded.backend.pods.has_worker(worker):
            raise web.HTTPGone(text="This worker is not wanted.")
        if (expected := loaded.backend.pods.uid_of(worker)) != caller.uid:
            raise loading if expected is None else foreign
        loaded.backend.heard_from(worker)
        return loaded.runner

    async def keep_listing(self) -> None:
        """Lists everything regularly, because kopf misses the deletions that happen while its watch is broken."""
        while True:
            try:
                await self.list_once()
            except ApiError as error:
                _log.warning("Cannot list sweeps and their pods: %s", error)
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                await asyncio.sleep(_LIST_SECONDS)

    async def list_once(self) -> None:
        api, asked_at = self._shared.api, time.monotonic()
        self._deleted.clear()
        sweeps: set[str] = set()
        pods: defaultdict[tuple[str, str], list[PodStatus]] = defaultdict(list)
        pools: list[Json] = []
        chunk = _LATER_CHUNK if self._listed.is_set() else _FIRST_CHUNK
        for namespace in self._namespaces or [""]:
            pools += await self._pools_in(namespace)
            async for body in api.items(names.path("hypersweeps", namespace), at_once=chunk):
                sweeps.add(body["metadata"]["uid"])
                self.saw_sweep(body)
            async for body in api.items(names.path("pods", namespace), names.WORKER_LABEL, at_once=chunk):
                self._remove_if_ownerless(body)
                if (pod := pod_status(body)) and pod.uid not in self._deleted:
                    pods[body["metadata"]["namespace"], pod.sweep].append(pod)
                    self._shared.pools.saw_pod(body["metadata"]["namespace"], pod)
        self._listed.set()
        self._shared.pools.saw_all(pools, asked_at)
        for uid, sweep in list(self._sweeps.items()):
            supervisor = sweep.supervisor
            found = pods[supervisor.sweep.namespace, uid]
            if uid not in sweeps and supervisor.known_since < asked_at:
                self._drop(uid)
            elif supervisor.loaded is not None:
                supervisor.loaded.backend.pods.saw_all(found, asked_at)
            elif supervisor.is_inactive:
                for pod in found:
                    self._tasks.create_task(supervisor.calls.remove_orphan(pod))

    async def _pools_in(self, namespace: str) -> list[Json]:
        """Sweeps with no pool go on where the CRDs or the operator's rights have not been upgraded."""
        try:
            return [each async for each in self._shared.api.items(names.path("sweeppools", namespace))]
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return []

    def _remove_if_ownerless(self, pod: Json) -> None:
        """A restore brings workers' pods back without their owner. They would hold GPUs and never get orders."""
        metadata, labels = pod["metadata"], pod["metadata"].get("labels", {})
        sweep = SweepRef(metadata["namespace"], labels.get(names.SWEEP_LABEL, ""), labels.get(names.UID_LABEL, ""))
        is_worker = metadata["name"] == sweep.child(labels.get(names.WORKER_LABEL, ""))
        if is_worker and not (metadata.get("ownerReferences") or metadata.get("deletionTimestamp") or self._closed):
            self._tasks.create_task(self._delete_pod(metadata))

    async def _delete_pod(self, metadata: Json) -> None:
        """If this fails, the next listing finds the pod again."""
        path = names.path("pods", metadata["namespace"], metadata["name"])
        with contextlib.suppress(ApiError):
            options = {"gracePeriodSeconds": 1, "preconditions": {"uid": metadata["uid"]}}
            await self._shared.api.call("DELETE", path, options)

    def _drop(self, uid: str) -> None:
        """Its pods, pages and ConfigMaps are left to Kubernetes' garbage collector."""
        if uid in self._sweeps:
            sweep = self._sweeps.pop(uid)
            sweep.supervisor.is_dropped = True
            sweep.task.cancel()
            self._shared.metrics.remove(uid)
            self._shared.pools.leave(uid)
