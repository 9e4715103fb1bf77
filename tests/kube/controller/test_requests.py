"""Requests reach a sweep through its annotations."""

from hypersweep_operator.kube.controller import publisher
from tests.kube.controller.test_controller import finish, in_a_loop
from tests.kube.fake_api import SWEEP, manifest, until
from tests.kube.fake_cluster import FakeCluster

ADD = '{"action": "add", "params": {"x": 1}}'


def annotate(cluster, id, text):
    body = cluster.api.objects[SWEEP.path]
    body["metadata"].setdefault("annotations", {})[f"hypersweep.dev/request-{id}"] = text
    return cluster.api.store(SWEEP.path, body)


@in_a_loop
async def test_request_wakes_a_finished_sweep_and_takes_effect_once_across_restarts(monkeypatch):
    monkeypatch.setattr(publisher, "_INTERVAL", 0)
    cluster = FakeCluster(manifest())
    async with cluster.operator():
        await finish(cluster)
        cluster.controller.saw_sweep(annotate(cluster, "1", "nonsense"))
        await until(lambda: cluster.status.get("answeredRequests") == ["1"])
        assert cluster.status["phase"] == "Succeeded"
    annotate(cluster, "2", ADD)
    async with cluster.operator():
        await cluster.pod(1)
        await until(lambda: cluster.status.get("answeredRequests") == ["1", "2"])
    async with cluster.operator():
        await until(lambda: cluster.controller._sweeps[SWEEP.uid].supervisor.loaded)
        cluster.controller.saw_sweep(annotate(cluster, "3", '{"action": "stop", "trial": 1}'))
        await until(lambda: cluster.status["trials"]["stopped"] == 1)
        state = await cluster.controller._sweeps[SWEEP.uid].supervisor.loaded.runner.read(lambda state: state)
        assert (len(state.trials), state.wanted, state.trials[1].given) == (2, [], {"x": 1})


@in_a_loop
async def test_requests_edits_and_a_new_phase_do_not_wait_for_the_limit_on_statuses(monkeypatch):
    monkeypatch.setattr(publisher, "_INTERVAL", 0)
    monkeypatch.setattr(publisher, "cost_of_writing", lambda _: 10**18)
    cluster = FakeCluster(manifest())
    async with cluster.operator():
        await until(lambda: cluster.status.get("phase"))
        cluster.controller.saw_sweep(annotate(cluster, "1", "nonsense"))
        await until(lambda: cluster.status.get("answeredRequests") == ["1"])
        cluster.edit(ttlSecondsAfterFinished=3600)
        await until(lambda: cluster.status["observedGeneration"] == 2)
        await finish(cluster)
        assert cluster.status["phase"] == "Succeeded"
