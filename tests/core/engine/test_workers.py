"""Pods on a shared cluster: evictions, quotas, scattered GPUs, groups, packing and resizing."""

from itertools import pairwise

import pytest

from hypersweep_operator.core.model import observations as seen
from hypersweep_operator.core.model import records, sizes
from tests.core.agents import Script
from tests.core.pods import Cluster
from tests.core.world import World, spec_of

LONG = {"algorithm": "none", "maxSteps": 100}


def alone(cluster=None, script=None, *, trials=1, retries=0, **resources):
    resources = {"total": 4, "policy": "top-job", "perTrial": {"max": 4}} | resources
    sections = {"budget": {"trials": trials}, "failures": {"retries": retries}}
    return World(script, cluster, scheduler=LONG, resources=resources, **sections)


def history(world, trial=0):
    return [(row.size, row.reason) for row in world.rows(trial)]


def no_step_twice(world):
    return len(world.trained) == len(set(world.trained))


def test_evictions_cost_no_retry_and_no_step():
    world = alone(policy="none", retries=1)
    for _ in range(5):
        world.run(seconds=40).backend.evict(max(world.backend.pods))
    (trial,) = world.run().state.trials
    assert (trial.outcome, trial.crashes, world.state.interruptions) == ("completed", 0, 5)
    assert no_step_twice(world)


def test_a_force_deleted_pod_resumes_the_same_trial_from_its_checkpoint():
    world = alone(script=Script(value=lambda trial, step: -step, save_every=4), policy="none").run(seconds=65)
    world.backend.kill(0)
    assert [(row.from_step, row.to_step) for row in world.run().rows(0)] == [(0, 6), (4, 100)]
    assert len(world.state.trials) == 1


def test_a_crash_is_retried_from_the_checkpoint_a_bounded_number_of_times():
    script = Script(failure=lambda trial, attempt, step: "crashed" if step == 5 else None)
    world = alone(script=script, policy="none", retries=2).run()
    assert [(row.from_step, row.reason) for row in world.rows(0)] == [(0, "Crashed"), (4, "Crashed"), (4, "Crashed")]
    assert world.state.trials[0].outcome == "failed"


def test_a_pod_that_dies_without_a_word_ends_its_attempt_with_the_pods_cause():
    world = alone(policy="none").run(seconds=25)
    world.tell(seen.WorkerEnded(0, "outOfMemory", "OOMKilled", 137))
    assert world.run().state.trials[0].why.reason == "OutOfMemory"


def test_a_worker_can_speak_only_for_its_own_attempt():
    world = alone(policy="none", trials=2).run(seconds=5)
    written = len(world.journal)
    world.tell(seen.Reported(0, 1, 1, {"score": 9}), seen.Ended(1, 0, "crashed"), seen.Reported(7, 7, 1, {"score": 9}))
    assert len(world.journal) == written


def test_200_trials_with_resizing_never_hold_more_than_four_gpus_terminating_pods_included():
    world = World(
        Script(value=lambda trial, step: trial % 50),
        Cluster(shutdown=30),
        scheduler={"maxSteps": 81, "reductionFactor": 9},
        budget={"trials": 200},
        resources={"total": 4, "policy": "top-job", "perTrial": {"max": 4}},
    ).run()
    assert (world.backend.peak, len(world.state.trials)) == (4, 200)
    assert world.state.resizes > 0
    assert no_step_twice(world)
    assert len(world.state.brackets[0].rungs[0].entries) == 200


def test_a_grown_trial_shrinks_when_others_need_the_room():
    world = alone().run(seconds=60).edit(budget={"trials": 3}).run(seconds=30)
    assert history(world) == [(1, "Resized"), (4, "Resized"), (2, None)]
    assert len(world.runs()) == 3


