"""Verdicts that do not wait for the journal, and what happens if their commit is lost."""

import asyncio
import contextlib

import pytest

from hypersweep_operator.core.model import observations as seen
from hypersweep_operator.runtime.runner import Runner, RunnerClosed
from hypersweep_operator.runtime.turns import Turns
from tests.core.world import spec_of
from tests.runtime.test_endpoint import Journal, NoBackend

pytestmark = pytest.mark.timeout(60)


@contextlib.asynccontextmanager
async def running(journal, algorithm):
    spec = spec_of(scheduler={"algorithm": algorithm}, resources={"total": 2})
    runner = await Runner.open(journal, seen.Opened("test", spec, "holder", 1, storage="/runs"), report_interval=1)
    runner.answers_early = True
    task = asyncio.create_task(runner.run(NoBackend()))
    await runner.submit([])
    await runner.submit([each for id in (0, 1) for each in (seen.Connected(id), seen.Started(id, id, True, True))])
    yield runner
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


def report(worker, score, step=1):
    return [seen.Reported(worker, worker, step, {"score": score}, checkpoint=f"trial-{worker}/step-{step}")]


async def hold_a_write(journal, runner):
    journal.open.clear()
    journal.entered.clear()
    runner.observe(seen.Warned(1, 1, seen.Why("Note")))
    await journal.entered.wait()


@pytest.mark.parametrize(("algorithm", "order", "until"), [("asha-stop", "run", 3), ("asha", "pause", None)])
def test_a_trial_goes_on_or_pauses_while_an_earlier_write_is_still_under_way(algorithm, order, until):
    async def main():
        async with running(journal := Journal(), algorithm) as runner:
            revision = (await runner.orders(0))["revision"]
            await hold_a_write(journal, runner)
            acknowledged = asyncio.create_task(runner.submit(report(0, 0.5)))
            early = await runner.orders(0, after=revision, wait=60)
            assert [early["attempts"][0][key] for key in ("order", "until")] == [order, until]
            shown = asyncio.create_task(runner.read(lambda state: state.trials[0].step))
            await asyncio.sleep(0)
            assert early["revision"] == revision and not acknowledged.done() and not shown.done()
            journal.open.set()
            await acknowledged
            final = await runner.orders(0)
            assert (final["attempts"][0]["order"], await shown) == (order, 1) and final["revision"] > revision

    asyncio.run(main())


def test_a_stop_cannot_be_undone_so_it_waits_for_the_journal():
    async def main():
        async with running(journal := Journal(), "asha-stop") as runner:
            await runner.submit(report(1, 0.9))
            await hold_a_write(journal, runner)
            acknowledged = asyncio.create_task(runner.submit(report(0, 0.1)))
            while runner.state.trials[0].outcome != "stopped":
                await asyncio.sleep(0)
            assert (await runner.orders(0))["attempts"][0]["order"] == "run"
            journal.open.set()
            await acknowledged
            assert (await runner.orders(0))["attempts"][0]["order"] == "stop"

    asyncio.run(main())


def test_a_trial_that_left_on_a_pause_which_was_never_committed_has_not_crashed():
    async def main():
        async with running(journal := Journal(), "asha") as runner:
            await hold_a_write(journal, runner)
            lost = asyncio.create_task(runner.submit(report(0, 0.9)))
            early = await runner.orders(0, after=(await runner.orders(0))["revision"], wait=60)
        with pytest.raises(RunnerClosed):
            await lost
        journal.open.set()
        async with running(journal, "asha") as runner:
            assert (await runner.orders(0))["revision"] > early["revision"]
            await runner.submit([seen.Saved(0, 0, "trial-0/step-1", 1), seen.Ended(0, 0, "left")])
            trial = runner.state.trials[0]
            assert (trial.crashes, trial.outcome, trial.folds[0].checkpoints[-1].step) == (0, "running", 1)

    asyncio.run(main())


def test_a_request_of_a_quiet_sweep_overtakes_another_sweeps_flood():
    async def main():
        flooded, quiet, served = Turns(), Turns(), []

        async def request(turns, size):
            await turns.take(size)
            served.append(turns)

        await asyncio.gather(*(request(flooded, 100_000) for _ in range(50)), request(quiet, 200))
        assert served[0] is quiet

    asyncio.run(main())


def test_a_burst_of_small_requests_passes_in_order_and_many_to_a_round():
    async def main():
        turns, served, rounds = Turns(), [], 0

        async def request(number):
            await turns.take(600)
            served.append(number)

        burst = asyncio.gather(*map(request, range(120)))
        while not burst.done():
            rounds += 1
            await asyncio.sleep(0)
        assert served == list(range(120)) and 10 <= rounds <= 20

    asyncio.run(main())


def test_a_verdict_does_not_wait_in_line_behind_other_sweeps_commits():
    async def main():
        async with running(Journal(), "asha-stop") as runner:
            revision = (await runner.orders(0))["revision"]
            others = asyncio.gather(*(runner.line.wait() for _ in range(200)))
            acknowledged = asyncio.create_task(runner.submit(report(0, 0.5)))
            assert (await runner.orders(0, after=revision, wait=60))["attempts"][0]["until"] == 3
            assert not others.done() and not acknowledged.done()
            await acknowledged
            await others

    asyncio.run(main())


def test_nothing_is_written_after_a_verdict_has_failed_half_way(monkeypatch):
    async def main():
        async with running(journal := Journal(), "asha-stop") as runner:
            before = list(await journal.load())
            monkeypatch.setattr(type(runner.policies.scheduler), "judge", lambda *_: 1 / 0)
            with pytest.raises(RunnerClosed):
                await asyncio.gather(runner.submit(report(0, 0.5)), runner.submit([seen.Warned(1, 1, seen.Why("A"))]))
            assert list(await journal.load()) == before

    asyncio.run(main())
