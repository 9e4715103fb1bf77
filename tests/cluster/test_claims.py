"""What a sweep may see and change on a claim that it shares."""

from tests.cluster import manifests
from tests.cluster.cluster import wait_for

SAVES = manifests.python(
    "import pathlib, sys; pathlib.Path(sys.argv[1], 'model').write_text('weights'); print('score=0.5')", "${outputDir}"
)
# Like a script that deletes old files but has the wrong path.
DELETES_TOO_MUCH = """
    import os, shutil
    shutil.rmtree(os.path.dirname(os.environ["HYPERSWEEP_STORAGE"]), ignore_errors=True)
    import hypersweep
    trial = hypersweep.trial()
    trial.checkpoint_with(save=lambda folder: (folder / "state").touch(), restore=lambda folder: None)
    for step in trial.steps(2):
        trial.report({"score": step})
"""


def owners(cluster, folder):
    return cluster.on_node("find", folder, "-maxdepth", "1", "-printf", r"%P %U:%G %m\n").stdout.splitlines()


def test_careless_script_cannot_reach_another_sweeps_files(namespace):
    namespace.start(manifests.sweep(SAVES, name="careful")).succeeded()
    (model,) = namespace.folder.rglob("model")
    namespace.start(manifests.sweep(manifests.python(DELETES_TOO_MUCH), name="careless")).succeeded()
    assert model.read_text() == "weights"
    assert "score=0.5" in namespace.hypersweep("logs", "careful", "best").stdout

    roles = set()
    for pod in (life.last for life in namespace.pods.lives()):
        labels = pod["metadata"]["labels"]
        folder = f"{labels['hypersweep.dev/sweep']}-{labels['hypersweep.dev/sweep-uid'][:8]}"
        (claim,) = [each["name"] for each in pod["spec"]["volumes"] if "persistentVolumeClaim" in each]
        containers = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
        mounts = [mount for each in containers for mount in each["volumeMounts"] if mount["name"] == claim]
        assert [each.get("subPath") for each in mounts] == [folder]
        roles.add(labels["hypersweep.dev/role"])
    assert roles == {"trial", "pruner", "reader"}


def test_non_root_trial_writes_each_kind_of_volume_and_no_owner_changes(cluster, namespace):
    namespace.kubectl(
        "label", "namespace", namespace.name, "--overwrite", "pod-security.kubernetes.io/enforce=baseline"
    )
    disks = {
        "shared": namespace.add_disk("shared", owner="1234:1234", mode="777"),
        "own": namespace.add_disk("own", owner="65532:1234", mode="755"),
        "new": namespace.add_disk("new"),
    }
    for folder in disks.values():
        cluster.on_node("install", "-o", "1234", "-g", "1234", "-m", "640", "/dev/null", folder / "theirs")
    before = {name: owners(cluster, folder) for name, folder in disks.items()}
    sweeps = [namespace.start(manifests.sweep(SAVES, name=name, storage={"claimName": name})) for name in disks]

    for sweep in sweeps:
        assert [each["type"] for each in sweep.succeeded()["conditions"]] == ["Complete"]
        assert [each.read_text() for each in disks[sweep.name].rglob("model")] == ["weights"]
        assert set(before[sweep.name]) < set(owners(cluster, disks[sweep.name]))


def test_new_volume_in_a_restricted_namespace_fails_the_sweep_with_advice_that_works(cluster, namespace):
    disk = namespace.add_disk("new")
    sweep = namespace.start(manifests.sweep(SAVES, storage={"claimName": "new"}))
    assert "securityContext.fsGroup" in sweep.shows("Failed", "StorageUnwritable")
    assert owners(cluster, disk)[0] == " 0:0 755"

    # The kubelet does not apply fsGroup to a volume that is still mounted for a deleted pod.
    mounts = ("sh", "-c", "cat /proc/$(pidof -s kubelet)/mounts")
    wait_for(lambda: f"local-volume/{disk.name}" not in cluster.on_node(*mounts).stdout, "the volume to be unmounted")
    sweep.patch({"template": {"spec": {"securityContext": {"fsGroup": 65532}}}})
    status = sweep.succeeded()
    assert status["trials"]["failed"] == 0
    assert [each.read_text() for each in disk.rglob("model")] == ["weights"]
