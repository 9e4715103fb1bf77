from tests.cluster import manifests, synthetic
from tests.cluster.cluster import wait_for
from tests.cluster.namespace import condition


def test_operator_killed_in_mid_sweep_loses_no_result_and_repeats_no_step(cluster, namespace):
    manifest = manifests.sweep(
        synthetic.command("--step-seconds=0.3"),
        parameters=synthetic.PARAMETERS,
        scheduler={"algorithm": "asha", "maxSteps": 9},
        budget={"trials": 1000},
        resources={"total": 2},
    )
    sweep = namespace.start(manifest)
    sweep.until(lambda status: status["trials"]["total"] >= 4, "some trials have results")
    before = [trial for trial in sweep.trials() if trial["step"]]
    cluster.kill_operator()
    count = len(sweep.trials())
    sweep.until(lambda status: status["trials"]["total"] >= count + 3, "the next operator goes on")
    status = sweep.end()

    after = sweep.trials()
    assert len(before) >= 2
    for old in before:
        new = after[old["id"]]
        assert new["params"] == old["params"]
        assert new["step"] >= old["step"]
        assert new["score"] == synthetic.expected_score(new["params"]["x"], new["step"])
    logged = synthetic.logged_steps(namespace)
    trained = [trial for trial in after if trial["step"]]
    for trial in trained:
        synthetic.assert_each_step_ran_once(logged, trial)
    assert len({trial["params"]["x"] for trial in trained}) == len(trained)
    assert {each.trial for each in logged} <= {trial["id"] for trial in after}
    names = [life.name for life in namespace.pods.lives()]
    assert len(set(names)) == len(names)
    assert (status["trials"]["failed"], namespace.pods.peak()) == (0, 2)


def test_deleting_a_running_sweep_removes_its_objects_and_keeps_its_files(namespace):
    sweep = namespace.start(manifests.sweep(synthetic.command(synthetic.ENDLESS)))
    sweep.trains(0, size=1)

    def owned():
        objects = namespace.get("pods,configmaps,sweepjournals")["items"]
        return {each["kind"] for each in objects if each["metadata"]["name"] != "kube-root-ca.crt"}

    assert owned() == {"Pod", "ConfigMap", "SweepJournal"}
    assert not namespace.get("hypersweep", sweep.name)["metadata"].get("finalizers")
    namespace.kubectl("delete", "hypersweep", sweep.name)
    wait_for(lambda: not owned(), "the sweep's objects to go")
    assert list(namespace.folder.rglob("state.json"))


def test_script_that_always_crashes_fails_the_sweep_with_its_exit_code_and_last_lines(namespace):
    script = "import sys; print('no such data set'); sys.exit(42)"
    manifest = manifests.sweep(
        manifests.python(script), budget={"trials": 500}, resources={"total": 5}, failures={"retries": 0}
    )
    status = namespace.start(manifest).failed()
    message = condition(status, "Failed")["message"]
    assert "42" in message
    assert "no such data set" in message
    assert status["trials"]["total"] < 50
    assert status["resources"]["inUse"] == 0


def test_nan_and_infinity_never_win(namespace):
    manifest = manifests.sweep(
        manifests.python("import sys; print('score=' + sys.argv[1])", "${params.prints}"),
        parameters={"prints": {"values": ["nan", "0.2", "inf"]}},
        search={"algorithm": "grid"},
        budget={"trials": 3},
        resources={"total": 3},
    )
    best = namespace.start(manifest).succeeded()["best"]
    assert (best["score"], best["params"]) == (0.2, {"prints": "0.2"})