def test_a_trial_that_can_save_but_not_resize_keeps_its_size():
    assert history(alone(script=Script(level=lambda trial: "saves")).run()) == [(1, "Completed")]


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("algorithm", ["asha", "hyperband"])
def test_a_quota_below_the_pool_slows_the_sweep_and_is_neither_billed_nor_a_failure(algorithm, reuse):
    world = World(
        cluster=Cluster(quota=2),
        scheduler={"algorithm": algorithm},
        budget={"trials": 17},
        resources={"total": 8, "policy": "top-job", "perTrial": {"max": 8}},
        failures={"retries": 0},
        workers={"reuse": reuse},
    ).run()
    assert (world.state.phase, world.state.outcomes["failed"], world.state.interruptions) == ("Succeeded", 0, 0)
    assert world.state.spent.total == pytest.approx(world.backend.held_seconds)
    assert world.state.spent.total <= 2 * world.elapsed


def test_under_a_quota_reused_workers_go_to_the_trials_that_have_waited_longest():
    sections = {"budget": {"trials": None, "duration": "300s"}, "workers": {"reuse": True}}
    world = World(cluster=Cluster(quota=1), resources={"total": 4}, **sections).run()
    assert all(trial.step for trial in world.state.trials[:6])


def test_workers_that_wait_for_nodes_stay_visible_to_an_autoscaler():
    world = alone(Cluster(nodes=(0,)), trials=4).run(seconds=10_000)
    assert (sorted(world.backend.pods), world.state.phase, world.state.spent.total) == ([0, 1, 2, 3], "Pending", 0)
    world.backend.cluster.nodes = (4,)
    world.backend.schedule()
    assert world.run().state.outcomes["completed"] == 4


def test_a_trial_gives_up_no_gpu_for_room_that_is_scattered_over_nodes():
    world = alone(Cluster(nodes=(1, 1, 1, 1))).run()
    assert history(world) == [(1, "Completed")]
    tries = [record.at for record in world.records(records.ResizeDecided)]
    waits = [later - earlier for earlier, later in pairwise(tries)]
    assert len(waits) > 1
    assert waits == sorted(set(waits)), "it backs off"


def test_a_trial_that_is_refused_one_size_still_gets_the_room_that_its_node_has():
    world = alone(Cluster(nodes=(2, 2))).run()
    assert history(world) == [(1, "Resized"), (2, "Completed")]


def test_a_trial_falls_back_if_its_room_is_taken_between_two_pods():
    world = alone(Cluster(nodes=(4,)))
    world.run(lambda: world.records(records.AttemptOrdered))
    world.backend.cluster.nodes = (1,)
    assert history(world.run()) == [(1, "Resized"), (1, "Completed")]
    assert world.state.trials[0].crashes == 0
    assert no_step_twice(world)


def test_a_trial_wider_than_a_node_runs_as_one_group():
    world = alone(Cluster(nodes=(2, 2)), perNode=2).run(seconds=60)
    (run,) = world.runs()
    followers = [orders for pod in world.backend.pods.values() for orders in pod.agent.following.values()]
    leader = world.state.workers[run.agent.id].address
    assert [(each.size, each.ranks, each.member, each.members, each.leader) for each in (run.orders, *followers)] == [
        (4, 2, 0, 2, leader),
        (4, 2, 1, 2, leader),
    ]


@pytest.mark.parametrize("member", [0, 1])
@pytest.mark.parametrize("how", ["evict", "kill"])
def test_a_group_starts_again_together_when_any_member_goes(how, member):
    world = alone(perNode=2, total=8, perTrial={"min": 4}).run(seconds=50)
    getattr(world.backend, how)(member)
    assert history(world.run()) == [(4, "Interrupted"), (4, "Completed")]
    assert world.state.attempts[1].workers == (2, 3)
    assert no_step_twice(world)


