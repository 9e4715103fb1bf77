"""Faults that repeat are tried again, more and more slowly, and not for ever."""

from itertools import pairwise

from hypersweep_operator.core.model import observations as seen
from hypersweep_operator.core.model import records
from tests.core.world import World


def evict_each_start(world, times):
    for _ in range(times):
        world.run(lambda: world.runs() or world.state.ending)
        if world.runs():
            world.backend.kill(max(world.state.workers))
    return world


def test_a_pod_that_is_evicted_at_every_start_backs_off_and_then_fails_its_trial():
    world = evict_each_start(World(budget={"trials": 1}), 100).run()
    starts = [record.at for record in world.records(records.AttemptAssigned)]
    gaps = [after - before for before, after in pairwise(starts)]
    assert (len(starts), world.state.trials[0].why.reason) == (20, "InterruptedTooOften")
    assert max(gaps[:3]) < 5 and 300 <= gaps[-1] < 305


def test_a_trial_that_gets_further_between_evictions_is_never_held_back():
    world = World(budget={"trials": 1}, scheduler={"algorithm": "none", "maxSteps": 30})
    for step in range(1, 26):
        evict_each_start(world.run(lambda step=step: world.state.trials[0].step == step), 1)
    assert world.run().state.trials[0].outcome == "completed" and world.elapsed < 500


def fail_clean_ups(world, times):
    def pruners():
        return [id for id, each in world.state.workers.items() if each.role == "pruner" and not each.released]

    for _ in range(times):
        world.run(pruners).tell(seen.WorkerEnded(pruners()[0], "crashed", "The bucket did not answer.", 1))
    return world.run()


def test_a_last_clean_up_that_fails_is_tried_again():
    world = fail_clean_ups(World(), 1)
    assert (len(world.records(records.WorkerRequested, role="pruner")), world.state.cleaned_up) == (2, True)


def test_a_sweep_whose_clean_up_keeps_failing_still_succeeds():
    world = fail_clean_ups(World(), 3)
    assert (world.state.phase, len(world.records(records.CleanUpFailed))) == ("Succeeded", 3)
