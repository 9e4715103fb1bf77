"""Runs one sweep through the faults of a shared cluster. With -s, the figures are printed."""

import pytest

from tests.cluster.chaos import Chaos


def test_sweep_lives_through_a_kill_evictions_a_stalled_api_and_an_upgrade(cluster, namespace):
    chaos = Chaos(cluster, namespace)
    chaos.disrupt_pod(evict=True)
    chaos.kill_operator()
    chaos.disrupt_pod(evict=False)
    chaos.stall_api(8)
    before = cluster.operator_pod()["metadata"]["uid"]
    cluster.install(f"podAnnotations.upgraded-in={namespace.name}")
    assert cluster.operator_pod()["metadata"]["uid"] != before
    chaos.end_and_check()


@pytest.mark.slow
@pytest.mark.timeout(1800, func_only=True)
def test_sweep_lives_through_ten_kills_twenty_lost_pods_a_minute_without_the_api_and_two_operators(cluster, namespace):
    chaos = Chaos(cluster, namespace)
    for _ in range(10):
        chaos.disrupt_pod(evict=True)
        chaos.kill_operator()
        chaos.disrupt_pod(evict=False)
    chaos.stall_api(60)
    chaos.run_two_operators()
    assert chaos.end_and_check()["trials"]["interruptions"] > 0
