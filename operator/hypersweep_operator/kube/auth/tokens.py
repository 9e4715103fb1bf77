"""Finds out which pod a bearer token belongs to."""

from dataclasses import dataclass

from aiohttp import web

from hypersweep_operator.kube.auth.reviews import Reviews, review_token
from hypersweep_operator.kube.client import Api

REVIEWS_PER_SECOND_FOR_A_PEER = 50
_REVIEWS_PER_SECOND = 200
# A long cache is safe: every request also checks that the token's pod is a current worker, which shuts out deleted
# pods.
_TRUSTED_SECONDS = 300.0
_REFUSED_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class Caller:
    pod: str
    uid: str


class Tokens:
    def __init__(self, api: Api, audience: str) -> None:
        self._api, self._audience = api, audience
        self._reviews = Reviews(self._review, per_peer=REVIEWS_PER_SECOND_FOR_A_PEER, in_all=_REVIEWS_PER_SECOND)

    async def caller(self, token: str, peer: str | None) -> Caller:
        """Raises the HTTP error to answer with."""
        if (caller := await self._reviews.verdict(token, peer)) is None:
            raise web.HTTPUnauthorized(
                text="The token is not that of an existing pod, or was not issued for this operator."
            )
        return caller

    async def _review(self, token: str) -> tuple[Caller | None, float]:
        extra = (await review_token(self._api, token, self._audience) or {}).get("extra", {})
        pod, uid = (extra.get(f"authentication.kubernetes.io/pod-{field}") for field in ("name", "uid"))
        return (Caller(pod[0], uid[0]), _TRUSTED_SECONDS) if pod and uid else (None, _REFUSED_SECONDS)
