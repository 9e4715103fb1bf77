"""What the runner does when sampling goes wrong."""

import asyncio

import pytest

from hypersweep_operator.core.model import observations as seen
from hypersweep_operator.core.model import records
from hypersweep_operator.runtime import suggestions
from hypersweep_operator.runtime.runner import Runner, RunnerClosed
from tests.core.world import spec_of
from tests.runtime.test_endpoint import Journal, NoBackend

PATIENCE = 120


async def started(journal):
    spec = spec_of(search={"algorithm": "genetic"}, scheduler={"algorithm": "none"}, budget={"trials": 1})
    runner = await Runner.open(journal, seen.Opened("test", spec, "holder", 1), report_interval=1)
    return runner, asyncio.create_task(runner.run(NoBackend()))


def test_a_sampler_that_raises_shows_in_the_journal_and_the_sweep_goes_on(monkeypatch):
    def propose(*_):
        raise ArithmeticError("singular matrix")

    async def scenario():
        journal = Journal()
        runner, running = await started(journal)
        await runner.submit([])  # Worker 0 exists after the first commit.
        await runner.submit([seen.Connected(0)])
        orders = await runner.orders(0)
        while not orders["attempts"]:
            orders = await runner.orders(0, after=orders["revision"], wait=PATIENCE)
        assert 0 <= orders["attempts"][0]["params"]["x"] <= 1
        report = seen.Reported(0, 0, 9, {"score": 0.5})
        await runner.submit([report, seen.Ended(0, 0, "completed"), seen.WorkerVanished(0)])
        (failed,) = (record for record in journal.records if isinstance(record, records.SamplerFailed))
        assert failed.trial == 0 and "genetic" in failed.why.detail
        assert "ArithmeticError: singular matrix" in failed.why.detail
        assert await runner.read(lambda state: (state.phase, state.sampler_failure)) == ("Succeeded", failed.why)
        running.cancel()

    monkeypatch.setattr("hypersweep_operator.core.policies.search.genetic.propose", propose)
    asyncio.run(asyncio.wait_for(scenario(), PATIENCE))


def test_a_sampling_task_that_dies_ends_the_runner(monkeypatch):
    def suggest(request):
        raise ArithmeticError("the random draw fails too")

    async def scenario():
        runner, running = await started(Journal())
        with pytest.raises(ArithmeticError, match="the random draw fails too"):
            await running
        with pytest.raises(RunnerClosed):
            await runner.submit([seen.Connected(0)])

    monkeypatch.setattr(suggestions, "suggest", suggest)
    asyncio.run(asyncio.wait_for(scenario(), PATIENCE))
