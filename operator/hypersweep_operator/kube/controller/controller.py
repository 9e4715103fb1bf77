"""Starts a supervisor for each sweep while this operator holds the Lease, and routes pod events and agents to it."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Sequence

from aiohttp import web

from hypersweep_operator.kube import names
from hypersweep_operator.kube.auth.tokens import Caller
from hypersweep_operator.kube.client import ApiError, Json
from hypersweep_operator.kube.controller.supervisor import Shared, Supervisor
from hypersweep_operator.kube.pods.status import PodStatus, pod_status
from hypersweep_operator.runtime.runner import Runner

_LIST_SECONDS = 30.0

_log = logging.getLogger(__name__)


class Controller:
    def __init__(self, shared: Shared, namespaces: Sequence[str], tasks: asyncio.TaskGroup) -> None:
        self._shared, self._namespaces, self._tasks = shared, namespaces, tasks
        self._sweeps: dict[str, tuple[Supervisor, asyncio.Task[None]]] = {}
        self._listed = self._closed = False

    def close(self) -> None:
        """Stops every supervisor. The few events that kopf may still deliver are ignored."""
        self._closed = True
        for uid in list(self._sweeps):
            self._drop(uid)

    def saw_sweep(self, body: Json, *, deleted: bool = False) -> None:
        uid = body["metadata"]["uid"]
        if deleted or "deletionTimestamp" in body["metadata"]:
            self._drop(uid)
        elif uid in self._sweeps:
            self._sweeps[uid][0].saw(body)
        elif not self._closed:
            supervisor = Supervisor(self._shared, body)
            self._sweeps[uid] = supervisor, self._tasks.create_task(supervisor.run())

    def saw_pod(self, body: Json, *, deleted: bool = False) -> None:
        if (pod := pod_status(body)) is None or pod.sweep not in self._sweeps:
            return
        supervisor = self._sweeps[pod.sweep][0]
        if supervisor.loaded is not None and supervisor.sweep.namespace == body["metadata"]["namespace"]:
            (supervisor.loaded.backend.pods.saw_deleted if deleted else supervisor.loaded.backend.pods.saw)(pod)

    def runner_for(self, sweep: str, worker: int, caller: Caller) -> Runner:
        """The runner that a worker's agent may talk to. Otherwise raises the HTTP error to answer with.

        410 makes an agent kill its trials, so it is sent only when it is certain that the worker is not wanted.
        """
        loading = web.HTTPServiceUnavailable(text="The sweep is being loaded.")
        foreign = web.HTTPForbidden(text="The token is not this worker's.")
        if sweep not in self._sweeps:
            raise web.HTTPGone(text="There is no such sweep.") if self._listed else loading
        supervisor = self._sweeps[sweep][0]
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
                await asyncio.sleep(2)
            else:
                await asyncio.sleep(_LIST_SECONDS)

    async def list_once(self) -> None:
        api, asked_at = self._shared.api, time.monotonic()
        sweeps: set[str] = set()
        pods: defaultdict[tuple[str, str], list[PodStatus]] = defaultdict(list)
        for namespace in self._namespaces or [""]:
            async for body in api.items(names.path("hypersweeps", namespace)):
                sweeps.add(body["metadata"]["uid"])
                self.saw_sweep(body)
            async for body in api.items(names.path("pods", namespace), names.WORKER_LABEL):
                if pod := pod_status(body):
                    pods[body["metadata"]["namespace"], pod.sweep].append(pod)
        self._listed = True
        for uid, (supervisor, _) in list(self._sweeps.items()):
            found = pods[supervisor.sweep.namespace, uid]
            if uid not in sweeps and supervisor.known_since < asked_at:
                self._drop(uid)
            elif supervisor.loaded is not None:
                supervisor.loaded.backend.pods.saw_all(found, asked_at)
            elif supervisor.is_inactive:
                for pod in found:
                    self._tasks.create_task(supervisor.calls.remove_orphan(pod))

    def _drop(self, uid: str) -> None:
        """Its pods, pages and ConfigMaps are left to Kubernetes' garbage collector."""
        if uid in self._sweeps:
            supervisor, task = self._sweeps.pop(uid)
            supervisor.is_dropped = True
            task.cancel()
