"""A plan is replaced on time, even while no trial reports."""

from hypersweep_operator.core.model import records
from hypersweep_operator.core.model.replay import apply
from hypersweep_operator.core.policies.auto.records import PlanMade, current_plan
from tests.core.agents import Script
from tests.core.world import World


def planned_world():
    """Its steps take far longer than a plan lasts."""
    world = World(
        Script(seconds=lambda trial, size: 1000),
        scheduler={"algorithm": "auto", "maxSteps": 27},
        budget={"trials": 50, "duration": "10h"},
        resources={"total": 4},
    )
    return world.run(lambda: world.records(PlanMade)).run(seconds=60)


def test_a_quiet_sweep_replans_when_its_plan_is_due():
    world = planned_world()
    plan, reports = current_plan(world.state), len(world.records(records.StepReported))
    world.run(lambda: current_plan(world.state) is not plan)
    assert (world.now, len(world.records(records.StepReported))) == (plan.due, reports)


def test_a_plan_that_is_out_of_date_as_it_is_made_is_replaced_without_spinning():
    world = planned_world()
    state, now = world.state, current_plan(world.state).due
    world.sweep.decide((), now)
    for trial in list(state.active):
        apply(state, records.TrialStopped(now, trial, records.Why("Test")))
    plan, alarm = current_plan(state), world.sweep.next_alarm(now)
    assert plan.at == now and now + 1 <= alarm <= plan.due
    assert any(isinstance(record, PlanMade) for record in world.sweep.decide((), alarm))
