"""Why a pod does not start, in words that say what to do. docs/tasks/troubleshooting.md lists the reasons."""

from collections.abc import Mapping

from hypersweep_operator.core.model.records import Why
from hypersweep_operator.kube.client import ApiError, Json
from hypersweep_operator.kube.pods import sweep_folder

INVALID_TEMPLATE = "InvalidTemplate"
NO_PYTHON = "NoPython"
STORAGE_UNWRITABLE = "StorageUnwritable"
POD_SECURITY = "PodSecurityRefused"
ROOT_IMAGE = "ImageRunsAsRoot"
IMAGE_PULL = "ImagePullFailed"
CLAIM_MISSING = "ClaimMissing"
CLAIM_UNBOUND = "ClaimUnbound"
BAD_CONTAINER = "ContainerNotCreated"
REFUSED = "PodRefused"
NODE_REFUSED = "NodeRefused"
UNSCHEDULABLE = "Unschedulable"
QUOTA = "WaitingForQuota"
GATED = "WaitingForAdmission"
SLOW_START = "SlowStart"
SILENT = "OperatorUnreachable"

HOPELESS = (INVALID_TEMPLATE, NO_PYTHON, STORAGE_UNWRITABLE)
"""Only an edit of the template can mend these."""
WAITS = (SILENT, SLOW_START, CLAIM_UNBOUND, NODE_REFUSED, UNSCHEDULABLE, QUOTA, GATED)
"""These may pass by themselves."""
BY_URGENCY = (*HOPELESS, POD_SECURITY, ROOT_IMAGE, IMAGE_PULL, CLAIM_MISSING, BAD_CONTAINER, REFUSED, *WAITS)

_CANNOT_WRITE_EXIT_CODE = 73
_SLOW_START_SECONDS = 300
_SILENT_SECONDS = 90
_PULL_ERRORS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "RegistryUnavailable")


def of_refusal(error: ApiError) -> Why:
    # Quotas and Pod Security both answer 403, and differ only in their words.
    text = str(error).partition(" is forbidden: ")[2] or str(error)
    if "exceeded quota" in text or "status unknown for quota" in text:
        return Why(QUOTA, f"Waiting for quota: {text}")
    if "violates PodSecurity" in text:
        return Why(POD_SECURITY, f"Mend spec.template for the namespace's level: the pod {text}")
    if error.status in (400, 422) and "admission webhook" not in text and "AdmissionPolicy" not in text:
        return invalid_template(text.partition(" is invalid: ")[2] or text)
    return Why(REFUSED, f"The API server refused the pod: {text}")


def invalid_template(detail: str) -> Why:
    return Why(INVALID_TEMPLATE, f"spec.template does not make a valid pod: {detail}")


def storage_unwritable(cause: str) -> Why:
    return Why(
        STORAGE_UNWRITABLE,
        f"The trials' user cannot write in the claim of spec.storage.claimName. {cause} If the volume is for sweeps "
        "alone, set spec.template.spec.securityContext.fsGroup, for example to 65532: Kubernetes then gives all its "
        "files to that group. Otherwise set runAsUser or supplementalGroups there to one that may write it.",
    )


def needs_folder_setup(obstacle: Why | None, tried: sweep_folder.FolderSetup) -> bool:
    """Whether there is a further way to make the sweep's folder writable."""
    return obstacle is not None and obstacle.reason == STORAGE_UNWRITABLE and tried < max(sweep_folder.FolderSetup)


def of_pod(pod: Json, conditions: Mapping[str, Json], state: Json) -> Why | None:
    """`state` is that of our container."""
    spec, status = pod["spec"], pod.get("status", {})
    if gates := spec.get("schedulingGates"):
        return Why(GATED, f"The pods wait at the scheduling gate {gates[0]['name']}.")
    if not spec.get("nodeName"):
        scheduled = conditions.get("PodScheduled", {})
        return _unscheduled(scheduled.get("message", "")) if scheduled.get("status") == "False" else None
    if "running" in state:
        return None
    failure = state.get("terminated") or state.get("waiting") or {}
    if failure.get("reason") in ("StartError", "RunContainerError", "ContainerCannotRun", "CreateContainerError"):
        text = failure.get("message", "")
        if "python" in text and ("executable file" in text or "no such file" in text):
            mend = "use an image with Python 3.9 or later on its PATH"
            return Why(NO_PYTHON, f"The image has no Python to run the agent with: {mend}. {text}")
    if failure.get("exitCode") == _CANNOT_WRITE_EXIT_CODE or _folder_setup_failed(status):
        return storage_unwritable("HyperSweep could not make a writable folder in it.")
    if (reason := status.get("reason", "")).startswith(("OutOf", "UnexpectedAdmission", "NodeAffinity", "Topology")):
        return Why(NODE_REFUSED, f"The node {spec['nodeName']} refused a pod ({reason}): {status.get('message', '')}")
    mounts = (mount for container in spec["containers"] for mount in container.get("volumeMounts", ()))
    storage = [each["name"] for each in mounts if each["mountPath"].startswith(f"{sweep_folder.STORAGE}/")]
    for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        if why := _waiting(each, storage):
            return why
    return None


def of_silence(pod: str, seconds: float, *, started: bool) -> Why | None:
    """For a pod whose status shows nothing wrong, but whose agent has not called for so long."""
    if started and seconds > _SILENT_SECONDS:
        return Why(SILENT, f"The pod {pod} runs but has not reached the operator: check its log and NetworkPolicies.")
    if not started and seconds > _SLOW_START_SECONDS:
        return Why(SLOW_START, f"The pod {pod} has a node but has not started: `kubectl describe` it to see why.")
    return None


def _folder_setup_failed(status: Json) -> bool:
    ours = (each for each in status.get("initContainerStatuses", ()) if each["name"] == sweep_folder.CONTAINER)
    return any(each.get("state", {}).get("terminated", {}).get("reason") == "StartError" for each in ours)


def _unscheduled(text: str) -> Why:
    if "persistentvolumeclaim" in text and ("not found" in text or "being deleted" in text):
        return Why(CLAIM_MISSING, f"Create the claim in the sweep's namespace: {text}")
    if "unbound immediate PersistentVolumeClaims" in text:
        return Why(CLAIM_UNBOUND, f"A claim has no volume yet. Check that its StorageClass exists: {text}")
    return Why(UNSCHEDULABLE, f"No node has room for a pod: {text}")


def _waiting(container: Json, storage: list[str]) -> Why | None:
    """`storage` names the volume that holds the sweep's folder, if one does."""
    waiting = container.get("state", {}).get("waiting", {})
    reason, text = waiting.get("reason"), waiting.get("message", "")
    if reason in _PULL_ERRORS:
        return Why(IMAGE_PULL, f"Check the image {container.get('image')} and imagePullSecrets: {text}")
    if reason == "CreateContainerConfigError" and "runAsNonRoot" in text:
        return Why(ROOT_IMAGE, f"Set securityContext.runAsUser in spec.template: {text}")
    # On NFS with root_squash the kubelet itself may not make the sweep's folder.
    if reason == "CreateContainerConfigError" and "subPath" in text and any(f'"{each}"' in text for each in storage):
        return storage_unwritable(f"The kubelet says: {text}.")
    if reason in ("CreateContainerConfigError", "CreateContainerError"):
        return Why(BAD_CONTAINER, f"The container {container['name']} cannot be created: {text}")
    return None
