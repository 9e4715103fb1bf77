"""Loading a sweep from its snapshot, and the order in which sweeps load."""

import asyncio
from unittest import mock

import pytest
from aiohttp import web

from hypersweep_operator.core.model import observations
from hypersweep_operator.core.model.replay import replay
from hypersweep_operator.kube.controller import publisher, supervisor
from hypersweep_operator.kube.journal import paged
from hypersweep_operator.kube.journal.paged import JournalReader
from hypersweep_operator.runtime import journal_format
from hypersweep_operator.runtime.snapshots import keeping
from tests.kube.controller.test_controller import in_a_loop
from tests.kube.fake_api import SWEEP, manifest, until
from tests.kube.fake_cluster import FakeCluster
from tests.kube.fake_team import FakeTeam, ref


@pytest.fixture(autouse=True)
def small_journals(monkeypatch):
    monkeypatch.setattr(publisher, "_INTERVAL", 0)
    monkeypatch.setattr(paged, "PAGE_BYTES", 400)
    monkeypatch.setitem(keeping.Snapshots.__init__.__kwdefaults__, "fewest_records", 100)


async def with_snapshot():
    cluster = FakeCluster(manifest())
    async with cluster.operator():
        runner = await cluster.train(0)
        for step in range(2, 120):
            await runner.submit([observations.Reported(0, 0, step, {"score": step}, seconds=1)])
        await until(lambda: cluster.api.all("sweepsnapshots"))
        await runner.submit([observations.Reported(0, 0, 120, {"score": 120}, seconds=1)])
    return cluster


async def reloaded(cluster):
    async with cluster.operator():
        await cluster.controller.until_settled(SWEEP.uid)
        return await (await cluster.runner(0)).read(lambda state: state)


@in_a_loop
async def test_restart_replays_only_what_follows_the_snapshot(monkeypatch):
    cluster, decoded = await with_snapshot(), []
    decode = journal_format._record
    monkeypatch.setattr(journal_format, "_record", lambda fields: decoded.append(fields) or decode(fields))
    state = await reloaded(cluster)
    assert 0 < len(decoded) < 40 and state.trials[0].score == 120
    assert state == replay((await JournalReader(cluster.api, SWEEP).read())[: state.revision])


@in_a_loop
async def test_damaged_snapshot_is_ignored_and_replaced():
    cluster = await with_snapshot()
    (root,) = (body["spec"] for path, body in cluster.api.objects.items() if "sweepsnapshots" in path)
    root["content"] = damaged = root["content"][:400]
    async with cluster.operator():
        await until(lambda: cluster.api.all("sweepsnapshots")[0]["spec"]["content"] != damaged)
    assert (await reloaded(cluster)).trials[0].score == 120


@in_a_loop
async def test_snapshot_does_not_hide_the_loss_of_the_pages_after_it():
    cluster = await with_snapshot()
    for path in [each for each in cluster.api.objects if "sweepjournals" in each][5:]:
        del cluster.api.objects[path]
    async with cluster.operator():
        assert "Page 5" in await cluster.shows("Failed", "UnreadableJournal")


@in_a_loop
async def test_sweep_with_running_trials_loads_before_a_suspended_one():
    team = FakeTeam()
    for name in "ab":
        team.add(name, pool=None, total=1)
    team.api.objects[ref("a").path]["spec"]["suspend"] = True
    async with team.operator():
        await until(lambda: team.status_of("a").get("phase") and team.status_of("b").get("phase") == "Running")
    listed, items = [], team.api.items

    async def note(path, selector="", **options):
        if path.endswith("sweepjournals") and "sweep-uid" in selector:
            listed.append([name for name in "ab" if ref(name).uid in selector])
        await asyncio.sleep(0)
        async for each in items(path, selector):
            yield each

    team.api.items = note
    async with team.operator():
        await team.controller.until_settled(ref("a").uid)
    assert listed == [["b"], ["a"]]


@in_a_loop
async def test_status_is_not_written_while_another_sweeps_trials_wait_for_it_to_load():
    team = FakeTeam()
    for name in "ab":
        team.add(name, pool=None, total=1)
    async with team.operator():
        await until(lambda: all(team.status_of(name).get("resources", {}).get("inUse") for name in "ab"))
    del team.api.objects[ref("a").path]["status"]["heartbeatTime"]
    may_load, original = asyncio.Event(), supervisor.replayed

    async def replayed(journal, *others):
        if journal._sweep == ref("b"):
            await may_load.wait()
        return await original(journal, *others)

    with mock.patch.object(supervisor, "replayed", replayed):
        async with team.operator():
            await team.controller.until_settled(ref("a").uid)
            for _ in range(200):
                await asyncio.sleep(0)
            assert "heartbeatTime" not in team.status_of("a")
            may_load.set()
            await until(lambda: "heartbeatTime" in team.status_of("a"))


@in_a_loop
async def test_pod_that_is_deleted_while_its_sweep_loads_is_replaced():
    cluster = FakeCluster(manifest())
    async with cluster.operator():
        await cluster.train(0)
    original = supervisor.replayed

    async def replayed(*arguments):
        cluster.controller.saw_pod(cluster.api.objects.pop(cluster.path(0)), deleted=True)
        return await original(*arguments)

    with mock.patch.object(supervisor, "replayed", replayed):
        async with cluster.operator():
            assert await cluster.pod(1)


@in_a_loop
async def test_slow_listing_does_not_bring_back_a_sweep_that_was_deleted_meanwhile():
    cluster = FakeCluster(manifest())
    async with cluster.operator():
        await cluster.pod(0)
        items = cluster.api.items

        async def overtaken(path, *arguments, **options):
            async for each in items(path, *arguments, **options):
                if path.endswith("hypersweeps"):
                    cluster.controller.saw_sweep(each, deleted=True)
                yield each

        cluster.api.items = overtaken
        await cluster.controller.list_once()
        with pytest.raises(web.HTTPGone):
            await cluster.runner(0)
