"""What the agent does once a script has printed the last epoch that it announced."""


def test_a_second_fit_after_the_last_announced_epoch_is_reported(operator, workers):
    operator.assign()
    workers.script("print('Epoch 1/1 score=1'); wait_for('go'); print('Epoch 1/2 score=2\\nEpoch 2/2 score=3')")
    operator.wait(operator.curve)
    assert not any(event.get("final") for event in operator.events)
    workers.open_gate("go")
    assert operator.ended()["cause"] == "completed" and operator.curve() == [(1, 1), (2, 2), (3, 3)]


def test_a_script_that_hangs_after_its_last_epoch_is_ended_and_its_last_value_counts(operator, workers):
    operator.configure(scoring="last", maxSteps=2)
    operator.assign()
    workers.script(
        "import time; print('Epoch 1/2 score=1\\nEpoch 2/2 score=2'); time.sleep(1000)", HYPERSWEEP_GRACE_SECONDS="1"
    )
    assert operator.ended()["cause"] == "completed" and operator.curve() == [(1, 1), (2, 2)]
