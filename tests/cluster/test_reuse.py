import re

from tests.cluster import manifests


def test_reused_pod_runs_each_trial_as_a_fresh_fork_of_one_warm_parent(namespace):
    manifest = manifests.sweep(
        manifests.python(
            """
            import os, sys
            preloaded = sys.modules["colorsys"]
            preloaded.runs = getattr(preloaded, "runs", 0) + 1
            print("process", os.getpid(), "of", os.getppid(), "run", preloaded.runs)
            open("best", "x").close()
            print("score=" + sys.argv[1])
        """,
            "${params.x}",
        ),
        container={"workingDir": "/var/tmp"},
        budget={"trials": 4},
        workers={"reuse": True, "preload": ["colorsys"]},
    )
    assert namespace.start(manifest).succeeded()["trials"]["completed"] == 4

    assert len(namespace.pods.lives()) == 1
    output = "\n".join(path.read_text() for path in namespace.folder.rglob("output-*.log"))
    pids, parents, runs = zip(*re.findall(r"process (\d+) of (\d+) run (\d+)", output), strict=True)
    assert (len(set(pids)), len(set(parents)), set(runs)) == (4, 1, {"1"})
