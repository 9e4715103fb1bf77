import asyncio
import base64
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from aiohttp import web

from hypersweep_operator.api.base import UserError
from hypersweep_operator.kube import names
from hypersweep_operator.kube.auth import certificate, metrics_access, reviews, tokens
from hypersweep_operator.kube.auth.certificate import make_certificate, stored_certificate
from hypersweep_operator.kube.auth.metrics_access import MetricsAccess
from hypersweep_operator.kube.auth.tokens import Caller, Tokens
from hypersweep_operator.kube.client import ApiError
from tests.kube.fake_api import FakeApi


class Reviewer:
    def __init__(self):
        self.reviews = 0

    async def call(self, method, path, body):
        self.reviews += 1
        token = body["spec"]["token"]
        if token == "outage":
            raise ApiError(0, "no answer")
        extra = {"authentication.kubernetes.io/pod-name": ["pod"], "authentication.kubernetes.io/pod-uid": ["uid"]}
        audiences = ["ours" if token == "good" else "theirs"]
        return {
            "status": {"authenticated": token in ("good", "foreign"), "audiences": audiences, "user": {"extra": extra}}
        }


def answer(checker, token, peer="peer"):
    try:
        return asyncio.run(checker.caller(token, peer))
    except web.HTTPException as error:
        return error.status


@pytest.mark.parametrize(("token", "wanted"), [("good", Caller("pod", "uid")), ("foreign", 401), ("outage", 503)])
def test_token_counts_only_with_our_audience(token, wanted):
    assert answer(Tokens(Reviewer(), "ours"), token) == wanted


def test_flood_of_tokens_is_cut_off_before_the_api_server_and_locks_nobody_else_out(monkeypatch):
    monkeypatch.setattr(reviews, "time", SimpleNamespace(monotonic=lambda: 0.0))
    reviewer = Reviewer()
    checker = Tokens(reviewer, "ours")
    assert {answer(checker, f"guess-{number}") for number in range(100)} == {401, 429}
    assert answer(checker, "good", "another peer") == answer(checker, "good") == Caller("pod", "uid")
    assert reviewer.reviews == tokens.REVIEWS_PER_SECOND_FOR_A_PEER + 1


class Authoriser:
    """Knows each token as the user of that name. `monitor` may get /metrics through its group."""

    def __init__(self):
        self.calls, self.group_may_read = 0, True

    async def call(self, method, path, body):
        self.calls += 1
        spec = body["spec"]
        if body["kind"] == "TokenReview":
            user = {"username": spec["token"], "groups": [f"{spec['token']}s"]}
            return {"status": {"authenticated": not spec["token"].startswith("unknown"), "user": user}}
        if spec["user"] == "outage":
            raise ApiError(0, "no answer")
        by_path = self.group_may_read and "monitors" in spec["groups"] and "nonResourceAttributes" in spec
        by_role = spec["user"] == "scraper" and spec.get("resourceAttributes", {}).get("namespace") == "ops"
        return {"status": {"allowed": by_path or by_role}}


def scrape(access, authorization):
    try:
        asyncio.run(access.check(authorization, "peer"))
    except web.HTTPException as error:
        return error.status
    return 200


@pytest.mark.parametrize(
    ("authorization", "status"),
    [
        ("Bearer monitor", 200),
        ("Bearer scraper", 200),
        ("Bearer trial", 403),
        ("Bearer unknown", 401),
        ("Basic monitor", 401),
        ("", 401),
        ("Bearer outage", 503),
    ],
)
def test_metrics_need_a_caller_whom_kubernetes_authorises(authorization, status):
    assert scrape(MetricsAccess(Authoriser(), "ops", "hypersweep"), authorization) == status


def test_right_to_metrics_is_remembered_for_a_minute_and_new_tokens_are_rate_limited(monkeypatch):
    clock, api = SimpleNamespace(monotonic=lambda: 0.0), Authoriser()
    monkeypatch.setattr(reviews, "time", clock)
    access = MetricsAccess(api, "ops", "hypersweep")
    assert scrape(access, "Bearer monitor") == 200
    api.group_may_read = False
    assert {scrape(access, f"Bearer unknown-{number}") for number in range(30)} == {401, 429}
    assert (scrape(access, "Bearer monitor"), api.calls) == (200, metrics_access.REVIEWS_PER_SECOND_FOR_A_PEER + 1)
    clock.monotonic = lambda: 61.0
    assert scrape(access, "Bearer monitor") == 403


def test_certificate_of_another_issuer_is_used_or_refused_but_never_replaced(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(certificate, "_ISSUER", "The company's authority")
        theirs = make_certificate("one.ops.svc", datetime.now(UTC) - timedelta(days=3600))
    api, texts = FakeApi(), {"ca.crt": theirs.authority, "tls.crt": theirs.certificate, "tls.key": theirs.key}
    data = {key: base64.b64encode(text.encode()) for key, text in texts.items()}
    api.store(names.path("secrets", "ops", "hypersweep"), {"metadata": {"name": "hypersweep"}, "data": data})
    assert asyncio.run(stored_certificate(api, "ops", "hypersweep", "one.ops.svc")) == theirs
    with pytest.raises(UserError, match="ops/hypersweep holds a certificate that HyperSweep did not make"):
        asyncio.run(stored_certificate(api, "ops", "hypersweep", "two.ops.svc"))
    assert {method for method, _, _ in api.calls} == {"GET"}


def test_certificate_is_made_once_and_again_only_when_it_no_longer_serves():
    api, path = FakeApi(), names.path("secrets", "ops", "hypersweep")
    api.store(path, {"metadata": {"name": "hypersweep"}})
    first = asyncio.run(stored_certificate(api, "ops", "hypersweep", "one.ops.svc"))
    secret = api.objects[path]
    secret["data"] = {key: base64.b64encode(text.encode()) for key, text in secret.pop("stringData").items()}
    assert asyncio.run(stored_certificate(api, "ops", "hypersweep", "one.ops.svc")) == first
    assert asyncio.run(stored_certificate(api, "ops", "hypersweep", "two.ops.svc")) != first
    now = datetime.now(UTC)
    assert not make_certificate("one.ops.svc", now - timedelta(days=3500)).serves("one.ops.svc", now)
