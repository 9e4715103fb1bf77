import pytest

from tests.agent.fake_operator import FakeOperator
from tests.agent.workers import Workers, build_zip


@pytest.fixture(scope="session")
def package_zip(tmp_path_factory):
    return build_zip(tmp_path_factory.mktemp("zip") / "hypersweep.zip")


@pytest.fixture
def operator():
    fake = FakeOperator()
    yield fake
    fake.close()


@pytest.fixture
def workers(operator, package_zip, tmp_path):
    started = Workers(operator, package_zip, tmp_path)
    yield started
    started.close()
