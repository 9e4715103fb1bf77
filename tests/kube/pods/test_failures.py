import pytest

from hypersweep_operator.kube.pods.status import pod_status
from tests.kube.fake_api import SWEEP

DISRUPTED = {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]}


def exited(code, reason="Error", **more):
    return {"terminated": {"exitCode": code, "reason": reason, "startedAt": "2030-01-01T00:00:00Z", **more}}


def seen(state, other=None, given=None, **status):
    metadata = SWEEP.metadata(0) | {"uid": "pod", "resourceVersion": "1"}
    metadata["labels"]["hypersweep.dev/worker"] = "0"
    states = {"trainer": state} | ({"other": other} if other else {})
    containers = [{"name": name, "state": each} for name, each in states.items()]
    spec = {"nodeName": "node", "containers": [{"name": name, **(given or {})} for name in states]}
    spec["initContainers"] = [{"name": "fetch", **(given or {})}]
    return pod_status({"metadata": metadata, "spec": spec, "status": {"containerStatuses": containers, **status}})


@pytest.mark.parametrize(
    ("state", "status", "cause"),
    [
        ({"running": {}}, DISRUPTED, None),
        (exited(0, "Completed"), {"phase": "Succeeded", **DISRUPTED}, "interrupted"),
        (exited(1), {"phase": "Failed", "reason": "Evicted", **DISRUPTED}, "interrupted"),
        ({"running": {}}, {"phase": "Failed", **DISRUPTED}, "interrupted"),
        (exited(255, "Unknown"), {}, "interrupted"),
        (exited(137), {}, "interrupted"),
        ({}, {"phase": "Failed", "reason": "UnexpectedAdmissionError"}, "interrupted"),
        (exited(137), {"phase": "Failed", "reason": "Evicted", "message": "exceeds the limit"}, "crashed"),
        (exited(1), {}, "crashed"),
        ({}, {"phase": "Failed", "initContainerStatuses": [{"name": "fetch", "state": exited(2)}]}, "crashed"),
        (exited(137, "OOMKilled"), {}, "outOfMemory"),
        (exited(0, "OOMKilled"), {"phase": "Succeeded"}, "outOfMemory"),
    ],
)
def test_ends_are_told_apart(state, status, cause):
    ended = seen(state, **status).ended
    assert (ended and ended.cause) == cause


@pytest.mark.parametrize(
    ("state", "status", "code"),
    [
        (exited(0, "Completed"), {"phase": "Succeeded"}, 0),
        (exited(1), {}, 1),
        (exited(137), {}, None),
        (exited(0, "OOMKilled"), {}, None),
        (exited(0, "Unknown"), {}, None),
        (exited(0, "Completed"), DISRUPTED, None),
        (exited(0, "Completed"), {"phase": "Failed", "reason": "DeadlineExceeded"}, None),
    ],
)
def test_exit_code_is_0_only_if_the_agent_finished_by_itself(state, status, code):
    assert seen(state, **status).ended.exit_code == code


def test_worker_ends_with_our_container_and_no_other():
    assert seen({"running": {}}, exited(1), phase="Running").ended is None
    outlived = seen(exited(1, message="last lines"), {"running": {"startedAt": "x"}}, phase="Running")
    assert (outlived.ended.message, outlived.stopped) == ("last lines", False)


@pytest.mark.parametrize(
    "given",
    [{"envFrom": [{"secretRef": {"name": "db"}}]}, {"env": [{"name": "DB", "valueFrom": {"secretKeyRef": {}}}]}],
)
def test_unmasked_message_of_a_container_with_a_secret_is_not_quoted(given):
    failure = exited(2, message="cannot log in with plum-42\nhypersweep: the operator refused this worker")
    init = {"phase": "Failed", "initContainerStatuses": [{"name": "fetch", "state": failure}]}
    assert "plum-42" in seen({}, **init).ended.message
    for ended in (seen(failure, given=given).ended, seen({}, given=given, **init).ended):
        assert ("plum-42" in ended.message, "refused this worker" in ended.message, ended.exit_code) == (False, True, 2)
