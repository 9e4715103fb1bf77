import pytest

from tests.core.agents import Script
from tests.core.world import World

SIX = {"depth": {"type": "int", "min": 1, "max": 4}, "wide": {"values": [True, False], "when": {"depth": [3, 4]}}}


@pytest.mark.parametrize("scheduler", ["auto", "asha", "hyperband", "none"])
def test_sweep_ends_once_its_space_is_used_up_and_says_so(scheduler):
    world = World(
        Script(),
        parameters=SIX,
        search={"algorithm": "auto"},
        scheduler={"algorithm": scheduler, "maxSteps": 9},
        budget={"trials": 15},
        resources={"total": 4},
    ).run()
    assert len({str(trial.params) for trial in world.state.trials}) == len(world.state.trials) == 6
    assert (world.state.phase, world.state.finished.why.reason) == ("Succeeded", "SpaceUsedUp")
