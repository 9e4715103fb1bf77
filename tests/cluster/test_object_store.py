import json
import sys

from tests.cluster import manifests, synthetic
from tests.cluster.cluster import TRAINER_IMAGE
from tests.trial.seaweed import seaweed

LIST = "import json, sys, s3fs; print(json.dumps(s3fs.S3FileSystem().find(sys.argv[1])))"


def test_trial_is_paused_resized_and_resumed_through_s3_alone(cluster, namespace):
    with seaweed(prefix=cluster.provider.prefix, address=cluster.provider.host_address) as s3:
        # One trial at a time, the best first: it must pause at its first step, and is promoted when both GPUs are idle.
        manifest = manifests.sweep(
            ["python3", "trainer-image/trainers/synthetic.py"],
            image=TRAINER_IMAGE,
            container={"env": [{"name": name, "value": value} for name, value in s3.environment.items()]},
            parameters=synthetic.PARAMETERS,
            search={"algorithm": "random", "startFrom": [{"x": 0.9}, {"x": 0.6}]},
            scheduler={"algorithm": "asha", "maxSteps": 2, "reductionFactor": 2},
            budget={"trials": 2},
            resources={"total": 2, "perTrial": {"max": 2}, "policy": "top-job", "maxConcurrentTrials": 1},
            storage={"url": f"{s3.url}/team", "keepBest": 1},
        )
        sweep = namespace.start(manifest)
        best = sweep.succeeded()["best"]
        variables = [f"{name}={value}" for name, value in s3.environment.items()]
        stored = json.loads(cluster.run("env", *variables, sys.executable, "-c", LIST, s3.url).stdout)

    attempts = [
        (each["size"], each["fromStep"], each["toStep"], each["reason"]) for each in sweep.trials()[0]["attempts"]
    ]
    assert attempts == [(1, 0, 1, "Paused"), (2, 1, 2, "Completed")]
    assert best["score"] == synthetic.expected_score(0.9, 2)
    assert [f"s3://{name}" for name in stored if name.endswith("state.json")] == [f"{best['checkpoint']}/state.json"]
    volumes = [volume for life in namespace.pods.lives() for volume in life.last["spec"]["volumes"]]
    assert not [volume for volume in volumes if "persistentVolumeClaim" in volume]
