"""The two ways to get a one-node cluster: kind, and barecluster for machines with no Docker engine."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def execute(*command, input=None, check=True, timeout=900, env=None):
    """Runs a command from the repository's root. A failure shows all that it printed."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, input=input or "", capture_output=True, text=True, errors="replace", timeout=timeout, cwd=ROOT, env=env
    )
    if check and done.returncode:
        raise AssertionError(f"{' '.join(words)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


class Bare:
    def __init__(self):
        self._script = ROOT / "tests/cluster/barecluster"
        self.folder = Path(os.environ.get("BARECLUSTER_DIR") or Path(tempfile.gettempdir(), "barecluster"))
        # Its addresses mean nothing outside its own network, so every client starts inside it.
        self.prefix = [self._script, "run"]
        self.node_prefix = [self._script, "node"]
        self.host_address = "10.244.0.1"

    def prepare(self):
        execute(self._script, "install")

    def up(self):
        execute(self._script, "up")

    def down(self):
        execute(self._script, "down")

    def build(self, image, context):
        execute(self._script, "build", f"library/{image}", context, timeout=3600)

    def load(self, image):
        """Returns something that changes whenever the image does."""
        return execute(self._script, "load", f"library/{image}").stdout.strip()

    def signal_api(self, name):
        execute(self._script, "signal-api", name)


class Kind:
    NAME = "hypersweep"
    NODE = f"{NAME}-control-plane"

    def __init__(self):
        self.folder = ROOT / ".cache/kind"
        # A kubeconfig of its own keeps the tests away from whichever cluster the user's names.
        self.prefix = ["env", f"KUBECONFIG={self.folder / 'kubeconfig'}"]
        self.node_prefix = ["docker", "exec", self.NODE]

    @property
    def host_address(self):
        gateway = "{{.NetworkSettings.Networks.kind.Gateway}}"
        return execute("docker", "inspect", "-f", gateway, self.NODE).stdout.strip()

    def prepare(self):
        execute("docker", "info")

    def up(self):
        volumes = self.folder / "volumes"
        volumes.mkdir(parents=True, exist_ok=True)
        node = {"role": "control-plane", "extraMounts": [{"hostPath": str(volumes), "containerPath": str(volumes)}]}
        config = json.dumps({"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4", "nodes": [node]})
        execute(*self.prefix, "kind", "create", "cluster", "--name", self.NAME, "--wait=5m", "--config=-", input=config)

    def down(self):
        execute(*self.prefix, "kind", "delete", "cluster", "--name", self.NAME)

    def build(self, image, context):
        arguments = ["--build-arg", "TORCH_INDEX_URL"] if "TORCH_INDEX_URL" in os.environ else []
        execute("docker", "build", "-t", image, *arguments, context, timeout=3600)

    def load(self, image):
        execute("kind", "load", "docker-image", "--name", self.NAME, image)
        return execute("docker", "inspect", "-f", "{{.Id}}", image).stdout.strip()

    def signal_api(self, name):
        container = execute(*self.node_prefix, "crictl", "ps", "-q", "--name", "kube-apiserver").stdout.strip()
        execute(*self.node_prefix, "ctr", "-n", "k8s.io", "tasks", "kill", "-s", name, container)


def chosen_provider():
    providers = {"kind": Kind, "bare": Bare}
    name = os.environ.get("HYPERSWEEP_CLUSTER", "kind")
    if name not in providers:
        raise SystemExit(f"HYPERSWEEP_CLUSTER is {name!r}: set it to kind or bare.")
    return providers[name]()
