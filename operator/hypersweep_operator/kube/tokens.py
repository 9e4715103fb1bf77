"""Which pod a bearer token belongs to."""

import asyncio
import hashlib
import logging
import time
from collections import OrderedDict
from dataclasses import dataclass

from aiohttp import web

from hypersweep_operator.kube import names
from hypersweep_operator.kube.client import Api, ApiError
from hypersweep_operator.runtime.endpoint import RateLimit

REVIEWS_PER_SECOND_FOR_A_PEER = 50
_REVIEWS_PER_SECOND = 200
# The pod behind a token is compared with the books at every request, so a long memory lets no deleted pod in.
_TRUSTED_SECONDS = 300.0
_REFUSED_SECONDS = 2.0
_REMEMBERED = 65_536

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Caller:
    pod: str
    uid: str


class Tokens:
    def __init__(self, api: Api, audience: str) -> None:
        self._api, self._audience = api, audience
        self._known: OrderedDict[bytes, tuple[Caller | None, float]] = OrderedDict()
        self._by_peer, self._in_all = RateLimit(REVIEWS_PER_SECOND_FOR_A_PEER), RateLimit(_REVIEWS_PER_SECOND)
        self._complaint = ""
        self._reviewing: dict[bytes, asyncio.Event] = {}

    async def caller(self, token: str, peer: str | None) -> Caller:
        """Raises the HTTP error to answer with."""
        key, now = hashlib.sha256(token.encode(errors="replace")).digest(), time.monotonic()
        # After a restart, both of an agent's connections bring its token at once.
        if key in self._reviewing:
            await self._reviewing[key].wait()
        caller, until = self._known.get(key, (None, now))
        if until <= now:
            if not self._by_peer.allows(peer, now) or not self._in_all.allows(None, now):
                raise web.HTTPTooManyRequests(text="Too many new tokens.", headers={"Retry-After": "1"})
            reviewed = self._reviewing[key] = asyncio.Event()
            try:
                caller = await self._review(token)
            finally:
                reviewed.set()
                self._reviewing.pop(key, None)
            self._known.pop(key, None)
            self._known[key] = (caller, now + (_TRUSTED_SECONDS if caller else _REFUSED_SECONDS))
            while len(self._known) > _REMEMBERED or next(iter(self._known.values()))[1] < now:
                self._known.popitem(last=False)
        if caller is None:
            raise web.HTTPUnauthorized(text="The token is not that of a living pod, made for this operator.")
        return caller

    async def _review(self, token: str) -> Caller | None:
        spec = {"token": token, "audiences": [self._audience]}
        body = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": spec}
        try:
            status = (await self._api.call("POST", names.path("tokenreviews"), body))["status"]
        except ApiError as error:
            if str(error) != self._complaint:
                _log.warning("Cannot review tokens: %s", error)
            self._complaint = str(error)
            raise web.HTTPServiceUnavailable(text="The operator cannot review tokens: see its log.") from None
        if not status.get("authenticated") or self._audience not in status.get("audiences", ()):
            return None
        extra = status["user"].get("extra", {})
        pod, uid = (extra.get(f"authentication.kubernetes.io/pod-{field}") for field in ("name", "uid"))
        return Caller(pod[0], uid[0]) if pod and uid else None
