import signal

import pytest

from tests.trial.forked import Forker
from tests.trial.seaweed import seaweed
from tests.trial.stand_in import StandIn


@pytest.fixture(scope="package")
def forker():
    forker = Forker()
    yield forker
    forker.close()


@pytest.fixture(scope="package")
def s3():
    with seaweed() as server:
        yield server


@pytest.fixture
def join(monkeypatch, tmp_path):
    """Makes this process the script of a new attempt."""
    attempts, handler = [], signal.getsignal(signal.SIGTERM)

    def join(storage=tmp_path, **fields):
        attempts.append(StandIn(storage, number=len(attempts) + 1, **fields))
        monkeypatch.setenv("HYPERSWEEP_ATTEMPT", attempts[-1].file)
        return attempts[-1]

    yield join
    signal.signal(signal.SIGTERM, handler)
    for attempt in attempts:
        attempt.close()
