import json

from tests.cluster import manifests
from tests.cluster.cluster import wait_for
from tests.cluster.namespace import Sweep

COMMAND = manifests.python("print('score=1')")
# Each manifest, and what its refusal must name.
BAD = [
    (manifests.sweep(COMMAND, scheduler={"maxStep": 9}), "maxStep"),
    (manifests.sweep(COMMAND, parameters={"lr": {"type": "float", "min": 2, "max": 1}}), "parameters.lr"),
    (manifests.sweep(COMMAND, parameters={"lr": {"type": "float", "min": 0, "max": 1, "log": True}}), "parameters.lr"),
    (manifests.sweep(None), "command"),
    (manifests.sweep(COMMAND, budget=None), "budget"),
]


def refusal(namespace, manifest):
    applied = namespace.apply(manifest, check=False)
    if applied.returncode:
        return applied.stderr
    sweep = Sweep(namespace, manifest["metadata"]["name"])
    return json.dumps(wait_for(lambda: sweep.status().get("conditions"), "a condition"))


def test_bad_manifest_is_refused_by_kubectl_or_a_condition_that_names_the_field(namespace):
    for number, (manifest, field) in enumerate(BAD):
        message = refusal(namespace, {**manifest, "metadata": {"name": f"bad-{number}"}})
        assert field in message.replace("[lr]", ".lr")
    assert not namespace.pods.lives()
