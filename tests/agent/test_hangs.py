"""A script that does nothing is ended, and one that works in silence is not."""

import pytest

WORKS = """
    def burn(seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            pass
"""


def test_a_silent_script_is_ended_as_a_crash(operator, workers):
    operator.configure(silence=0.5)
    operator.assign()
    workers.script("print('epoch 1 score=1'); time.sleep(3600)")
    ended = operator.ended()
    assert ended["cause"] == "crashed" and "spec.failures.silence" in ended["message"]


def test_a_script_that_computes_in_silence_goes_on(operator, workers):
    operator.configure(silence=2)
    operator.assign()
    workers.script(WORKS + "    burn(3); print('score=1')")
    assert operator.ended()["cause"] == "completed"


def test_waiting_for_a_decision_is_not_silence(operator, workers):
    operator.configure(silence=1)
    operator.assign(1, until=1)
    operator.assign(2)
    source = """
        agent = Agent()
        agent.report(1, 1)
        agent.wait(until=2)
    """
    workers.script(source)
    assert operator.ended(2)["cause"] == "crashed"
    operator.assign(3)
    assert operator.ended(3)["cause"] == "crashed"
    operator.assign(1, until=2)
    assert operator.ended(1)["cause"] == "completed"


def finishes(operator, workers, source, *arguments):
    operator.assign()
    workers.script(
        f"import sys; agent = Agent(); agent.report(1, 1)\n{source}", *arguments, HYPERSWEEP_GRACE_SECONDS="1"
    )
    operator.wait(operator.curve)
    operator.assign(order="finish")
    return operator.ended()


def test_a_script_that_hangs_after_its_last_step_is_ended_and_its_result_counts(operator, workers):
    ended = finishes(operator, workers, "import threading; threading.Thread(target=time.sleep, args=[3600]).start()")
    assert (ended["cause"], operator.of_kind("warning")[0]["reason"]) == ("completed", "IdleAfterLastStep")


@pytest.mark.parametrize(
    ("saving", "where"),
    [
        ("for _ in range(100): time.sleep(0.02); open(sys.argv[1] + '/model', 'a').write('.')", "."),
        ("time.sleep(2); open(sys.argv[1] + '/model', 'w').write('.')", "${outputDir}"),
    ],
    ids=["slowly", "after a wait"],
)
def test_a_script_that_is_still_saving_is_left_to_finish(operator, workers, saving, where):
    ended = finishes(operator, workers, saving, where)
    assert (ended["cause"], ended["exitCode"], operator.of_kind("warning")) == ("completed", 0, [])
