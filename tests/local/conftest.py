import pytest

from tests.local.runs import Project


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    for process in project.processes:
        process.kill()
        process.communicate()
