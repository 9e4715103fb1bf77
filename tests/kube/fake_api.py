"""An API server in memory, with versions, preconditions and label selectors. tests/cluster uses a real one."""

import asyncio
import itertools
import re
from copy import deepcopy

from hypersweep_operator.api.manifest import parse_manifest
from hypersweep_operator.kube.client import ApiError
from hypersweep_operator.kube.names import SweepRef
from hypersweep_operator.kube.pods.builder import Contact

SWEEP = SweepRef("team", "sweep", "0a1b2c3d-0000-4000-8000-000000000000")
CONTACT = Contact("https://hypersweep.ops.svc:8443", "hypersweep.ops.hypersweep.dev", "AUTHORITY")


def manifest(container=None, pod=None, **sections):
    trainer = {"name": "trainer", "image": "image", "command": ["train"], **(container or {})}
    return {
        "apiVersion": "hypersweep.dev/v1alpha1",
        "kind": "HyperSweep",
        "metadata": {"name": SWEEP.name, "namespace": SWEEP.namespace, "uid": SWEEP.uid, "generation": 1},
        "spec": {
            "objective": {"metric": "score", "direction": "maximize"},
            "parameters": {"x": {"type": "float", "min": 0, "max": 1}},
            "search": {"algorithm": "random"},
            "scheduler": {"algorithm": "none"},
            "budget": {"trials": 1},
            "template": {"spec": {"containers": [trainer], **(pod or {})}},
            **sections,
        },
    }


def spec(*arguments, **sections):
    return parse_manifest(manifest(*arguments, **sections)).spec


async def until(holds):
    async with asyncio.timeout(60):
        while not (result := holds()):
            await asyncio.sleep(0.002)
    return result


class FakeApi:
    def __init__(self):
        self.objects = {}
        self.calls = []
        self.before = lambda method, path, body: None
        """May raise ApiError, to refuse a request."""
        self.after = lambda method, path, body: None
        """May raise ApiError, to lose an answer."""
        self.on_status = lambda body: None
        """Stands for the watch that shows the operator its own writes."""
        self._versions = itertools.count(1)

    def store(self, path, body):
        version = next(self._versions)
        self.objects[path] = body = deepcopy(body)
        body["metadata"] = {"uid": f"uid-{version}", **body["metadata"], "resourceVersion": str(version)}
        body["metadata"].setdefault("namespace", SWEEP.namespace)
        return deepcopy(body)

    def all(self, plural):
        return [deepcopy(body) for path, body in self.objects.items() if path.split("/")[-2] == plural]

    async def get(self, path):
        return await self.call("GET", path)

    async def items(self, path, selector="", *, at_once=None):
        for body in self.all(path.rpartition("/")[2]):
            if all(_matches(body["metadata"].get("labels", {}), term) for term in _terms(selector)):
                yield body

    async def call(self, method, path, body=None, **options):
        await asyncio.sleep(0)
        if "dryRun" in options.get("query", ()):
            self.before(method, path, body)
            return body
        self.calls.append((method, path, deepcopy(body)))
        self.before(method, path, body)
        reply = self._answer(method, path, body)
        self.after(method, path, body)
        return reply

    def _answer(self, method, path, body):
        if method == "POST":
            path += "/" + body["metadata"].get("name", f"generated-{len(self.calls)}")
            if path in self.objects:
                raise ApiError(409, "already exists")
            return self.store(path, body)
        path = path.removesuffix("/status").removesuffix("/resize")
        if (old := deepcopy(self.objects.get(path))) is None:
            raise ApiError(404, "not found")
        if method == "GET":
            return old
        if method == "PUT":
            if body["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"]:
                raise ApiError(409, "the object has been modified")
            return old if body == old else self.store(path, body)
        if method == "DELETE":
            if body.get("gracePeriodSeconds") == 0 or not old["spec"].get("nodeName"):
                return self.objects.pop(path)
            old["metadata"]["deletionTimestamp"] = "2999-01-01T00:00:00Z"
        elif isinstance(body, list):
            old["status"] = body[1]["value"]
            self.on_status(stored := self.store(path, old))
            return stored
        elif "spec" not in body:
            old["metadata"].setdefault("annotations", {}).update(body["metadata"]["annotations"])
        else:
            for kind, amounts in body["spec"]["containers"][0]["resources"].items():
                old["spec"]["containers"][0]["resources"][kind].update(amounts)
        return self.store(path, old)


def _terms(selector):
    return re.findall(r"[^,(]+(?:\(.*?\))?", selector)


def _matches(labels, term):
    if " in " in term:
        key, _, values = term.partition(" in ")
        return labels.get(key) in values.strip("()").split(",")
    if ">" in term:
        key, bound = term.split(">")
        return int(labels[key]) > int(bound)
    key, _, value = term.partition("=")
    return key in labels and value in ("", labels[key])
