import http.server
import json
import socket
import threading
from pathlib import Path

import pytest

from hypersweep_operator import client
from tests.client import sweeps
from tests.client.sweeps import cli


def point_at(port):
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "team"}}],
        "clusters": [{"name": "test", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        "users": [{"name": "test", "user": {"token": "test"}}],
    }
    Path("kubeconfig").write_text(json.dumps(config))


def one_line(*arguments):
    (line,) = cli(*arguments, expect=1).splitlines()
    return line


@pytest.fixture
def api():
    """An API server that gives `reply` to a request for a sweep, and has no journal pages."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = (200, {"items": [], "metadata": {}}) if "sweepjournals" in self.path else server.reply
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        point_at(server.server_port)
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "message", "told"),
    [
        (404, 'hypersweeps.hypersweep.dev "mine" not found', "There is no sweep mine in the namespace team."),
        (403, 'User "ann" cannot get resource "hypersweeps"', 'You lack the right to do this: User "ann"'),
        (401, "Unauthorized", "does not accept your credentials"),
    ],
)
def test_refusal_by_the_cluster_gets_one_line(api, status, message, told):
    api.reply = status, {"message": message}
    for command in ("trials", "watch", "report"):
        assert told in one_line(command, "mine")


def test_unreachable_cluster_gets_one_line():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        point_at(deaf.getsockname()[1])
        assert one_line("best", "mine").startswith("Cannot reach the cluster at http://127.0.0.1:")
        assert one_line("dashboard", "-n", "team").startswith("Cannot reach the cluster")


def test_missing_folder_gets_one_line_and_a_bare_name_points_at_the_local_run(journal):
    assert one_line("best", "runs/mine") == "runs/mine is not a run folder: it has no journal.jsonl."
    sweeps.append(Path("runs/mine"), journal)
    assert one_line("best", "mine").endswith("For the local run, give its folder: runs/mine.")
    assert one_line("best", "runs").startswith("runs here is not a run folder")


def test_sweep_that_the_operator_refused_ends_a_wait_and_says_why(api):
    failed = {"type": "Failed", "status": "True", "reason": "InvalidManifest", "message": "spec.x is\nwrong."}
    status = {"phase": "Failed", "observedGeneration": 1}
    status["conditions"] = [failed | {"lastTransitionTime": "2030-01-01T00:00:00Z"}]
    metadata = {"name": "mine", "namespace": "team", "uid": "1", "generation": 1}
    api.reply = 200, {"metadata": metadata, "status": status}
    assert client.open_sweep("mine").wait().phase == "Failed"
    assert one_line("watch", "mine") == "The sweep mine has not started. InvalidManifest: spec.x is wrong."
    metadata["generation"] = 2
    with pytest.raises(TimeoutError):
        client.open_sweep("mine").wait(timeout=0)
