"""Settings that are allowed, but are often not what their author meant."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime

from hypersweep_operator.api.spec import SweepSpec


def advice(spec: SweepSpec) -> Iterator[str]:
    pool, storage = spec.resources, spec.storage
    resizable = (pool.per_trial.max or 0) > pool.per_trial.min
    if not spec.container.get("image"):
        yield "The trial's container has no image, so this sweep can run only locally."
    if pool.policy not in ("auto", "none") and not resizable:
        yield f"spec.resources.policy is {pool.policy}, but trials keep one size until perTrial.max is above min."
    template = json.dumps(spec.container, ensure_ascii=False)
    launches_ranks = spec.launch == "perRank" or re.search(r"torchrun|torch\.distributed|\$\{(size|ranks)\}", template)
    if max(pool.per_trial.max or 0, pool.per_trial.min) > 1 and pool.name != "cpu" and not launches_ranks:
        yield "spec.launch is once, so a script that starts no ranks of its own can use only one GPU: try perRank."
    pauses = spec.scheduler.algorithm in ("asha", "hyperband", "bohb", "hypersched")
    if (pauses or resizable) and storage.claim_name is None and storage.url is None:
        yield "spec.storage is not set, so on a cluster trials can be stopped, but not paused or restarted to grow."
    if not spec.budget.to_json() and spec.search.algorithm != "grid":
        yield "Only objective.target ends this sweep, so it runs for ever if that is out of reach."
    if spec.budget.deadline is not None and spec.budget.deadline <= datetime.now(UTC):
        yield f"spec.budget.deadline is {spec.budget.deadline.isoformat()}, which has passed, so no trial will start."
