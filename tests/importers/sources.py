"""Small Katib and W&B files, and their imports."""

import json

from hypersweep_operator.importers.convert import convert
from hypersweep_operator.importers.source import Options


def imported(*documents, **options):
    """The spec, and the warnings as one text."""
    texts = (each if isinstance(each, str) else json.dumps(each) for each in documents)
    result = convert("\n---\n".join(texts).encode(), Options(**options))
    return result.manifests[0]["spec"], "\n".join(result.warnings)


def trainer(spec):
    return spec["template"]["spec"]["containers"][0]


def wandb(**fields):
    metric = {"name": "loss", "goal": "minimize"}
    return {"program": "a.py", "method": "random", "metric": metric, "parameters": {"x": {"value": 1}}, **fields}


def pod(**container):
    command = ["python3", "a.py", "--x=${trialParameters.rate}"]
    containers = [{"name": "main", "image": "x", "command": command, **container}]
    return {"spec": {"restartPolicy": "Never", "containers": containers}}


def job(template=None, **spec):
    return {"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": template or pod(), **spec}}


def replicated(kind, template, workers):
    roles = {"Master": {"replicas": 1, "template": template}, "Worker": {"replicas": workers, "template": template}}
    return {"kind": kind, "spec": {f"{kind.removesuffix('Job').lower()}ReplicaSpecs": roles}}


def settings(name, **values):
    return {"algorithmName": name, "algorithmSettings": [{"name": key, "value": each} for key, each in values.items()]}


def katib(trial=None, kind="double", space=None, references=(), **spec):
    sections = {
        "objective": {"type": "maximize", "objectiveMetricName": "acc"},
        "algorithm": {"algorithmName": "random"},
        "maxTrialCount": 6,
        "parameters": [{"name": "--x", "parameterType": kind, "feasibleSpace": space or {"min": "1e-3", "max": "1"}}],
        "trialTemplate": {
            "primaryContainerName": "main",
            "trialParameters": [{"name": "rate", "reference": "--x"}, *references],
            "trialSpec": trial or job(),
        },
        **spec,
    }
    return {"apiVersion": "kubeflow.org/v1beta1", "kind": "Experiment", "metadata": {"name": "k"}, "spec": sections}
