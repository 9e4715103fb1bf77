"""Leader election: only the operator that holds the Lease runs sweeps.

The journal's write preconditions already keep two operators from both recording decisions. The Lease keeps the second
from trying.
"""

import asyncio
import contextlib
import logging
import re
import secrets
import time
from datetime import UTC, datetime

from hypersweep_operator.api.base import UserError
from hypersweep_operator.kube import names
from hypersweep_operator.kube.client import Api, ApiError, Json

DURATION_SECONDS = 5
_RENEW_SECONDS = 1.0
_RETRY_SECONDS = 0.5
# The holder stops writing this long before anyone else may start.
_MARGIN_SECONDS = 1.0
_IDENTITY = re.compile(r".+_[0-9a-f]{8}")

_log = logging.getLogger(__name__)


class Lease:
    """If it cannot be renewed, as during an API outage, writes wait. It is lost only once another operator takes it."""

    def __init__(self, api: Api, namespace: str, name: str, pod: str) -> None:
        self._api, self._namespace, self._name, self._pod = api, namespace, name, pod
        self.identity = f"{pod}_{secrets.token_hex(4)}"
        self._path = names.path("leases", namespace, name)
        self._held: Json | None = None
        self._good_until = 0.0
        self._renewed = asyncio.Event()
        self._seen = ("", 0.0)
        self._logged_error = ""

    async def acquire(self) -> None:
        """Raises UserError if the Lease is another program's."""
        while not await self._try(taking=True):
            await asyncio.sleep(_RETRY_SECONDS)

    async def keep(self) -> None:
        """Renews the Lease, and returns once another operator has taken it."""
        renewed: bool | None = True
        while renewed is not False:
            await asyncio.sleep(_RENEW_SECONDS if renewed else _RETRY_SECONDS)
            renewed = await self._try(taking=False)
        self._good_until = 0.0

    async def wait_until_held(self) -> None:
        """Returns once the last renewal is recent enough that no other operator can have taken over."""
        while time.monotonic() >= self._good_until:
            self._renewed.clear()
            await self._renewed.wait()

    async def release(self) -> None:
        self._good_until = 0.0
        with contextlib.suppress(ApiError):
            lease = await self._api.get(self._path)
            if lease["spec"].get("holderIdentity") == self.identity:
                await self._api.call("PUT", self._path, {**lease, "spec": {**lease["spec"], "holderIdentity": ""}})

    async def _try(self, *, taking: bool) -> bool | None:
        """Takes or renews the Lease. True if that worked, False if another holds it, None if a request failed."""
        began = time.monotonic()
        known, self._held = self._held, None
        try:
            lease = known or await self._fetch()
            ours = lease["spec"].get("holderIdentity") == self.identity
            if taking and _is_foreign(lease):
                raise UserError(
                    f"The Lease {self._namespace}/{self._name} belongs to another program: "
                    "install HyperSweep under another release name, or delete that Lease."
                )
            if not ours and not (taking and self._is_free(lease)):
                return False
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            spec = {"holderIdentity": self.identity, "leaseDurationSeconds": DURATION_SECONDS, "renewTime": now}
            body = {**lease, "spec": {**(lease["spec"] if ours else {"acquireTime": now}), **spec}}
            if "resourceVersion" in lease["metadata"]:
                self._held = await self._api.call("PUT", self._path, body)
            else:
                self._held = await self._api.call("POST", names.path("leases", self._namespace), body)
        except ApiError as error:
            if error.status != 409 and str(error) != self._logged_error:
                _log.warning("Cannot write the Lease %s/%s: %s", self._namespace, self._name, error)
            self._logged_error = str(error)
            return None
        self._good_until, self._logged_error = began + DURATION_SECONDS - _MARGIN_SECONDS, ""
        self._renewed.set()
        return True

    async def _fetch(self) -> Json:
        try:
            return await self._api.get(self._path)
        except ApiError as error:
            if error.status != 404:
                raise
        return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self._name}, "spec": {}}

    def _is_free(self, lease: Json) -> bool:
        spec = lease["spec"]
        holder = spec.get("holderIdentity")
        # A pod runs one operator at a time, so a holder with this pod's name is a container that has died.
        if not holder or holder.rpartition("_")[0] == self._pod or not spec.get("renewTime"):
            return True
        # Clocks differ between machines, so the Lease's duration counts from when this operator saw the last renewal.
        if self._seen[0] != (version := lease["metadata"]["resourceVersion"]):
            self._seen = (version, time.monotonic())
        return bool(time.monotonic() - self._seen[1] > spec.get("leaseDurationSeconds", DURATION_SECONDS))


def _is_foreign(lease: Json) -> bool:
    """Whether it is another program's. The format of the holder's name tells, or for a released Lease its duration."""
    if holder := lease["spec"].get("holderIdentity"):
        return not _IDENTITY.fullmatch(holder)
    return bool(lease["spec"].get("leaseDurationSeconds", DURATION_SECONDS) != DURATION_SECONDS)
