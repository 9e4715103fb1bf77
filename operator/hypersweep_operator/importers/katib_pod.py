"""Converts a Katib trial's pod to a template: its command, its macros and its share of the pool."""

import math
import posixpath
import re
import shlex
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from hypersweep_operator.api.wording import shown
from hypersweep_operator.importers.katib_job import Job
from hypersweep_operator.importers.source import Json, Source

_MACRO = re.compile(r"\$\{trialParameters\.([^{}]*)\}")
_OURS = re.compile(r"\$\{(params\.[^{}]*|trial)\}")
_PLAIN_WORD = re.compile(r"[\w@%+=:,./-]*")
_QUANTITY = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][0-9]{1,2})?(m|k|[KMGTPE]i?)?")
_POWERS = "KMGTPE"
_ACCELERATOR = re.compile(r".+/.*(gpu|mig-|tpu|gaudi|neuron).*")


@dataclass(frozen=True)
class Pod:
    template: Json
    resource: str
    size: int
    per_node: int | None = None
    per_rank: bool = False


def convert_pod(trial: Source, job: Job, metadata: Any, parameters: Json) -> Pod:
    job.template.ignore("metadata")
    pod = job.template.section("spec")
    pod.ignore(*pod.data)
    pod.require("containers")
    containers = pod.sections("containers")
    for each in containers:
        each.ignore(*each.data)
    wanted = trial.text("primaryContainerName")
    primary = next((each for each in containers if each.text("name") == wanted or not wanted), None)
    if primary is None:
        trial.refuse("primaryContainerName", f"is {shown(wanted)}, which names no container of the trial.")
    others = [each for each in containers if each is not primary]
    for each in others:
        if each.text("name") == "trainer":
            each.refuse("name", "is trainer, which here marks the primary container: rename it.")

    # Copies, because a YAML anchor may share these with another part of the file.
    values = _macro_values(trial, job, Source(metadata or {}, "metadata", []), parameters)
    rest = {key: value for key, value in primary.data.items() if key not in ("command", "args", "env")}
    container = _substitute(trial, rest, values, expanded=False)
    words = _substitute(trial, [*primary.items("command"), *primary.items("args")], values, expanded=True)
    container["command"] = _command(primary, words, parameters)
    if "env" in primary:
        container["env"] = _substitute(trial, primary.items("env"), values, expanded=True)
    fields = {key: value for key, value in pod.data.items() if key != "restartPolicy"}
    spec = _substitute(trial, fields | {"containers": [each.data for each in others]}, values, expanded=False)
    spec["containers"].insert(0, container)
    labels = _substitute(trial, job.template.data.get("metadata"), values, expanded=False)
    return _sized(primary, job, ({"metadata": labels} if labels else {}) | {"spec": spec})


def relocate_file(trial: Source, template: Json, path: str) -> str:
    """Katib mounts a folder for the metrics file. Returns the file's path, in a place where trials can write."""
    container = template["spec"]["containers"][0]
    folder, name = posixpath.split(path)
    whole = re.compile(rf"(?<![\w./-]){re.escape(path)}(?![\w./-])")
    if any(map(whole.search, container["command"])):
        moved = f"${{outputDir}}/{name}"
        container["command"] = [whole.sub(lambda _: moved, word) for word in container["command"]]
        trial.warn("trialSpec", f"writes its metrics to {moved} in place of {path}, so that each trial has its own.")
        return moved
    mounts = Source(container, "container", []).sections("volumeMounts")
    if folder.strip("/") and all(mount.text("mountPath").rstrip("/") != folder for mount in mounts):
        volumes = Source(template["spec"], "pod", []).items("volumes")
        container["volumeMounts"] = [*(mount.data for mount in mounts), {"name": "metrics-file", "mountPath": folder}]
        template["spec"]["volumes"] = [*volumes, {"name": "metrics-file", "emptyDir": {}}]
        trial.warn("trialSpec", f"gets an empty volume at {folder} for its metrics, as Katib gave it.")
    return path


def _macro_values(trial: Source, job: Job, experiment: Source, parameters: Json) -> dict[str, str]:
    about = Source(job.source.data.get("metadata") or {}, f"{job.source.path}.metadata", [])
    known = {name: f"${{params.{name}}}" for name in parameters} | {
        "${trialSpec.Name}": f"{experiment.text('name', 'trial')}-${{trial}}",
        "${trialSpec.Namespace}": experiment.text("namespace", "default"),
        "${trialSpec.Kind}": job.source.text("kind"),
        "${trialSpec.APIVersion}": job.source.text("apiVersion"),
    }
    for field in ("labels", "annotations"):
        entries = about.section(field)
        known |= {f"${{trialSpec.{field.title()}[{key}]}}": entries.text(key) for key in entries.data}
    values = {}
    for each in trial.sections("trialParameters"):
        each.ignore("description")
        if (reference := each.text("reference")) not in known:
            each.refuse("reference", f"is {shown(reference)}, which names no parameter and nothing of the trial.")
        if reference not in parameters:
            each.warn("reference", f"is {reference}, and becomes the text {known[reference]}.")
        values[each.text("name")] = known[reference]
    return values


