"""Runs the operator's controller against the in-memory API server. The test plays scheduler, kubelet and agent."""

import asyncio
import contextlib
from dataclasses import replace

from hypersweep_operator.core.model import observations
from hypersweep_operator.kube import names
from hypersweep_operator.kube.auth.tokens import Caller
from hypersweep_operator.kube.controller.controller import Controller
from hypersweep_operator.kube.controller.supervisor import Shared
from hypersweep_operator.kube.journal.throttle import Throttle
from hypersweep_operator.runtime.metrics import Metrics
from tests.kube.fake_api import CONTACT, SWEEP, FakeApi, until

RUNNING = {"running": {"startedAt": "2030-01-01T00:00:00Z"}}


class FakeCluster:
    def __init__(self, manifest):
        self.api = FakeApi()
        self.api.store(SWEEP.path, manifest)

    @contextlib.asynccontextmanager
    async def operator(self, release="ops/hypersweep", **contact):
        self.metrics, free = Metrics(), (Throttle(1e12), Throttle(1e12))
        shared = Shared(self.api, self.api, f"{release}/pod", replace(CONTACT, **contact), *free, self.metrics)
        async with asyncio.TaskGroup() as tasks:
            self.controller = Controller(shared, [], tasks)
            self.api.on_status = self.saw_status
            await self.controller.list_once()
            yield
            self.controller.close()

    def saw_status(self, body):
        self.controller.saw_sweep(body)

    def path(self, worker):
        return names.path("pods", SWEEP.namespace, SWEEP.child(worker))

    async def pod(self, worker):
        return await until(lambda: self.api.objects.get(self.path(worker)))

    async def change(self, worker, state=RUNNING, *, metadata=None, container=None, **status):
        pod = await self.pod(worker)
        ours = {"name": "trainer", "image": "image", "state": state, **(container or {})}
        changed = {
            **pod,
            "metadata": {**pod["metadata"], **(metadata or {})},
            "spec": {**pod["spec"], "nodeName": "node-1"},
            "status": {"phase": "Running", "containerStatuses": [ours], **status},
        }
        self.controller.saw_pod(self.api.store(self.path(worker), changed))

    async def runner(self, worker):
        """The sweep's runner, obtained as the worker's agent would obtain it."""
        pod = (await self.pod(worker))["metadata"]
        return self.controller.runner_for(SWEEP.uid, worker, Caller(pod["name"], pod["uid"]))

    async def train(self, worker, **container):
        await self.change(worker, container=container)
        runner = await self.runner(worker)
        await runner.submit([observations.Connected(worker)])
        attempt = (await runner.orders(worker))["attempts"][0]["id"]
        report = observations.Reported(worker, attempt, 1, {"score": 0.5}, seconds=1)
        await runner.submit([observations.Started(worker, attempt, True, True), report])
        return runner

    def edit(self, **sections):
        body = self.api.objects[SWEEP.path]
        metadata = {**body["metadata"], "generation": body["metadata"]["generation"] + 1}
        self.controller.saw_sweep(
            self.api.store(SWEEP.path, {**body, "metadata": metadata, "spec": body["spec"] | sections})
        )

    @property
    def status(self):
        return self.api.objects[SWEEP.path].get("status", {})

    async def shows(self, kind, reason):
        def found():
            return [
                each for each in self.status.get("conditions", ()) if (each["type"], each["reason"]) == (kind, reason)
            ]

        return (await until(found))[0]["message"]

    def writes(self, plural):
        return [call for call in self.api.calls if call[0] != "GET" and f"/{plural}" in call[1]]
