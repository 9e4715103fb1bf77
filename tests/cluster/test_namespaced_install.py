import pytest

from tests.cluster import manifests
from tests.cluster.cluster import CHART, OPERATOR_IMAGE, SYSTEM


@pytest.mark.slow
def test_admin_of_one_namespace_installs_runs_and_uninstalls_an_operator(cluster, namespace):
    """The steps of docs/getting-started/install.md."""
    release = ["hypersweep", CHART, "-n", namespace.name]
    as_admin = "--kube-as-user=team-admin"
    repository, tag = OPERATOR_IMAGE.split(":")
    values = (
        f"--set=image.repository={repository},image.tag={tag},watchNamespaces={{{namespace.name}}},"
        "crds.install=false,rbac.tokenReview=false,rbac.userRoles=false"
    )
    grant = cluster.helm("template", *release, "--show-only=templates/token-review.yaml").stdout
    namespace.kubectl("create", "rolebinding", "team-admin", "--clusterrole=admin", "--user=team-admin")
    try:
        cluster.install(f"watchNamespaces={{{SYSTEM}}}")
        cluster.kubectl("apply", "-f", "-", input=grant)
        cluster.helm("install", *release, values, as_admin, "--wait", "--timeout=4m")
        sweep = namespace.start(manifests.sweep(manifests.python("print('score=0.5')")))
        assert sweep.succeeded()["best"]["score"] == 0.5

        cluster.helm("uninstall", "hypersweep", "-n", namespace.name, as_admin, "--wait")
        assert sweep.status()["phase"] == "Succeeded"
        namespace.kubectl("delete", "hypersweep", sweep.name, "--timeout=60s")
    finally:
        cluster.kubectl("delete", "-f", "-", "--ignore-not-found", input=grant)
        cluster.install()
