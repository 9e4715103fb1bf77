"""The default allocator's rule, with real processes and the costs that they really have."""

import pytest

from tests.local.conftest import project  # noqa: F401
from tests.local.runs import wait_for

POOL = {"total": 2, "perTrial": {"max": 2}}


@pytest.fixture
def synthetic(project, pytestconfig):  # noqa: F811
    def write(steps, *flags):
        trainer = pytestconfig.rootpath / "trainer-image" / "trainers" / "synthetic.py"
        script = (
            f"import runpy, sys\nsys.argv[1:] = {list(flags)}\nrunpy.run_path({str(trainer)!r}, run_name='__main__')"
        )
        project.write(script, scheduler={"algorithm": "none", "maxSteps": steps}, budget={"trials": 1}, resources=POOL)
        return project

    return write


def test_a_long_trial_grows_and_its_scaling_is_measured(synthetic):
    sweep = synthetic(100_000)
    sweep.start("--total", "2")
    state = wait_for(lambda: (state := sweep.state()) and 2 in state.timings.measured and state, "steps at size 2")
    assert [attempt.size for attempt in state.attempts[:2]] == [1, 2]
    assert state.attempts[1].spans[0].from_step >= 1


def test_a_trial_that_would_not_repay_its_restart_is_left_alone(synthetic):
    sweep = synthetic(3, "--step-seconds=0.02", "--startup-seconds=1.5")
    sweep.run("--total", "2")
    state = sweep.state()
    assert state.can_resize and [(attempt.size, attempt.step) for attempt in state.attempts] == [(1, 3)]
