"""Security settings for pods whose namespace demands them.

The `restricted` level breaks an image that needs root, so a pod gets only as much as its namespace turns out to
require. Nothing that the template sets is changed.
"""

from enum import IntEnum

from hypersweep_operator.kube.client import Json

USER_ID = 65532


class Hardening(IntEnum):
    NONE = 0
    RESTRICTED = 1
    """After Pod Security refused the pod."""
    NON_ROOT_USER = 2
    """After the kubelet found that the image's user is root, or has no numeric id."""


def harden(pod: Json, level: Hardening) -> None:
    """`pod` is a pod's spec."""
    if level == Hardening.NONE:
        return
    context = pod.setdefault("securityContext", {})
    context.setdefault("runAsNonRoot", True)
    context.setdefault("seccompProfile", {"type": "RuntimeDefault"})
    assigns_user = level == Hardening.NON_ROOT_USER and "runAsUser" not in context
    if assigns_user:
        context["runAsUser"] = USER_ID
    for container in (*pod.get("initContainers", ()), *pod["containers"]):
        own = container.setdefault("securityContext", {})
        capabilities = own.setdefault("capabilities", {})
        capabilities.setdefault("drop", ["ALL"])
        # The API server calls a container invalid if it has these and forbids escalation.
        if not own.get("privileged") and "CAP_SYS_ADMIN" not in capabilities.get("add", ()):
            own.setdefault("allowPrivilegeEscalation", False)
        if assigns_user and "runAsUser" not in own:
            # The image has no entry for this user, and libraries look for a home and a name.
            defaults = [{"name": "HOME", "value": "/tmp"}, {"name": "USER", "value": "hypersweep"}]
            named = {each["name"] for each in container.setdefault("env", [])}
            container["env"][:0] = [each for each in defaults if each["name"] not in named]
