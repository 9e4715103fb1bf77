"""Decides who may read /metrics. The metrics name every namespace's sweeps and scores, so Kubernetes' RBAC decides."""

from http import HTTPStatus

from aiohttp import web

from hypersweep_operator.api.base import GROUP
from hypersweep_operator.kube import names
from hypersweep_operator.kube.auth.reviews import Reviews, review_token
from hypersweep_operator.kube.client import Api, Json

# These limits are separate from the trials', so that scrapers can never lock a trial out.
REVIEWS_PER_SECOND_FOR_A_PEER = 5
_REVIEWS_PER_SECOND = 20
_ALLOWED_SECONDS = 60.0
_REFUSED_SECONDS = 2.0


class MetricsAccess:
    def __init__(self, api: Api, namespace: str, name: str) -> None:
        """`namespace` and `name` are the operator's own."""
        self._api = api
        own = {"group": GROUP, "resource": "metrics", "namespace": namespace, "name": name}
        # The first is the usual permission, which only a ClusterRole can grant. A plain Role can grant the second.
        self._rights = (
            {"nonResourceAttributes": {"path": "/metrics", "verb": "get"}},
            {"resourceAttributes": {**own, "verb": "get"}},
        )
        self._reviews = Reviews(self._review, per_peer=REVIEWS_PER_SECOND_FOR_A_PEER, in_all=_REVIEWS_PER_SECOND)

    async def check(self, authorization: str, peer: str | None) -> None:
        """Takes the Authorization header's value, and raises the HTTP error to answer with."""
        scheme, _, token = authorization.partition(" ")
        has_token = scheme.lower() == "bearer" and token
        verdict = await self._reviews.verdict(token, peer) if has_token else HTTPStatus.UNAUTHORIZED
        if verdict == HTTPStatus.UNAUTHORIZED:
            text = "Metrics need the bearer token of a Kubernetes user or service account."
            raise web.HTTPUnauthorized(text=text, headers={"WWW-Authenticate": "Bearer"})
        if verdict == HTTPStatus.FORBIDDEN:
            raise web.HTTPForbidden(text="Metrics need the right to get the non-resource URL /metrics.")

    async def _review(self, token: str) -> tuple[HTTPStatus, float]:
        if (user := await review_token(self._api, token)) is None:
            return HTTPStatus.UNAUTHORIZED, _REFUSED_SECONDS
        for right in self._rights:
            if await self._has(user, right):
                return HTTPStatus.OK, _ALLOWED_SECONDS
        return HTTPStatus.FORBIDDEN, _REFUSED_SECONDS

    async def _has(self, user: Json, right: Json) -> bool:
        subject: Json = {field: user[field] for field in ("uid", "groups", "extra") if field in user}
        spec: Json = {"user": user["username"], **subject, **right}
        body = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
        return bool((await self._api.call("POST", names.path("subjectaccessreviews"), body))["status"]["allowed"])
