import pytest

from tests.client import sweeps
from tests.local.runs import COUNTER, Project


@pytest.fixture(autouse=True)
def no_cluster(tmp_path, monkeypatch):
    """No test here may reach the cluster of whoever runs it."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real(tmp_path_factory):
    """A real run, full of text that must stay text. Trial 0 crashes, and trial 3 pauses, resumes and wins."""
    project = Project(tmp_path_factory.mktemp("real"))
    noisy = f"""
    print("step", step, {" ".join(sweeps.HOSTILE)!r}, flush=True)
    if trial.id == 0:
        raise SystemExit(7)
    state["trained"] += 1"""
    script = COUNTER.replace('\n    state["trained"] += 1', noisy).replace('"score"', repr(sweeps.METRIC))
    project.write(
        script,
        objective={"metric": sweeps.METRIC, "direction": "maximize"},
        parameters={"x": {"values": [1, 2, 3, 4, 5]}, "text": {"values": sweeps.HOSTILE}},
        search={
            "algorithm": "random",
            "startFrom": [{"x": x, "text": text} for x, text in zip([1, 2, 3, 5, 4], sweeps.HOSTILE, strict=True)],
        },
        scheduler={"algorithm": "hyperband", "maxSteps": 5, "reductionFactor": 5},
        budget={"trials": 5},
        failures={"retries": 0},
    )
    project.output = project.run()
    return project


@pytest.fixture(scope="session")
def journal():
    return sweeps.simulated()
