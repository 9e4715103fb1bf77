"""What a pod says about its worker, judged by our container and not by the pod's phase."""

from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from typing import TypeVar

from hypersweep_operator.core.model.observations import WorkerEnded
from hypersweep_operator.core.model.records import Why
from hypersweep_operator.kube import names
from hypersweep_operator.kube.client import Json
from hypersweep_operator.kube.pods import pending_reasons
from hypersweep_operator.kube.pods.hardening import Hardening
from hypersweep_operator.kube.pods.masking import quotable
from hypersweep_operator.kube.pods.sizing import amount
from hypersweep_operator.kube.pods.sweep_folder import FolderSetup

_TAIL = 2000
_KILLED_FROM_OUTSIDE = (137, 143)

_Level = TypeVar("_Level", bound=IntEnum)


@dataclass(frozen=True, slots=True)
class PodStatus:
    name: str
    uid: str
    version: int
    sweep: str
    """The sweep's UID."""
    worker: int
    node: str | None
    container: str
    template: str
    agent: str
    authority: str
    hardening: Hardening
    folder_setup: FolderSetup
    image: str | None
    """The digest of the image that our container runs, once the kubelet has resolved its tag."""
    queued: bool
    """Kueue manages it."""
    started: bool
    """Our container has run."""
    stopped: bool
    """No container runs or will."""
    deleted_by: float | None
    """When its grace period ends, once it is being deleted."""
    ended: WorkerEnded | None
    obstacle: Why | None
    asked_cpu: float | None
    applied_cpu: float | None
    infeasible: str | None


def sight(pod: Json) -> PodStatus | None:
    """None for a pod that is not a worker's, such as a copy that someone made to debug."""
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status", {})
    labels, notes = metadata.get("labels", {}), metadata.get("annotations", {})
    sweep, worker = labels.get(names.UID_LABEL, ""), labels.get(names.WORKER_LABEL, "")
    owned = any(owner["uid"] == sweep for owner in metadata.get("ownerReferences", ()))
    if not owned or not worker.isdecimal() or not metadata["name"].endswith(f"-{sweep[:8]}-{worker}"):
        return None
    name = notes.get(names.CONTAINER_ANNOTATION)
    container = next((each for each in spec["containers"] if each["name"] == name), spec["containers"][0])
    statuses = status.get("containerStatuses", ())
    ours: Json = next((each for each in statuses if each["name"] == container["name"]), {})
    state = ours.get("state", {})
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    obstacle = pending_reasons.of_pod(pod, conditions, state)
    started = obstacle is None and ("running" in state or state.get("terminated", {}).get("startedAt") is not None)
    sidecars = any(each.get("state", {}).get("running") for each in status.get("initContainerStatuses", ()))
    all_ended = bool(statuses) and all("terminated" in each.get("state", {}) for each in statuses) and not sidecars
    deleted, resize = metadata.get("deletionTimestamp"), conditions.get("PodResizePending", {})
    # The verdict on an earlier resize stays until the kubelet has seen the next.
    is_current = resize.get("observedGeneration") in (None, metadata.get("generation"))
    return PodStatus(
        name=metadata["name"],
        uid=metadata["uid"],
        version=int(metadata["resourceVersion"]),
        sweep=sweep,
        worker=int(worker),
        node=spec.get("nodeName"),
        container=container["name"],
        template=notes.get(names.TEMPLATE_ANNOTATION, ""),
        authority=notes.get(names.AUTHORITY_ANNOTATION, ""),
        agent=notes.get(names.AGENT_ANNOTATION, ""),
        hardening=_level(Hardening, notes.get(names.HARDENING_ANNOTATION)),
        folder_setup=_level(FolderSetup, notes.get(names.FOLDER_SETUP_ANNOTATION)),
        # What comes before the digest names a registry or a mirror, and may differ between nodes.
        image=ours.get("imageID", "").rpartition("@")[2].rpartition("://")[2] or None,
        queued=names.QUEUE_LABEL in labels or "kueue.x-k8s.io/managed" in labels,
        started=started,
        stopped=all_ended or status.get("phase") in ("Succeeded", "Failed"),
        deleted_by=datetime.fromisoformat(deleted).timestamp() if deleted else None,
        ended=None
        if obstacle and obstacle.reason in pending_reasons.HOPELESS
        else _ending(int(worker), pod, container, state),
        obstacle=obstacle,
        asked_cpu=_cpu_limit(container),
        applied_cpu=_cpu_limit(ours),
        infeasible=resize.get("message", "") if resize.get("reason") == "Infeasible" and is_current else None,
    )


def _level(levels: type[_Level], note: str | None) -> _Level:
    return next((each for each in levels if str(int(each)) == note), levels(0))


def _cpu_limit(container: Json) -> float | None:
    limit = container.get("resources", {}).get("limits", {}).get("cpu")
    return None if limit is None else float(amount(limit))


def _ending(worker: int, pod: Json, container: Json, state: Json) -> WorkerEnded | None:
    status, exit = pod.get("status", {}), state.get("terminated")
    if exit is None and status.get("phase") not in ("Succeeded", "Failed"):
        return None
    for condition in status.get("conditions", ()):
        if condition["type"] == "DisruptionTarget" and condition["status"] == "True":
            return WorkerEnded(worker, "interrupted", condition.get("message") or condition.get("reason", ""))
    if status.get("reason") in ("Evicted", "DeadlineExceeded"):
        # With no DisruptionTarget, the pod overran a limit of its own, and would again.
        return WorkerEnded(worker, "crashed", status.get("message", ""))
    if exit is not None and exit.get("reason") == "OOMKilled":
        message = "The pod reached its memory limit: raise resources.limits.memory in the template."
        return WorkerEnded(worker, "outOfMemory", message, exit.get("exitCode"))
    if "deletionTimestamp" in pod["metadata"]:
        return WorkerEnded(worker, "interrupted", "Its pod was deleted.")
    if exit is None:
        return _before_start(worker, pod["spec"], status)
    code, message = exit.get("exitCode", 0), quotable(pod["spec"], container, exit.get("message", ""))[-_TAIL:]
    # The agent reports its script's crash itself. It leaves an attempt unreported only when it is made to.
    if code in (0, *_KILLED_FROM_OUTSIDE) or exit.get("reason") in ("Unknown", "ContainerStatusUnknown"):
        message = status.get("message") or "Its container was stopped."
        return WorkerEnded(worker, "interrupted", message, 0 if code == 0 else None)
    return WorkerEnded(worker, "crashed", message, code)


def _before_start(worker: int, spec: Json, status: Json) -> WorkerEnded:
    containers = {each["name"]: each for each in spec.get("initContainers", ())}
    for each in status.get("initContainerStatuses", ()):
        exit = each.get("state", {}).get("terminated", {})
        if exit.get("exitCode") and exit.get("reason") != "ContainerStatusUnknown":
            said = quotable(spec, containers.get(each["name"], {}), exit.get("message", ""))
            message = f"The init container {each['name']} failed. {said[-_TAIL:]}"
            return WorkerEnded(worker, "crashed", message.strip(), exit["exitCode"])
    return WorkerEnded(worker, "interrupted", status.get("message") or "The node did not start its pod.")
