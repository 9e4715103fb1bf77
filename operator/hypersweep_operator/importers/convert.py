"""Finds the sweeps in a file, and makes each into a manifest that is known to be valid."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from hypersweep_operator.api import limits
from hypersweep_operator.api.base import API_VERSION, ManifestError
from hypersweep_operator.api.documents import read_trees, resolved
from hypersweep_operator.api.manifest import parse_manifest
from hypersweep_operator.api.values import values_annotation
from hypersweep_operator.api.wording import shown
from hypersweep_operator.importers.katib import katib_spec
from hypersweep_operator.importers.scalars import katib_scalar, wandb_scalar
from hypersweep_operator.importers.source import Json, Options, Source, present
from hypersweep_operator.importers.wandb import wandb_spec

_DEFAULT_TRIALS = 20


@dataclass(frozen=True)
class Imported:
    manifests: list[Json]
    warnings: list[str]


def convert(data: bytes, options: Options) -> Imported:
    """Raises ManifestError for what cannot be converted."""
    trees = [each for each in read_trees(data) if isinstance(each, dict)]
    documents = [resolved(each, wandb_scalar if "parameters" in each else katib_scalar) for each in trees]
    warnings, manifests = list[str](), []
    for document in documents:
        source = Source(document, "", warnings)
        kind = source.text("kind")
        if kind == "Experiment":
            spec = katib_spec(source, documents, options)
            metadata = _katib_metadata(source.section("metadata"), options)
        elif kind in ("", "sweep") and ("parameters" in source or "method" in source):
            spec = wandb_spec(source, options)
            metadata = {"name": _name(source, source.text("name"), options)}
        else:
            source.warn("kind", f"is {kind or 'missing'} in another document of the file, which is left out.")
            continue
        warnings += [f"{path} has no counterpart here, and is dropped." for path in source.unread()]
        spec = present(**_completed(spec, options, warnings))
        manifests.append({"apiVersion": API_VERSION, "kind": "HyperSweep", "metadata": metadata, "spec": spec})
        try:
            metadata |= present(annotations=values_annotation(parse_manifest(manifests[-1]).spec))
        except ManifestError as error:
            raise ManifestError(*(f"In the converted sweep, {line}" for line in error.problems)) from None
    if any(each.get("kind") == "HyperSweep" for each in documents) and not manifests:
        raise ManifestError("This is already a HyperSweep: check it with `hypersweep validate`.")
    if not manifests:
        kinds = [each["kind"] for each in documents if "kind" in each]
        raise ManifestError(
            "The file holds neither a Katib Experiment (kind: Experiment) nor a W&B sweep (method and parameters)"
            + (f": its kinds are {shown(kinds)}." if kinds else ".")
        )
    return Imported(manifests, warnings)


def _completed(spec: Json, options: Options, warnings: list[str]) -> Json:
    spec["objective"] |= present(metric=options.metric, direction=options.direction)
    spec["budget"] |= present(trials=options.trials)
    spec["resources"] |= present(total=options.total)
    spec["metrics"] |= present(stepName=options.step_name)
    if not spec["budget"] and spec["search"]["algorithm"] != "grid":
        spec["budget"]["trials"] = _DEFAULT_TRIALS
        warnings.append(
            f"The file sets no limit on trials, so budget.trials is {_DEFAULT_TRIALS}: choose with --trials."
        )
    container: dict[str, Any] = spec["template"]["spec"]["containers"][0]
    container |= present(image=options.image)
    if not container.get("image"):
        warnings.append("The file names no image, so the sweep can run only locally: for a cluster, pass --image.")
    return spec


def _katib_metadata(metadata: Source, options: Options) -> Json:
    # The rest is the cluster's bookkeeping, in a file that came from kubectl get.
    metadata.ignore(*(key for key in metadata.data if key != "annotations"))
    name = _name(metadata, metadata.text("name") or metadata.text("generateName"), options)
    return present(name=name, namespace=metadata.text("namespace"), labels=metadata.get("labels"))


def _name(source: Source, written: str, options: Options) -> str:
    letters = "".join(each for each in unicodedata.normalize("NFKD", written) if not unicodedata.combining(each))
    name = re.sub(r"[^a-z0-9]+", "-", letters.lower())[: limits.NAME_LENGTH].strip("-") or "imported"
    if written and name != written and not options.name:
        source.warn("name", f"becomes {name}, which Kubernetes allows: choose another with --name.")
    return options.name or name
