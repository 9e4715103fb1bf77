"""Starts SeaweedFS, a real S3 server."""

import contextlib
import json
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests import programs

KEY, SECRET, BUCKET = "hypersweep-test", "hypersweep-test-secret", "sweeps"
_PORTS = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]


@dataclass(frozen=True)
class S3:
    endpoint: str
    url: str = f"s3://{BUCKET}"

    @property
    def environment(self):
        """All that s3fs needs, so that it looks nowhere else."""
        return {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": self.endpoint.split("/")[-1].split(":")[0],
        }


@contextlib.contextmanager
def seaweed(*, prefix=(), address="127.0.0.1"):
    """A server with one empty bucket. `prefix` goes before each command, to run it in another network namespace."""
    weed = [*prefix, programs.require("weed")]
    ports = dict(zip(_PORTS, _free_ports(len(_PORTS)), strict=True))
    with tempfile.TemporaryDirectory(prefix="weed") as folder, Path(folder, "log").open("w") as log:
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = [
            *(f"-dir={folder}", f"-ip={address}", f"-ip.bind={address}", "-master.telemetry=false"),
            *("-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0"),
            *("-s3", f"-s3.config={folder}/s3.json", f"-s3.ip.bind={address}", "-s3.port.iceberg=0"),
            *(f"-s3.localSocket={folder}/s3.sock", f"-filer.localSocket={folder}/filer.sock"),
            *(f"{flag}={port}" for flag, port in ports.items()),
        ]
        server = subprocess.Popen([*weed, "server", *flags], cwd=folder, stdout=log, stderr=log)
        try:
            s3 = S3(f"http://{address}:{ports['-s3.port']}")
            _make_bucket(s3, prefix, server, Path(log.name))
            yield s3
        finally:
            server.kill()
            server.wait()
            # It names these sockets after its ports, and a kill leaves them behind.
            for port in ports.values():
                for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    leftover.unlink()


def _make_bucket(s3, prefix, server, log):
    """Returns once the server stores an object, which it can do only some time after it first answers."""
    curl = [*prefix, programs.require("curl"), "--silent", "--fail", "--noproxy", "*", "--max-time", "30"]
    curl += ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{KEY}:{SECRET}"]
    curl += ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]

    def succeeds(method, path, *rest):
        command = [*curl, "--request", method, *rest, f"{s3.endpoint}/{BUCKET}{path}"]
        return subprocess.run(command, capture_output=True).returncode == 0

    deadline = time.monotonic() + 300
    while server.poll() is None and time.monotonic() < deadline:
        succeeds("PUT", "")
        if succeeds("PUT", "/probe", "--data-binary", "x" * 4096) and succeeds("DELETE", "/probe"):
            return
        time.sleep(0.2)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]
