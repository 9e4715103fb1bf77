import json

from tests.cluster import manifests, synthetic
from tests.cluster.cluster import wait_for
from tests.cluster.namespace import condition


def test_edits_suspend_a_sweep_and_change_its_pool(namespace):
    manifest = manifests.sweep(
        synthetic.command(synthetic.ENDLESS), parameters=synthetic.PARAMETERS, budget={"trials": 2}
    )
    sweep = namespace.start(manifest)
    sweep.trains(0, size=1)
    sweep.patch({"resources": {"total": 2}})
    sweep.trains(1, size=1)
    sweep.patch({"suspend": True})
    status = sweep.until(lambda status: not status["resources"]["inUse"], "its pods to go")
    assert (status["phase"], condition(status, "Suspended")["status"]) == ("Suspended", "True")
    assert not namespace.get("pods")["items"]

    sweep.patch({"suspend": False, "resources": {"total": 1}})
    (running,) = sweep.until(lambda status: status["running"], "a trial to resume")["running"]
    assert sweep.trains(running["trial"], size=1)["resources"]["inUse"] == 1
    sweep.end()
    logged = synthetic.logged_steps(namespace)
    for trial in sweep.trials():
        synthetic.assert_each_step_ran_once(logged, trial)


def test_finished_sweep_takes_more_trials_and_a_namesake_starts_anew(namespace, tmp_path):
    manifest = manifests.sweep(
        synthetic.command("--steps=3", "--step-seconds=0"),
        parameters=synthetic.PARAMETERS,
        resources={"total": 2},
        storage={"claimName": "checkpoints", "keepBest": 1},
    )
    sweep = namespace.start(manifest)
    sweep.succeeded()
    (first,) = sweep.trials()
    sweep.patch({"budget": {"trials": 3}})
    best = sweep.until(lambda status: status["phase"] == "Succeeded" and status["trials"]["total"] == 3, "more")["best"]
    assert sweep.trials()[0] == first

    (kept,) = namespace.folder.rglob("state.json")
    assert best["checkpoint"] == f"pvc://checkpoints/{kept.parent.relative_to(namespace.folder)}"
    namespace.hypersweep("export", sweep.name, "--out", tmp_path / "out")
    (exported,) = tmp_path.rglob("state.json")
    assert json.loads(exported.read_text()) == {"trained": 3}
    assert not namespace.get("pods")["items"]

    namespace.kubectl("delete", "hypersweep", sweep.name)
    assert namespace.start(manifest).succeeded()["trials"]["total"] == 1
    wait_for(lambda: len(list(namespace.folder.rglob("state.json"))) == 2, "each sweep to have a folder of its own")
