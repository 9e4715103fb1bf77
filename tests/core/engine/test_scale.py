"""Many trials: the work for one event is counted in lines of Python, which no load on the machine changes."""

import json
import sys

import pytest

from hypersweep_operator.core.engine import desired
from hypersweep_operator.core.model import observations as seen
from hypersweep_operator.core.model import summary
from hypersweep_operator.core.sweep import Sweep
from hypersweep_operator.runtime import journal_format
from tests.core.agents import rising
from tests.core.world import START, spec_of

PARAMETERS = {f"parameter_{number}": {"type": "float", "min": 0, "max": 1} for number in range(20)}


class Lockstep:
    """Workers that answer at once, without the checks of `World`, which would cost more than the core does."""

    def __init__(self, scheduler, policy):
        spec = spec_of(
            parameters=PARAMETERS,
            scheduler={"algorithm": scheduler, "maxSteps": 9},
            budget={"trials": 20_000, "duration": "10000h"},
            resources={"total": 8, "policy": policy, "perTrial": {"max": 4}},
            workers={"reuse": True},
        )
        self.now = START
        self.sweep, _ = Sweep.open([], seen.Opened("large", spec, "holder", seed=1, storage="/runs"), self.now)
        self.state, self.largest_commit = self.sweep.state, []

    def _answers(self):
        state = self.state
        for trial in state.unsampled:
            self.sweep.suggestion_request(trial, self.now)
            yield seen.Suggested(trial, dict.fromkeys(PARAMETERS, 1 / (trial + 3)))
        for id, worker in state.workers.items():
            yield seen.WorkerVanished(id) if worker.released else seen.Connected(id)
            for orders in self.sweep.orders(id):
                step, name = state.trials[orders.trial].step + 1, f"{orders.folder}/step"
                if orders.order != "run":
                    yield seen.Saved(id, orders.id, name, step - 1)
                    yield seen.Ended(id, orders.id, "left")
                else:
                    yield seen.Started(id, orders.id, True, True, step - 1)
                    yield seen.Reported(id, orders.id, step, {"score": rising(orders.trial, step)}, 1.0)

    def run_to(self, trials):
        while len(self.state.trials) < trials:
            self.now += 1
            commit = self.sweep.decide(list(self._answers()), self.now)
            desired.workers_affected(self.state, commit)
            self.sweep.next_alarm(self.now)
            self.largest_commit = max(self.largest_commit, commit, key=len)

    def lines_for_each_record(self):
        lines, before = 0, self.state.revision

        def count(frame, event, argument):
            nonlocal lines
            lines += 1
            return count

        tracer = sys.gettrace()
        sys.settrace(count)
        try:
            self.run_to(len(self.state.trials) + 68)
            summary.sweep_status(self.state, self.now)
        finally:
            sys.settrace(tracer)
        return lines / (self.state.revision - before)


METHODS = [
    ("asha", "top-job"),
    ("bohb", "fluid"),
    ("hypersched", "uniform"),
    ("asha-stop", "none"),
    ("median", "none"),
    ("auto", "auto"),
]


@pytest.mark.parametrize(
    ("scheduler", "policy", "trials"),
    [
        (*METHODS[0], 2000),
        *((*method, 600) for method in (*METHODS[1:3], METHODS[5])),
        *(pytest.param(*method, 10_000, marks=pytest.mark.slow) for method in METHODS),
    ],
)
def test_the_cost_of_an_event_and_the_size_of_the_status_do_not_grow_with_the_trials(scheduler, policy, trials):
    world = Lockstep(scheduler, policy)
    world.run_to(100)
    early = world.lines_for_each_record()
    world.run_to(trials)
    assert world.lines_for_each_record() < 1.25 * early
    assert len(json.dumps(summary.sweep_status(world.state, world.now).to_json())) < 4096
    assert len(journal_format.encode(world.largest_commit)) < 65_536
