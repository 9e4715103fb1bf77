"""The runner behind its endpoint, with a journal that the tests can hold up or break."""

import asyncio
import contextlib
import threading

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.core.model import records
from hypersweep_operator.core.model.observations import Opened
from hypersweep_operator.runtime import endpoint, suggestions
from hypersweep_operator.runtime.runner import Runner

PATH = endpoint.worker_path("uid", 0)
REPORT = {"kind": "report", "attempt": 0, "step": 1, "metrics": {"score": 0.5}}


class Journal:
    def __init__(self):
        self.records, self.error = [], None
        self.open, self.entered = asyncio.Event(), asyncio.Event()
        self.open.set()

    async def load(self):
        return list(self.records)

    async def append(self, commit):
        self.entered.set()
        await self.open.wait()
        if self.error:
            raise self.error
        self.records += commit

    def count(self, kind):
        return sum(isinstance(record, kind) for record in self.records)


class NoBackend:
    def want(self, spec, changed):
        pass


@contextlib.asynccontextmanager
async def served(journal, search="random", **options):
    spec = SweepSpec(
        objective={"metric": "score", "direction": "maximize"},
        parameters={"x": {"type": "float", "min": 0, "max": 1}},
        search={"algorithm": search},
        scheduler={"algorithm": "asha-stop", "maxSteps": 9},
        budget={"trials": 1},
        template={"spec": {"containers": [{"command": ["true"]}]}},
    )
    runner = await Runner.open(journal, Opened("test", spec, "holder", 1), report_interval=1)
    running = asyncio.create_task(runner.run(NoBackend()))

    async def admit(sweep, worker, token):
        if token != "right":
            raise web.HTTPForbidden
        return runner

    async with TestClient(TestServer(endpoint.application(admit, **options))) as client:
        client.session.headers["Authorization"] = "Bearer right"
        yield client
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)


def post(client, *events, **fields):
    return client.post(f"{PATH}/events", json={"protocol": 1, "events": events, **fields})


def synchronously(test):
    return lambda: asyncio.run(test())


@synchronously
async def test_nothing_is_acknowledged_or_ordered_before_it_is_committed():
    journal = Journal()
    async with served(journal) as client:
        await post(client)
        journal.open.clear()
        journal.entered.clear()
        reply = asyncio.ensure_future(post(client, REPORT))
        await journal.entered.wait()
        assert (await (await client.get(f"{PATH}/orders")).json())["attempts"][0]["until"] == 1
        assert not reply.done()
        journal.open.set()
        assert (await (await reply).json())["attempts"][0]["until"] == 3


@synchronously
async def test_report_whose_write_failed_is_not_acknowledged_and_counts_once_when_resent():
    journal = Journal()
    async with served(journal) as client:
        await post(client)
        journal.error = OSError("disk full")
        assert (await post(client, REPORT)).status == 503
    journal.error = None
    async with served(journal) as client:
        assert [(await post(client, REPORT)).status for _ in range(2)] == [200, 200]
    assert (journal.count(records.StepReported), journal.count(records.TrialCreated)) == (1, 1)


@synchronously
async def test_long_poll_returns_when_the_orders_change():
    async with served(Journal()) as client:
        revision = (await (await post(client)).json())["revision"]
        poll = asyncio.ensure_future(client.get(f"{PATH}/orders?after={revision}"))
        await post(client, {**REPORT, "step": 9})
        assert (await (await poll).json())["attempts"][0]["order"] == "finish"


@synchronously
async def test_bad_requests_are_refused_and_change_nothing():
    journal = Journal()
    async with served(journal) as client:
        await post(client)
        written = len(journal.records)
        replies = {
            "no token": await client.post(f"{PATH}/events", headers={"Authorization": ""}),
            "wrong token": await client.post(f"{PATH}/events", headers={"Authorization": "Bearer wrong"}),
            "unknown worker": await client.get(endpoint.worker_path("uid", 7) + "/orders"),
            "not JSON": await client.post(f"{PATH}/events", data=b"\xff"),
            "deep": await client.post(f"{PATH}/events", data=b'{"protocol": 1, "events": ' + b"[" * 100_000),
            "large": await post(client, padding="x" * endpoint.BODY_BYTES),
            "metrics": await post(client, {**REPORT, "metrics": dict.fromkeys(map(str, range(257)), 1)}),
            "foreign checkpoint": await post(client, {**REPORT, "checkpoint": "trial-1/attempt-1/step-1"}),
            "path": await post(client, {**REPORT, "checkpoint": "trial-0/attempt-0/step-1/../../.."}),
            "newer": await post(client, {"kind": "unheard-of"}, protocol=2),
            "foreign attempt": await post(client, {**REPORT, "attempt": 5}),
        }
        assert {name: reply.status for name, reply in replies.items() if reply.status != 400} == {
            "no token": 401,
            "wrong token": 403,
            "unknown worker": 410,
            "large": 413,
            "foreign attempt": 200,
        }
        assert "upgrade the operator" in await replies["newer"].text()
        assert len(journal.records) == written


@synchronously
async def test_worker_that_calls_too_often_is_told_to_wait():
    async with served(Journal(), requests_per_second=0.001) as client:
        assert (await post(client)).status == 429


def test_rate_limit_refills_and_keeps_callers_apart():
    limit = endpoint.RateLimit(2)
    assert [limit.allows("a", 0) for _ in range(3)] == [True, True, False]
    assert limit.allows("b", 0) and limit.allows("a", 0.5) and not limit.allows("a", 0.5)


@pytest.mark.parametrize("fails", [False, True])
def test_slow_or_failing_sampler_does_not_hold_the_endpoint_up(monkeypatch, fails):
    release, suggest = threading.Event(), suggestions.suggest

    def slow(request):
        release.wait(300)
        if fails and request.spec.search.algorithm != "random":
            raise ArithmeticError
        return suggest(request)

    async def scenario():
        async with served(Journal(), search="bohb") as client:
            orders = await (await post(client)).json()
            release.set()
            assert orders["attempts"] == []
            later = await (await client.get(f"{PATH}/orders?after={orders['revision']}")).json()
            assert 0 <= later["attempts"][0]["params"]["x"] <= 1

    monkeypatch.setattr(suggestions, "suggest", slow)
    asyncio.run(scenario())
