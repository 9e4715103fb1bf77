"""Finds the pod in a Katib trial's job."""

from dataclasses import dataclass

from hypersweep_operator.api.documents import read_trees, resolved
from hypersweep_operator.api.wording import shown
from hypersweep_operator.importers.scalars import katib_scalar
from hypersweep_operator.importers.source import Json, Source


@dataclass(frozen=True)
class Job:
    source: Source
    template: Source
    replicas: int = 1
    retries: int | None = None
    seconds: int | None = None
    """How long it may run."""


def read_job(trial: Source, documents: list[Json]) -> Job:
    # These tell Katib how to watch a job. Here the agent in the pod does.
    trial.ignore("successCondition", "failureCondition", "primaryPodLabels")
    if trial.get("retain"):
        trial.warn("retain", "is dropped: pods are deleted when they end. Set storage to keep their logs.")
    if "configMap" in trial and "trialSpec" not in trial:
        trial.data["trialSpec"] = _from_config_map(trial.section("configMap"), documents)
    trial.require("trialSpec")
    job = trial.section("trialSpec")
    job.ignore("apiVersion", "metadata")
    kind, spec = job.text("kind"), job.section("spec")
    if kind == "Job":
        for key in ("parallelism", "completions"):
            if spec.count(key, 1) > 1:
                spec.refuse(key, "is above 1, but a trial is one run of its command: remove it.")
        retries = min(100, spec.count("backoffLimit")) if "backoffLimit" in spec else None
        return Job(job, spec.section("template"), retries=retries, seconds=_deadline(spec))
    key = next((key for key in spec.data if key.endswith("ReplicaSpecs")), "")
    if not key:
        job.refuse("kind", f"is {shown(kind)}, which HyperSweep cannot run: describe the trial as a Job or PyTorchJob.")
    roles = spec.section(key)
    counted = [(role, role.count("replicas", 1)) for role in map(roles.section, roles.data)]
    replicas = sum(count for _, count in counted)
    if replicas == 0 or (replicas > 1 and kind != "PyTorchJob"):
        job.refuse("kind", f"is {shown(kind)} with {replicas} replicas, but only a PyTorchJob may have several.")
    first, *others = (role for role, count in counted if count)
    for role, _ in counted:
        role.ignore("restartPolicy", "template")
    for role in others:
        shared = f"every pod of a trial uses the one in {first.path.rpartition('.')[2]}"
        if _programs(role) != _programs(first):
            role.refuse("template", f"has another image, command or env, but {shared}: make them the same.")
        if role.data.get("template") != first.data.get("template"):
            role.warn("template", f"runs the same program with other settings, which are dropped: {shared}.")
    return Job(job, first.section("template"), replicas, seconds=_deadline(spec.section("runPolicy")))


def _deadline(spec: Source) -> int | None:
    return spec.count("activeDeadlineSeconds", 0) or None


def _programs(role: Source) -> list[object]:
    # A Source of its own, so that the fields that are not read here do not count as dropped.
    containers = Source(role.data, role.path, []).section("template").section("spec").sections("containers")
    return [(each.get("image"), each.items("command") + each.items("args"), each.items("env")) for each in containers]


def _from_config_map(reference: Source, documents: list[Json]) -> object:
    reference.ignore("configMapNamespace")
    name, path = reference.text("configMapName"), reference.text("templatePath")
    maps = (Source(each, "ConfigMap", []) for each in documents if each.get("kind") == "ConfigMap")
    text = next((each.section("data").text(path) for each in maps if each.section("metadata").text("name") == name), "")
    found = read_trees(text.encode())
    if not found:
        reference.refuse("", f"points to {path} in the ConfigMap {name}, which is not in this file: add it after ---.")
    return resolved(found[0], katib_scalar)
