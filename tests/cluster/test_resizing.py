from itertools import groupby, pairwise

from tests.cluster import manifests, synthetic
from tests.cluster.podwatch import applied, asked

ELASTIC = {"total": 2, "perTrial": {"min": 1, "max": 2}, "policy": "top-job"}


def changes(values):
    return [value for value, _ in groupby(values)]


def test_trial_grows_into_an_idle_gpu_and_shrinks_when_another_needs_it(namespace):
    command = synthetic.command(synthetic.ENDLESS)
    sweep = namespace.start(manifests.sweep(command, parameters=synthetic.PARAMETERS, resources=ELASTIC))
    sweep.trains(0, size=2)
    (grown,) = namespace.pods.running()
    sweep.patch({"budget": {"trials": 2}})
    sweep.trains(0, size=1)
    sweep.trains(1, size=1)
    status = sweep.end()

    first_pod = namespace.pods.lives()[0]
    assert (asked(first_pod.last), asked(grown)) == (1, 2)
    assert first_pod.last["metadata"]["uid"] != grown["metadata"]["uid"]
    assert namespace.pods.peak() == 2
    trial = sweep.trials()[0]
    assert [attempt["size"] for attempt in trial["attempts"]] == [1, 2, 1]
    assert all(after["fromStep"] == before["toStep"] > 0 for before, after in pairwise(trial["attempts"]))
    logged = synthetic.logged_steps(namespace)
    synthetic.assert_each_step_ran_once(logged, trial)
    assert changes(each.size for each in logged if each.trial == 0) == [1, 2, 1]
    assert status["trials"]["resizes"] == 2


def test_cpu_trial_changes_its_limits_in_the_same_pod_with_no_restart(namespace):
    manifest = manifests.sweep(
        manifests.python("""
            import time, hypersweep
            from pathlib import Path
            trial = hypersweep.trial()
            trial.checkpoint_with(save=lambda to: (to / "state").touch(), restore=lambda folder: 1 / 0, resizable=True)
            files = [Path("/sys/fs/cgroup", name) for name in ("cpu.max", "cpu/cpu.cfs_quota_us")]
            for step in trial.steps(100000):
                time.sleep(0.1)
                quota = next(file for file in files if file.exists()).read_text().split()[0]
                print("threads", trial.size, "quota", quota, flush=True)
                trial.report({"score": 1})
        """),
        container={"resources": {"requests": {"cpu": "100m"}}},
        resources={**ELASTIC, "name": "cpu"},
    )
    sweep = namespace.start(manifest)
    sweep.trains(0, size=2)
    sweep.patch({"resources": {"total": 1}})
    sweep.trains(0, size=1)

    (life,) = namespace.pods.lives()
    output = namespace.kubectl("logs", life.name).stdout.splitlines()
    seen = changes(line for line in output if line.startswith("threads"))
    assert "threads 2 quota 200000" in seen
    assert (seen[0], seen[-1]) == ("threads 1 quota 100000",) * 2
    running = [pod for pod in life.versions if pod["status"].get("phase") == "Running"]
    assert changes(applied(pod, "cpu") for pod in running) == [1, 2, 1]
    containers = [pod["status"]["containerStatuses"][0] for pod in running]
    assert len({(each["containerID"], each["restartCount"]) for each in containers}) == 1
    sweep.end()
    assert [attempt["size"] for attempt in sweep.trials()[0]["attempts"]] == [1, 2, 1]
