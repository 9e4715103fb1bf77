import asyncio
import base64
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from aiohttp import web

from hypersweep_operator.kube import names, tokens
from hypersweep_operator.kube.certificate import make_certificate, stored_certificate
from hypersweep_operator.kube.client import ApiError
from hypersweep_operator.kube.tokens import Caller, Tokens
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
    monkeypatch.setattr(tokens, "time", SimpleNamespace(monotonic=lambda: 0.0))
    reviewer = Reviewer()
    checker = Tokens(reviewer, "ours")
    assert {answer(checker, f"guess-{number}") for number in range(100)} == {401, 429}
    assert answer(checker, "good", "another peer") == answer(checker, "good") == Caller("pod", "uid")
    assert reviewer.reviews == tokens.REVIEWS_PER_SECOND_FOR_A_PEER + 1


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
