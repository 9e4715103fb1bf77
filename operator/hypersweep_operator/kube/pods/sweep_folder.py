"""Makes a sweep's folder on a claim writable, without changing the owner of any file.

Pods mount only that folder, as a subPath. The kubelet creates it for root, with the mode of the volume's top folder.
That is enough for a root trial, a volume that anyone may write, or a template with `fsGroup`. Otherwise the agent
exits at once, and the pod is made again with an init container that makes the folder writable.
"""

from enum import IntEnum

from hypersweep_operator.kube.client import Json

STORAGE = "/hypersweep/storage"
CONTAINER = "hypersweep-folder"


class FolderSetup(IntEnum):
    """The ways to make the folder writable, in the order in which they are tried."""

    NONE = 0
    AS_USER = 1
    """For a volume that the trial's user may write: that user makes the folder."""
    AS_ROOT = 2
    """For a volume that belongs to root, as a new disk does: root lets others write in the folder."""


# Both leave a folder that holds anything as it is. If they fail, the agent says what is wrong with the folder.
_SCRIPTS = {
    FolderSetup.AS_USER: """
import contextlib, os, sys
with contextlib.suppress(OSError):
    if os.path.isdir(sys.argv[1]) and not os.access(sys.argv[1], os.W_OK | os.X_OK):
        os.rmdir(sys.argv[1])
    os.mkdir(sys.argv[1])
""",
    FolderSetup.AS_ROOT: """
import contextlib, os, sys
with contextlib.suppress(OSError):
    if not os.listdir(sys.argv[1]):
        os.chmod(sys.argv[1], 0o1777)
""",
}
_POWERLESS_ROOT = {
    "runAsUser": 0,
    "runAsNonRoot": False,
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}


def folder_mount(volume: str, folder: str) -> Json:
    return {"name": volume, "mountPath": f"{STORAGE}/{folder}", "subPath": folder}


def setup_container(setup: FolderSetup, trainer: Json, python: str, volume: str, folder: str) -> Json:
    """The init container. It uses the trainer's image, already on the node, but gets no user code and no Secret."""
    copied = ("image", "imagePullPolicy", "securityContext")
    container: Json = {field: trainer[field] for field in copied if field in trainer}
    mount = folder_mount(volume, folder)
    container["command"] = [python, "-I", "-S", "-c", _SCRIPTS[setup], mount["mountPath"]]
    container["env"] = [each for each in trainer.get("env", ()) if each["name"] == "PATH"]
    if setup == FolderSetup.AS_ROOT:
        container["securityContext"] = {**container.get("securityContext", {}), **_POWERLESS_ROOT, "privileged": False}
    else:
        mount = {"name": volume, "mountPath": STORAGE}
    return {"name": CONTAINER, **container, "volumeMounts": [mount]}
