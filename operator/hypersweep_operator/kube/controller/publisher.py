"""Writes a sweep's status, and an Event for each milestone."""

import asyncio
import contextlib
import time
from collections.abc import Iterator

from pydantic import ValidationError

from hypersweep_operator.api.base import API_VERSION
from hypersweep_operator.api.status import SweepStatus
from hypersweep_operator.core.model.summary import timestamp
from hypersweep_operator.kube import names
from hypersweep_operator.kube.client import Api, ApiError, Json
from hypersweep_operator.kube.journal.throttle import Throttle, cost_of_writing
from hypersweep_operator.kube.names import SweepRef

_INTERVAL = 1.0
_EVENT_REPEAT_SECONDS = 600.0
_NORMAL_CONDITIONS = ("Complete", "Suspended")


def status_of(body: Json) -> SweepStatus:
    """A status that does not parse, such as one that a newer operator wrote, counts as empty and is rebuilt."""
    try:
        return SweepStatus.model_validate(body.get("status") or {})
    except ValidationError:
        return SweepStatus()


class Publisher:
    def __init__(self, api: Api, sweep: SweepRef, throttle: Throttle, status: SweepStatus) -> None:
        self._api, self._sweep, self._throttle = api, sweep, throttle
        self.status = status
        """The status that the API server has stored."""
        self._not_before = 0.0
        # After a restart, every sweep has a new status to write.
        self._unthrottled_bytes = cost_of_writing({}) if status.start_time else 0
        self._hurried = asyncio.Event()
        self._announced: dict[str, float] = {}

    async def wait_until_allowed(self) -> None:
        """Waits out the rate limits. Call it before computing a status, so that what is written is fresh."""
        size, self._unthrottled_bytes = self._unthrottled_bytes, 0
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._throttle.delay(size, time.monotonic(), self._sweep.uid)):
                await self._hurried.wait()
        await asyncio.sleep(self._not_before - time.monotonic())
        self._hurried.clear()

    def hurry(self) -> None:
        """Someone may be waiting for the next status, so it does not queue behind those of other sweeps."""
        self._hurried.set()

    async def write(self, status: SweepStatus) -> None:
        """Raises ApiError."""
        if status == self.status:
            return
        # The sweep may have been deleted and replaced by another of the same name.
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": self._sweep.uid},
            {"op": "add", "path": "/status", "value": status.to_json()},
        ]
        try:
            stored = await self._api.call(
                "PATCH", f"{self._sweep.path}/status", patch, media="application/json-patch+json"
            )
        finally:
            self._not_before = time.monotonic() + _INTERVAL
        self._unthrottled_bytes = cost_of_writing(stored)
        before, self.status = self.status, status
        for kind, reason, message in milestones(before, status):
            await self.announce(kind, reason, message)

    async def announce(self, kind: str, reason: str, message: str) -> None:
        now, sweep = time.time(), self._sweep
        if kind == "Warning" and now < self._announced.get(reason, 0) + _EVENT_REPEAT_SECONDS:
            return
        self._announced[reason] = now
        subject = {"apiVersion": API_VERSION, "kind": "HyperSweep", "namespace": sweep.namespace, "name": sweep.name}
        event = {
            "metadata": {"generateName": sweep.child("")},
            "involvedObject": {**subject, "uid": sweep.uid},
            "type": kind,
            "reason": reason,
            "message": message[:1000],
            "source": {"component": "hypersweep"},
            "count": 1,
            **dict.fromkeys(("firstTimestamp", "lastTimestamp"), timestamp(now).isoformat()),
        }
        with contextlib.suppress(ApiError):
            await self._api.call("POST", names.path("events", sweep.namespace), event)


def milestones(before: SweepStatus, after: SweepStatus) -> Iterator[tuple[str, str, str]]:
    """The type, reason and message of each Event to post for a change of status."""
    if after.start_time and not before.start_time:
        yield "Normal", "Started", "The sweep has started."
    elif before.phase in ("Suspended", "Succeeded", "Failed") and after.phase in ("Pending", "Running"):
        yield "Normal", "Resumed", "The sweep goes on."
    known = {(each.type, each.reason) for each in before.conditions}
    for condition in after.conditions:
        if (condition.type, condition.reason) not in known:
            yield "Normal" if condition.type in _NORMAL_CONDITIONS else "Warning", condition.reason, condition.message
