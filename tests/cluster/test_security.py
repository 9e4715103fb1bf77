import json

from tests.cluster import manifests, synthetic
from tests.cluster.cluster import RELEASE, SYSTEM

AUDIENCE = f"{RELEASE}.{SYSTEM}.hypersweep.dev"
# Runs in a trial's pod, and posts to that pod's own address at the operator.
POST = """
    import json, os, ssl, sys, urllib.error, urllib.request
    context = ssl.create_default_context(cafile=os.environ["HYPERSWEEP_CA_FILE"])
    context.verify_flags |= ssl.VERIFY_X509_STRICT

    def post(token, body=b'{"protocol": 1}'):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            request = urllib.request.Request(os.environ["HYPERSWEEP_URL"] + "/events", body, headers)
            return urllib.request.urlopen(request, context=context).status
        except urllib.error.HTTPError as error:
            return error.code

    own = open(os.environ["HYPERSWEEP_TOKEN_FILE"]).read()
    answers = {name: post(token) for name, token in {**json.load(sys.stdin), "own": own}.items()}
    answers["oversized"] = post(own, b" " * (2**20 + 1))
    answers["has an API token"] = os.path.exists("/var/run/secrets/kubernetes.io")
    print(json.dumps(answers))
"""


def test_only_a_pods_own_token_speaks_for_its_worker(namespace):
    manifest = manifests.sweep(synthetic.command(synthetic.ENDLESS), budget={"trials": 3}, resources={"total": 3})
    sweep = namespace.start(manifest)
    for trial in range(3):
        sweep.trains(trial, size=1, steps=0)
    own, neighbour, deleted = (pod["metadata"]["name"] for pod in namespace.get("pods")["items"])

    def token(pod, audience=AUDIENCE):
        bound = ["--bound-object-kind=Pod", f"--bound-object-name={pod}"] if pod else []
        return namespace.kubectl("create", "token", "default", f"--audience={audience}", *bound).stdout.strip()

    tokens = {
        "missing": None,
        "garbled": "not-a-token",
        "other audience": token(own, "example.com"),
        "no pod": token(None),
        "other pod": token(neighbour),
        "stale": token(deleted),
    }
    namespace.kubectl("delete", "pod", deleted)
    done = namespace.kubectl("exec", "-i", own, "--", *manifests.python(POST), input=json.dumps(tokens))
    assert json.loads(done.stdout) == {
        **dict.fromkeys(("missing", "garbled", "other audience", "no pod", "stale"), 401),
        "other pod": 403,
        "own": 200,
        "oversized": 413,
        "has an API token": False,
    }
