"""A test cluster with the chart installed. `python -m tests.cluster.cluster VERB` drives one by hand."""

import argparse
import contextlib
import fcntl
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from tests.cluster.providers import ROOT, chosen_provider, execute

CHART = ROOT / "charts/hypersweep"
RELEASE = "hypersweep"
SYSTEM = "hypersweep-system"
OPERATOR_IMAGE = "hypersweep-operator:dev"
TRAINER_IMAGE = "hypersweep-trainer:latest"
PLAIN_IMAGE = "hypersweep-plain-python:latest"
CONTEXTS = {OPERATOR_IMAGE: ".", TRAINER_IMAGE: "trainer-image", PLAIN_IMAGE: "tests/cluster/plain-image"}
GPU = "nvidia.com/gpu"
GPUS = 8
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
_GET = """
import http.client, ssl, sys
connection = http.client.HTTPSConnection("127.0.0.1", 8080, context=ssl._create_unverified_context())
token = sys.stdin.read().strip()
connection.request("GET", sys.argv[1], headers={"Authorization": f"Bearer {token}"} if token else {})
answer = connection.getresponse()
print(answer.status, answer.read().decode(), sep="\\n")
"""


def wait_for(probe, what, timeout=300):
    """Returns the first truthy result of probe()."""
    end = time.monotonic() + timeout
    while not (result := probe()):
        assert time.monotonic() < end, f"Waited {timeout} s for {what}."
        time.sleep(0.5)
    return result


class Cluster:
    def __init__(self):
        self.provider = chosen_provider()

    def run(self, *command, **options):
        """Runs any program where it can reach the cluster, as its administrator."""
        return execute(*self.provider.prefix, *command, **options)

    def on_node(self, *command, **options):
        return execute(*self.provider.node_prefix, *command, **options)

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", *arguments, **options)

    def helm(self, *arguments, **options):
        return self.run("helm", *arguments, **options)

    def hypersweep(self, *arguments, **options):
        return self.run(Path(sys.executable).with_name("hypersweep"), *arguments, **options)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "-o", "json").stdout)

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    @contextlib.contextmanager
    def locked(self, name="cluster"):
        """Tests kill the operator and count the node's GPUs, so people who share a cluster take turns."""
        self.provider.folder.mkdir(parents=True, exist_ok=True)
        # The first lock makes the second fair: a long run of tests cannot take it again ahead of someone who waits.
        with (
            (self.provider.folder / f"{name}.turnstile").open("w") as turnstile,
            (self.provider.folder / f"{name}.lock").open("w") as lock,
        ):
            fcntl.flock(turnstile, fcntl.LOCK_EX)
            fcntl.flock(lock, fcntl.LOCK_EX)
            fcntl.flock(turnstile, fcntl.LOCK_UN)
            yield

    def load_images(self):
        """Builds them side by side, and loads the small ones while torch installs. Returns their digests."""
        with self.locked("images"), ThreadPoolExecutor() as pool:
            self.provider.prepare()
            builds = {pool.submit(self.provider.build, image, context): image for image, context in CONTEXTS.items()}
            digests = {}
            for build in as_completed(builds):
                build.result()
                digests[builds[build]] = self.provider.load(builds[build])
            return digests

    def up(self):
        self.provider.prepare()
        self.provider.up()

    def down(self):
        self.provider.down()

    def deploy(self):
        """Builds and loads the working tree's images, and installs its chart."""
        digests = self.load_images()
        with self.locked():
            # The scheduler and quotas count these for real. No device is behind them, so trials train on the CPU.
            gpus = json.dumps({"status": {"capacity": {GPU: str(GPUS)}, "allocatable": {GPU: str(GPUS)}}})
            node = self.get("nodes")["items"][0]["metadata"]["name"]
            self.kubectl("patch", "node", node, "--subresource=status", "--type=merge", "-p", gpus)
            self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": SYSTEM, "labels": RESTRICTED}})
            self.install(f"podAnnotations.image={digests[OPERATOR_IMAGE]}")

    def install(self, *settings, chart=CHART, image=OPERATOR_IMAGE):
        """Installs or upgrades the chart, with its defaults but for the image and these NAME=VALUE settings."""
        repository, tag = image.split(":")
        values = [f"--set={each}" for each in (f"image.repository={repository}", f"image.tag={tag}", *settings)]
        self.helm("upgrade", "--install", RELEASE, chart, "-n", SYSTEM, *values, "--wait", "--timeout=4m")

    def operator_pods(self):
        return self.get("pods", "-n", SYSTEM, "-l", f"app.kubernetes.io/instance={RELEASE}")["items"]

    def operator_pod(self):
        """The operator's pod, once one is ready."""

        def ready():
            pods = [pod for pod in self.operator_pods() if "deletionTimestamp" not in pod["metadata"]]
            return next((pod for pod in pods if pod["status"].get("containerStatuses", [{}])[0].get("ready")), None)

        return wait_for(ready, "a ready operator")

    def operator_logs(self, *arguments):
        selector = f"app.kubernetes.io/instance={RELEASE}"
        return self.kubectl("logs", "-n", SYSTEM, "-l", selector, "--tail=200", *arguments, check=False).stdout

    def ask_operator(self, path, token=None):
        """The status and the text of the metrics port's answer."""
        pod = self.operator_pod()["metadata"]["name"]
        done = self.kubectl("exec", "-i", "-n", SYSTEM, pod, "--", "python3", "-I", "-c", _GET, path, input=token)
        status, _, text = done.stdout.partition("\n")
        return int(status), text

    def kill_container(self, pod):
        """SIGKILL, from the node. A forced deletion would send SIGTERM first."""
        container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
        self.on_node("ctr", "-n", "k8s.io", "tasks", "kill", "-s", "KILL", container)

    def kill_operator(self):
        """kill -9. The pod is deleted too, or repeated kills would wait out the kubelet's back-off."""
        pod = self.operator_pod()
        self.kill_container(pod)
        self.kubectl("delete", "pod", "-n", SYSTEM, pod["metadata"]["name"], "--force", "--grace-period=0")

    @contextlib.contextmanager
    def api_outage(self):
        """Requests hang meanwhile, as they do when an API server stalls."""
        self.provider.signal_api("STOP")
        try:
            yield
        finally:
            self.provider.signal_api("CONT")


def main():
    parser = argparse.ArgumentParser(description="Drives the test cluster that HYPERSWEEP_CLUSTER names.")
    parser.add_argument("verb", choices=["up", "deploy", "down", "run"])
    parser.add_argument("command", nargs=argparse.REMAINDER, help="for run: a program, such as kubectl")
    arguments = parser.parse_args()
    cluster = Cluster()
    if arguments.verb == "run":
        os.execvp(cluster.provider.prefix[0], [*cluster.provider.prefix, *arguments.command])
    try:
        getattr(cluster, arguments.verb)()
    except AssertionError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
