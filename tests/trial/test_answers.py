"""How long a script waits for the operator's answer to a report that needs none."""

import pytest

from hypersweep._trial.assignment import Assignment
from hypersweep._trial.session import Session


@pytest.mark.parametrize(("seconds", "expected"), [(1, []), (60, [0.3])])
def test_only_a_slow_step_waits_for_its_answer(monkeypatch, seconds, expected):
    session, waits, now = Session(Assignment(metric="loss")), [], [0.0]
    monkeypatch.setattr("hypersweep._trial.session.time.monotonic", lambda: now[0])
    monkeypatch.setattr(session.link, "wait", lambda _, limit: waits.append(limit))
    session.begin_loop()
    now[0] += seconds
    session.note({"loss": 1.0})
    session.end_step(1)
    assert waits == pytest.approx(expected)