def _substitute(trial: Source, value: Any, values: dict[str, str], *, expanded: bool) -> Any:
    """`expanded` says whether the agent will expand our macros in this part of the pod."""

    def replace(macro: re.Match[str]) -> str:
        if macro[1] not in values:
            trial.refuse("trialSpec", f"uses {macro[0]}, which trialParameters does not define: add it there.")
        if not expanded and _OURS.search(values[macro[1]]):
            trial.refuse(
                "trialSpec",
                f"uses {macro[0]} in {shown(value)}, but only the primary container's command, args and env can "
                "differ between trials: give it a fixed value.",
            )
        return values[macro[1]]

    if isinstance(value, dict):
        return {key: _substitute(trial, item, values, expanded=expanded) for key, item in value.items()}
    if isinstance(value, list):
        return [_substitute(trial, item, values, expanded=expanded) for item in value]
    return _MACRO.sub(replace, value) if isinstance(value, str) else value


def _command(container: Source, items: list[Any], parameters: Json) -> list[str]:
    """Katib joins the words with spaces and gives them to a shell, so a file may rely on shell syntax."""
    if not container.items("command"):
        container.refuse("command", "is missing, and the image's entrypoint is not used: write it out in the file.")
    if any(isinstance(item, list | dict) for item in items):
        container.refuse("command", "has an item that is a list or a mapping: put it in quotes.")
    words = list(map(str, items))
    is_split = _has_shell_syntax(container, words, parameters)
    if posixpath.basename(words[0]) in ("sh", "bash") and len(words) > 2 and re.fullmatch(r"-[a-z]*c[a-z]*", words[1]):
        joined = words[0] in ("sh", "bash") and words[1] == "-c"
        shell, script, rest = words[:2], " ".join(words[2:]) if joined else words[2], [] if joined else words[3:]
    elif is_split or "=" in words[0] or not all(word and _PLAIN_WORD.fullmatch(_OURS.sub("", word)) for word in words):
        container.warn("command", "relies on the shell that Katib ran it in, so it starts with sh -c.")
        shell, script, rest = ["sh", "-c"], " ".join(words), []
    else:
        return words
    # The agent quotes each value that it puts into a script, and eval has the shell read it as Katib's did.
    return [*shell, f"eval {shlex.quote(script)}" if is_split else script, *rest]


def _has_shell_syntax(container: Source, words: list[str], parameters: Json) -> bool:
    """Whether a shell would split, unquote or drop some value in the command, such as "--flip --crop"."""
    passed = [name for name in parameters if any(f"${{params.{name}}}" in word for word in words)]
    values = [(name, str(value)) for name in passed for value in parameters[name].get("values", ())]
    for name, value in values:
        if set(value) & set('"\\'):
            container.refuse(
                "command",
                f"gets {name}, such as {shown(value)}, whose double quotes and backslashes Katib read first as "
                "part of the trial's template, and then in a shell: write the value with single quotes only.",
            )
    return not all(value and _PLAIN_WORD.fullmatch(value) for _, value in values)


def _sized(source: Source, job: Job, template: Json) -> Pod:
    container = template["spec"]["containers"][0]
    resources = Source(container, source.path, source.warnings).section("resources")
    limits, requests = resources.section("limits"), resources.section("requests")
    resource = next(filter(_ACCELERATOR.fullmatch, (*limits.data, *requests.data)), "cpu")
    given = limits if resource in limits else requests
    if resource != "cpu" and not _quantity(given, resource):
        resource, given = "cpu", limits if "cpu" in limits else requests
    asked = _quantity(given, resource) if resource in given else None
    size = max(1, math.ceil(asked or 1))
    if resource == "cpu" and (asked != size or given is requests):
        resources.warn("", f"name no GPU, so the pool counts whole cores, and each trial is limited to {size}.")
    request = _quantity(requests, "cpu") if resource == "cpu" and "cpu" in requests else size
    for amounts in (limits, requests):
        amounts.data.pop(resource, None)
        for name in ("cpu", "memory"):
            if resource != "cpu" and size > 1 and name in amounts:
                each = _quantity(amounts, name) / size
                amounts.data[name] = f"{math.ceil(each * 1000)}m" if name == "cpu" else f"{math.ceil(each / 2**20)}Mi"
                amounts.warn(name, f"becomes {amounts.data[name]}, because here it is the amount for each GPU.")
    if request < size:
        requests.data["cpu"] = f"{math.ceil(request / size * 1000)}m"
    container["resources"] = {key: value for key, value in resources.data.items() if value}
    if not container["resources"]:
        del container["resources"]
    if job.replicas == 1:
        return Pod(template, resource, size)
    if resource == "cpu":
        job.source.refuse(
            "",
            f"has {job.replicas} replicas with no GPU, but here such a trial is one process, which would train with "
            "another global batch: give each replica a GPU, or keep one replica.",
        )
    per_rank = not any(re.search(r"torchrun|torch\.distributed\.", word) for word in container["command"])
    job.source.warn("", f"becomes {job.replicas} pods of {size} {resource} each, in one process group.")
    return Pod(template, resource, size * job.replicas, per_node=size, per_rank=per_rank)


def _quantity(amounts: Source, name: str) -> Decimal:
    if not (match := _QUANTITY.fullmatch(text := amounts.text(name)[:32])):
        amounts.refuse(name, f"is {shown(text)}, but must be a quantity such as 2, 500m or 4Gi.")
    number, unit = Decimal(match[1] + (match[2] or "")), match[3]
    if unit is None or unit == "m":
        return number / (1000 if unit else 1)
    return number * Decimal(1024 if unit.endswith("i") else 1000) ** (_POWERS.index(unit[0].upper()) + 1)
