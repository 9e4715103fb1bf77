from pathlib import Path

from hypersweep_operator.kube.pods.pending_reasons import PendingReason, of_silence


def test_silent_pod_has_a_pending_reason_only_after_a_while():
    assert of_silence("pod", 10, started=True) is None
    assert of_silence("pod", 200, started=True).as_why().reason == "OperatorUnreachable"
    assert of_silence("pod", 200, started=False) is None
    assert of_silence("pod", 400, started=False).as_why().reason == "SlowStart"


def test_every_pending_reason_is_explained_in_the_docs():
    page = (Path(__file__).parents[3] / "docs/tasks/troubleshooting.md").read_text()
    assert [reason for reason in PendingReason if f"`{reason.value}`" not in page] == []
