"""A release's journal as a cluster keeps it, in SweepJournal objects."""

import asyncio
import http.server
import json
import threading

import pytest

from hypersweep_operator.kube.journal.paged import PagedJournal
from hypersweep_operator.kube.journal.throttle import Throttle
from tests.kube.fake_api import SWEEP, FakeApi
from tests.released import samples

pytestmark = [
    pytest.mark.parametrize("release", samples.RELEASES, ids=lambda release: release.name),
    pytest.mark.parametrize("sample", ["auto-finished", "auto-half", "median-finished", "median-half"]),
]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The pages that a small API server lists, for the one sweep that it has."""
    pages = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            metadata = {"name": SWEEP.name, "namespace": SWEEP.namespace, "uid": SWEEP.uid, "generation": 1}
            listed = "sweepjournals" in self.path
            body = {"items": pages, "metadata": {}} if listed else {"metadata": metadata, "status": {}}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "team"}}],
            "clusters": [{"name": "test", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "users": [{"name": "test", "user": {"token": "test"}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
        monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield pages
        server.shutdown()


def test_pages_give_the_results_that_their_sweep_had(release, sample, served, tmp_path):
    samples.unpack(release / f"{sample}.tar.xz", tmp_path)
    served += json.loads((tmp_path / "pages.json").read_text())
    assert any(page["spec"].get("parts", 1) > 1 for page in served)
    samples.assert_same_results(json.loads((tmp_path / "said/results.json").read_text()), samples.results(SWEEP.name))


def test_operator_writes_on_after_the_pages_of_a_release(release, sample, tmp_path):
    api = FakeApi()
    for page in json.loads((samples.unpack(release / f"{sample}.tar.xz", tmp_path) / "pages.json").read_text()):
        api.store(f"/apis/hypersweep.dev/v1alpha1/namespaces/team/sweepjournals/{page['metadata']['name']}", page)

    async def take_over():
        journal = PagedJournal(api, SWEEP, Throttle(1e12), lambda size: None)
        await journal.fetch()
        records = await journal.load()
        await journal.append(records[-1:])
        return records

    lines = map(json.loads, (tmp_path / "run/journal.jsonl").read_text().splitlines())
    first, second = asyncio.run(take_over()), asyncio.run(take_over())
    assert second == [*first, first[-1]]
    assert len(first) == sum(len(commit) for commit in lines if isinstance(commit, list))
