"""Keeps the values of a pod's Secrets out of what is stored or shown.

The operator cannot read Secrets. So it tells the agent which variables and files hold them, and the agent masks those
values in all that the script prints or reports.
"""

from hypersweep_operator.kube.client import Json

FOLDERS_VARIABLE = "HYPERSWEEP_MASKED_FOLDERS"
_PREFIX = "HYPERSWEEP_SECRET_"
_COPIES = "/hypersweep/secrets"
_API_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"
_SECRETS_STORE = "secrets-store.csi.k8s.io"
_AGENT_LINE = "hypersweep: "


def list_secrets_for_agent(pod: Json, container: Json) -> None:
    """Adds the variables that tell the agent what to mask. `pod` is a pod's spec, without the agent's volumes yet."""
    variables = container.setdefault("env", [])
    variables += [
        {"name": f"{_PREFIX}{number}", "valueFrom": each["valueFrom"]}
        for number, each in enumerate(variables)
        if "secretKeyRef" in (each.get("valueFrom") or {})
    ]
    # Only the kubelet knows a Secret's keys, so it is asked for all of them a second time, under the prefix.
    sources = container.get("envFrom") or []
    sources += [
        {"prefix": f"{_PREFIX}FROM_{number}_", "secretRef": each["secretRef"]}
        for number, each in enumerate(sources)
        if each.get("secretRef")
    ]
    volumes = {each["name"]: each for each in pod.get("volumes", ())}
    paths = [_API_TOKEN] if pod.get("automountServiceAccountToken") else []
    for mount in list(container.get("volumeMounts", ())):
        volume = volumes.get(mount["name"], {})
        parts = volume.get("projected", {}).get("sources", ())
        secret = [each for each in parts if "secret" in each]
        if _is_all_secret(volume) or (secret and ("subPath" in mount or "subPathExpr" in mount)):
            paths.append(mount["mountPath"])
            continue
        # The other files of a projected volume, such as a ConfigMap's, must stay readable in the logs.
        tokens = (each["serviceAccountToken"] for each in parts if "serviceAccountToken" in each)
        paths += (f"{mount['mountPath'].rstrip('/')}/{each['path']}" for each in tokens)
        if secret:
            name, path = f"hypersweep-secrets-{len(paths)}", f"{_COPIES}/{len(paths)}"
            pod["volumes"].append({"name": name, "projected": {**volume["projected"], "sources": secret}})
            container["volumeMounts"].append({"name": name, "mountPath": path, "readOnly": True})
            paths.append(path)
    if paths:
        variables.append({"name": FOLDERS_VARIABLE, "value": ":".join(paths)})


def without_secrets(pod: Json, container: Json, message: str) -> str:
    """The part of a container's termination message that may go into the journal and the status.

    The container's own program or the runtime wrote it, and neither masks anything. So where the container is given
    a Secret, only the agent's own lines are kept.
    """
    if not _is_given_secrets(pod, container):
        return message
    own = "\n".join(line for line in message.splitlines() if line.startswith(_AGENT_LINE))
    return own or (message and "Its message is left out, because it could quote a Secret.")


def _is_given_secrets(pod: Json, container: Json) -> bool:
    mounted = {each["name"] for each in container.get("volumeMounts", ())}
    volumes = [each for each in pod.get("volumes", ()) if each["name"] in mounted]
    return (
        any("secretKeyRef" in each.get("valueFrom", {}) for each in container.get("env", ()))
        or any("secretRef" in each for each in container.get("envFrom", ()))
        or any(_is_all_secret(each) for each in volumes)
        or any("secret" in part for each in volumes for part in each.get("projected", {}).get("sources", ()))
    )


def _is_all_secret(volume: Json) -> bool:
    parts = volume.get("projected", {}).get("sources")
    is_projected = bool(parts) and all("secret" in each for each in parts)
    return is_projected or "secret" in volume or volume.get("csi", {}).get("driver") == _SECRETS_STORE