def test_part_of_a_group_holds_gpus_no_longer_than_the_placement_timeout():
    world = alone(Cluster(nodes=(2,)), perNode=2, perTrial={"min": 4}).run(seconds=5000)
    assert max(seconds for _, seconds in world.backend.lifetimes) < 60 + 3
    assert world.backend.held_seconds < 0.15 * 2 * 5000
    world.backend.cluster.nodes = (2, 2)
    assert world.run().state.trials[0].outcome == "completed"


def test_two_groups_that_each_got_half_of_the_room_then_take_turns():
    world = alone(Cluster(nodes=(2, 2)), trials=2, total=8, perNode=2, perTrial={"min": 4})
    schedule = world.backend.schedule

    def even_pods_first():
        world.backend.pods = dict(sorted(world.backend.pods.items(), key=lambda item: item[0] % 2))
        schedule()

    world.backend.schedule = even_pods_first
    even_pods_first()
    assert world.run(seconds=2000).state.outcomes["completed"] == 2
    assert [attempt.cause for attempt in world.state.attempts[:2]] == ["cancelled", "cancelled"]


def test_two_half_gpu_trials_share_a_pod_and_end_independently():
    script = Script(last_step=lambda trial: [2, 9, 3][trial])
    world = alone(script=script, trials=3, total=1, perTrial={"min": 0.5}).run()
    assert [attempt.workers for attempt in world.state.attempts] == [(0,)] * 3
    ends = [attempt.ended_at for attempt in world.state.attempts]
    assert ends[0] <= world.state.attempts[2].placed_at < ends[2] < ends[1]


def test_a_reused_worker_goes_on_to_the_next_attempt():
    world = World(workers={"reuse": True}).run()
    assert {attempt.workers for attempt in world.state.attempts} == {(0,)}


def test_a_cpu_trial_grows_and_shrinks_in_place():
    world = alone(name="cpu").run(seconds=40)
    assert [(run.orders.threads, run.orders.ranks) for run in world.runs()] == [(4, 1)]
    world.edit(resources={"total": 2}).run()
    assert history(world) == [(1, "ResizedInPlace"), (4, "ResizedInPlace"), (2, "Completed")]
    assert len(world.state.attempts) == 1
    assert world.state.spent.total == pytest.approx(world.backend.held_seconds)


@pytest.mark.parametrize("in_place", ["infeasible", "deferred"])
def test_a_cpu_trial_restarts_if_the_node_will_not_resize_it(in_place):
    world = alone(Cluster(in_place=in_place), name="cpu").run()
    assert history(world) == [(1, "Resized"), (4, "Completed")]
    assert [record.why.reason for record in world.records(records.InPlaceResizeRefused)] == [in_place.capitalize()]
    assert no_step_twice(world)


def test_a_cpu_trial_that_can_neither_resize_in_place_nor_save_keeps_its_size():
    world = alone(Cluster(in_place="infeasible"), Script(level=lambda trial: "threads"), name="cpu").run()
    assert history(world) == [(1, "Completed")]
    assert len(world.records(records.ResizeDecided)) == 1


@pytest.mark.parametrize(
    ("resources", "wanted", "size", "workers"),
    [
        ({"perTrial": {"max": 16}, "allocationGrid": 4}, 7, 4, (4,)),
        ({"perTrial": {"max": 16}, "allocationGrid": 4}, 3, 3, (3,)),
        ({"perTrial": {"max": 16}, "perNode": 4}, 11, 8, (4, 4)),
        ({"perTrial": {"max": 16}, "perNode": 4, "allocationGrid": 6}, 16, 12, (4, 4, 4)),
        ({"perTrial": {"min": 0.33, "max": 2}}, 0.9, 1 / 3, (1,)),
        ({"perTrial": {"min": 0.4}}, 5, 0.5, (1,)),
    ],
)
def test_sizes_are_rounded_down_to_what_is_allowed(resources, wanted, size, workers):
    pool = spec_of(resources={"total": 16} | resources).resources
    assert (sizes.fit(pool, wanted), sizes.layout(pool, size)) == (size, workers)
