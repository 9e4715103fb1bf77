"""How orders and signals reach a script."""

import signal

import pytest

from tests.agent.fake_operator import PATIENCE
from tests.agent.workers import eventually, is_gone

PRINTS = """
    for epoch in range(1, 6):
        print(f"epoch {epoch} score={epoch % 3}")
    note("pid", os.getpid())
    wait_for("go")
"""
SAVES = """
    agent = Agent()
    agent.send("started", canPause=True, canResize=False, fromStep=0)
    agent.report(1, 0.5)
    agent.wait(order="pause")
    agent.send("checkpoint", name="saved", step=1, partial=True)
    agent.send("leaving")
"""


def test_printed_reports_wait_for_each_decision_and_stop_at_the_rung(operator, workers):
    operator.assign(until=1)
    workers.script(PRINTS)
    pid = workers.noted("pid")
    operator.wait(operator.curve)
    operator.assign(until=3)
    operator.wait(lambda: len(operator.curve()) == 3)
    operator.assign(order="stop")
    ended = operator.ended()
    assert operator.curve() == [(1, 1), (2, 2), (3, 0)]
    assert (ended["cause"], ended["last"]["step"], ended["last"]["peak"]) == ("left", 3, {"step": 2, "value": 2})
    assert is_gone(pid)


def test_a_script_that_ran_ahead_of_its_decision_loses_no_step(operator, workers):
    operator.assign(until=1)
    workers.open_gate("go")
    workers.script(PRINTS)
    eventually(lambda: is_gone(workers.noted("pid")))
    operator.assign(until=None)
    assert operator.ended()["cause"] == "completed" and len(operator.curve()) == 5


@pytest.mark.parametrize(
    ("afterwards", "published"), [("note('published', 1)", True), ("print('step 2 score=2'); wait_for('never')", False)]
)
def test_after_finish_a_script_goes_on_unless_it_reports_again(operator, workers, afterwards, published):
    operator.assign(until=1)
    workers.script(f"print('step 1 score=1'); wait_for('go'); {afterwards}")
    operator.wait(operator.curve)
    operator.assign(order="finish")
    operator.assign(2, order="stop")
    operator.ended(2)
    workers.open_gate("go")
    assert operator.ended()["cause"] == "completed" and operator.curve() == [(1, 1)]
    assert (workers.folder / "published").exists() == published


def test_an_attempt_that_is_first_seen_stopped_never_starts(operator, workers):
    operator.assign(order="pause")
    operator.order(exit=True)
    assert workers.script("note('ran', 1)").wait(PATIENCE) == 0
    assert operator.ended()["cause"] == "left" and not (workers.folder / "ran").exists()


def test_a_script_that_ignores_a_stop_is_killed(operator, workers):
    operator.assign()
    workers.script(
        "import signal; signal.signal(15, signal.SIG_IGN)\nnote('pid', 1); wait_for('never')",
        HYPERSWEEP_GRACE_SECONDS="0.2",
    )
    workers.noted("pid")
    operator.assign(order="stop")
    assert (operator.ended()["cause"], operator.ended()["exitCode"]) == ("left", 137)


def test_a_connected_script_hears_each_change_and_its_output_is_not_read(operator, workers):
    operator.assign(until=1)
    workers.script("""
        agent = Agent()
        print("score=9")
        agent.send("report", step=1, metrics={"other": 1}, seconds=1.0)
        agent.report(1, None)
        agent.wait(answered=1)
        note("answered", 1)
        agent.wait(until=3, bar=0.9, threads=4)
        agent.report(2, 0.5)
    """)
    workers.noted("answered")
    operator.assign(until=3, bar=0.9, threads=4)
    assert operator.ended()["cause"] == "completed" and operator.curve() == [(1, None), (2, 0.5)]


@pytest.mark.parametrize("afterwards", ["raise SystemExit(1)", "wait_for('never')"])
def test_leaving_on_a_pause_is_no_crash_and_no_completion(operator, workers, afterwards):
    operator.assign()
    workers.script(f"{SAVES}    {afterwards}", HYPERSWEEP_GRACE_SECONDS="0.2")
    operator.wait(operator.curve)
    operator.assign(order="pause")
    assert operator.ended()["cause"] == "left"
    assert [event["kind"] for event in operator.events] == ["code", "started", "report", "checkpoint", "ended"]


@pytest.mark.parametrize(("source", "checkpoints"), [(SAVES, 1), (PRINTS, 0)], ids=["saves", "prints"])
def test_sigterm_interrupts_after_a_save_if_the_script_can(operator, workers, source, checkpoints):
    operator.assign()
    agent = workers.script(source)
    operator.wait(operator.curve)
    agent.terminate()
    assert agent.wait(PATIENCE) == 0
    assert operator.ended()["cause"] == "interrupted" and len(operator.of_kind("checkpoint")) == checkpoints


def test_sigterm_ends_the_worker_though_the_script_and_the_operator_are_deaf(operator, workers):
    operator.assign()
    source = "import signal; signal.signal(15, signal.SIG_IGN)\nnote('pid', os.getpid()); wait_for('never')"
    agent = workers.script(source, HYPERSWEEP_GRACE_SECONDS="0.3")
    pid = workers.noted("pid")
    operator.answer_with(503)
    agent.terminate()
    agent.wait(PATIENCE)
    eventually(lambda: is_gone(pid))


@pytest.mark.parametrize("reuse", [False, True])
def test_a_script_dies_with_its_agent(operator, workers, reuse):
    operator.configure(reuse=reuse)
    operator.assign()
    agent = workers.script(PRINTS)
    pid = workers.noted("pid")
    agent.send_signal(signal.SIGKILL)
    eventually(lambda: is_gone(pid))


def test_a_script_on_the_trial_api_is_paused_and_resumed(operator, workers):
    operator.assign(1, until=2)
    workers.script("""
        import hypersweep
        trial, done = hypersweep.trial(), []
        trial.checkpoint_with(
            save=lambda folder: (folder / "done").write_text(json.dumps(done)),
            restore=lambda folder: done.extend(json.loads((folder / "done").read_text())),
        )
        for step in trial.steps(3):
            done.append(step)
            trial.report({"score": sum(done)})
    """)
    operator.wait(lambda: len(operator.curve()) == 2)
    operator.assign(1, order="pause")
    assert operator.ended(1)["cause"] == "left"
    operator.assign(2, checkpoints=[{"name": "trial-1/attempt-1/step-2", "step": 2}])
    assert operator.ended(2)["cause"] == "completed" and operator.curve(2) == [(3, 6)]
