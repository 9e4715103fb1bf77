import os
from pathlib import Path

import pytest

from tests.cluster.cluster import Cluster
from tests.cluster.namespace import Namespace


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.cluster)
            if not item.get_closest_marker("timeout"):
                # Building images, and waiting for a turn on a shared cluster, are not the test's time.
                item.add_marker(pytest.mark.timeout(900, func_only=True))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call" and report.failed and (namespace := item.funcargs.get("namespace")):
        try:
            report.sections.extend((title, text) for title, text in namespace.describe().items() if text)
        except Exception as error:  # An error in a hook would end the whole run and hide the failure.
            report.sections.append(("the cluster could not be described", repr(error)))
    return report


@pytest.fixture(scope="session")
def installed_cluster():
    cluster = Cluster()
    if os.environ.get("HYPERSWEEP_CLUSTER_REUSE"):
        yield cluster
        return
    cluster.up()
    try:
        cluster.deploy()
        yield cluster
    finally:
        cluster.down()


@pytest.fixture
def cluster(installed_cluster):
    """The cluster with a ready operator, for this test alone."""
    with installed_cluster.locked():
        installed_cluster.operator_pod()
        yield installed_cluster


@pytest.fixture
def namespace(cluster):
    """A new namespace that enforces the restricted level, with a claim and a record of its pods."""
    namespace = Namespace(cluster)
    yield namespace
    namespace.close()
