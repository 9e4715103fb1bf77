import asyncio
from types import SimpleNamespace

import pytest

from hypersweep_operator.api.base import UserError
from hypersweep_operator.kube import names
from hypersweep_operator.kube.client import ApiError
from hypersweep_operator.kube.controller import lease
from hypersweep_operator.kube.controller.lease import Lease
from tests.kube.fake_api import FakeApi, until


@pytest.fixture(autouse=True)
def long_term_and_no_waiting(monkeypatch):
    monkeypatch.setattr(lease, "DURATION_SECONDS", 3600)
    monkeypatch.setattr(lease, "_RENEW_SECONDS", 0.001)
    monkeypatch.setattr(lease, "_RETRY_SECONDS", 0.001)


async def holder(api, pod):
    held = Lease(api, "ops", "hypersweep", pod)
    await held.acquire()
    return held


async def stays_pending(api, task):
    calls = len(api.calls)
    await until(lambda: len(api.calls) > calls + 10)
    return not task.done()


@pytest.mark.parametrize("end", ["released", "expired"])
def test_second_operator_waits_for_the_first_whatever_its_clock_says(end, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr(lease, "time", clock)

    async def main():
        api = FakeApi()
        first = await holder(api, "a")
        ((path, body),) = api.objects.items()
        api.store(path, body | {"spec": body["spec"] | {"renewTime": "2001-01-01T00:00:00.000000Z"}})
        second = asyncio.create_task(holder(api, "b"))
        assert await stays_pending(api, second)
        if end == "released":
            await first.release()
        else:
            clock.monotonic = lambda: 3601.0
        await (await second).wait_until_held()

    asyncio.run(main())


def test_restarted_container_takes_over_at_once_and_the_loser_may_not_write():
    async def main():
        api = FakeApi()
        first = await holder(api, "a")
        second = await holder(api, "a")
        await first.keep()
        keeping = asyncio.create_task(second.keep())
        assert await stays_pending(api, asyncio.create_task(first.wait_until_held()))
        await first.release()
        assert await stays_pending(api, keeping)

    asyncio.run(main())


@pytest.mark.parametrize("their_holder", ["node-1_7c9e6679-7425-40de-944b-e07fc1f90ae7", ""])
def test_lapsed_lease_of_another_program_is_not_taken(their_holder):
    api = FakeApi()
    spec = {"holderIdentity": their_holder, "leaseDurationSeconds": 15, "renewTime": "2001-01-01T00:00:00.000000Z"}
    api.store(names.path("leases", "ops", "hypersweep"), {"metadata": {"name": "hypersweep"}, "spec": spec})
    with pytest.raises(UserError, match="belongs to another program"):
        asyncio.run(holder(api, "a"))
    assert {method for method, _, _ in api.calls} == {"GET"}


def test_outage_holds_writes_back_but_does_not_end_the_term(monkeypatch):
    def unreachable(*request):
        raise ApiError(0, "no answer")

    async def main():
        api = FakeApi()
        monkeypatch.setattr(lease, "DURATION_SECONDS", 0)
        held = await holder(api, "a")
        api.before = unreachable
        keeping, writing = asyncio.create_task(held.keep()), asyncio.create_task(held.wait_until_held())
        assert await stays_pending(api, writing)
        monkeypatch.setattr(lease, "DURATION_SECONDS", 3600)
        api.before = FakeApi().before
        await writing
        assert not keeping.done()

    asyncio.run(main())
