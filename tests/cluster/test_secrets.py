import hashlib
import json

import yaml

from tests.cluster import manifests
from tests.cluster.cluster import wait_for

# None looks like a credential, so only the pod's spec tells that they are secret.
VALUES = {way: f"plum-{way}-orchard" for way in ("variable", "group", "volume", "projected", "single")}
INLINE = "plum-inline-orchard"
SCRIPT = """
    import hashlib, os, pathlib, sys
    given = [os.environ[name] for name in ("FIRST", "DB_group", "SERVICE_PASSWORD")]
    given += [pathlib.Path(name).read_text() for name in ("/one/volume", "/two/projected", "/three")]
    print("digest", hashlib.sha256(" ".join(sorted(given)).encode()).hexdigest()[:12], "mode", open("/two/mode").read())
    print("using", *given, flush=True)
    if sys.argv[1] == "crash":
        raise ConnectionError(f"cannot log in with {given}")
    pathlib.Path(sys.argv[2], "model").write_text("weights")
    print("score=0.5 with", *given)
"""


def with_secrets(manifest):
    pod = manifest["spec"]["template"]["spec"]
    (trainer,) = pod["containers"]
    trainer["env"] += [
        {"name": "FIRST", "valueFrom": {"secretKeyRef": {"name": "variable", "key": "variable"}}},
        {"name": "SERVICE_PASSWORD", "value": INLINE},
    ]
    trainer["envFrom"] = [{"prefix": "DB_", "secretRef": {"name": "group"}}]
    trainer["volumeMounts"] = [
        {"name": "one", "mountPath": "/one"},
        {"name": "two", "mountPath": "/two"},
        {"name": "three", "mountPath": "/three", "subPath": "single"},
    ]
    pod["volumes"] = [
        {"name": "one", "secret": {"secretName": "volume"}},
        {"name": "two", "projected": {"sources": [{"secret": {"name": "projected"}}, {"configMap": {"name": "mode"}}]}},
        {"name": "three", "secret": {"secretName": "single"}},
    ]
    return manifest


def test_secret_that_a_failing_script_quotes_is_found_nowhere(cluster, namespace, tmp_path):
    for way, value in VALUES.items():
        namespace.kubectl("create", "secret", "generic", way, f"--from-literal={way}={value}")
    namespace.kubectl("create", "configmap", "mode", "--from-literal=mode=an-ordinary-setting")
    manifest = manifests.sweep(
        manifests.python(SCRIPT, "${params.fate}", "${outputDir}"),
        parameters={"fate": {"values": ["crash", "finish"]}},
        search={"algorithm": "grid"},
        budget={"trials": 2},
        resources={"total": 2},
        failures={"retries": 0},
    )
    sweep = namespace.start(with_secrets(manifest))
    fetching = manifests.sweep(manifests.python("print('score=1')"), name="init", failures={"retries": 0})
    pod = fetching["spec"]["template"]["spec"]
    quotes = "import os; open('/dev/termination-log', 'w').write(os.environ['group']); exit(3)"
    fetch = {"name": "fetch", "command": manifests.python(quotes), "envFrom": [{"secretRef": {"name": "group"}}]}
    pod["initContainers"] = [{**pod["containers"][0], **fetch}]
    init = namespace.start(fetching)
    sweep.succeeded()
    init.failed()

    namespace.hypersweep("export", "sweep", "--out", tmp_path)
    files = [each for folder in (tmp_path, namespace.folder) for each in folder.rglob("*") if each.is_file()]
    statuses = [
        version["status"] for life in namespace.pods.lives() if "sweep-" in life.name for version in life.versions
    ]
    places = {
        "journal": sweep.journal() + init.journal(),
        "status": yaml.safe_dump([sweep.status(), init.status()], width=10_000),
        "events": namespace.kubectl("get", "events", "-o", "json").stdout,
        "pods' status": json.dumps(statuses),
        "metrics": cluster.ask_operator("/metrics", namespace.metrics_token())[1],
        "operator's log": cluster.operator_logs(),
        "trials": json.dumps(sweep.trials()),
        "report": namespace.hypersweep("report", "sweep", "--out", "-").stdout,
        "export and claim": "".join(each.read_text(errors="replace") for each in files),
    }
    assert [place for place, text in places.items() if "plum-" in text] == []
    assert all("cannot log in with" in places[each] for each in ("journal", "status", "trials", "export and claim"))
    assert "init container fetch failed" in places["status"]
    assert namespace.name in places["metrics"]
    digest = hashlib.sha256(" ".join(sorted([*VALUES.values(), INLINE])).encode()).hexdigest()[:12]
    assert f"digest {digest} mode an-ordinary-setting" in places["export and claim"]


def test_pod_log_that_view_may_read_holds_no_secret(namespace):
    namespace.kubectl("create", "secret", "generic", "db", f"--from-literal=DB={VALUES['group']}")
    script = "import os, time; print('using', os.environ['DB']); print('ready', flush=True); time.sleep(9999)"
    namespace.start(manifests.sweep(manifests.python(script), container={"envFrom": [{"secretRef": {"name": "db"}}]}))
    namespace.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")

    def log():
        text = namespace.kubectl("logs", "-l", "hypersweep.dev/role=trial", "--as=viewer", check=False).stdout
        return "ready" in text and text

    text = wait_for(log, "the script's output")
    assert ("using" in text, "plum-" in text) == (True, False)
