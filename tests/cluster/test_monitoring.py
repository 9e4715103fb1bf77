import base64
import contextlib
import json
import math
import re
import subprocess

import yaml

from tests.cluster import manifests, synthetic
from tests.cluster.cluster import CHART, RELEASE, SYSTEM, wait_for
from tests.programs import require

MONITORING = CHART / "monitoring"


@contextlib.contextmanager
def serving(cluster, log, announcement, *command):
    """Runs a server beside the cluster, and yields the loopback address that it says it has taken."""
    with log.open("w") as output:
        process = subprocess.Popen([*cluster.provider.prefix, *map(str, command)], stdout=output, stderr=output)
    try:
        yield wait_for(lambda: re.search(announcement + r"(127\.0\.0\.1:\d+)", log.read_text()), command[0])[1]
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def service_monitor_job(cluster, folder):
    """Installs the ServiceMonitor's account, and yields the scrape job that the Prometheus Operator would make."""
    only = ("--set=serviceMonitor.enabled=true", "--show-only=templates/service-monitor.yaml")
    monitor, *others = sorted(
        yaml.safe_load_all(cluster.helm("template", RELEASE, CHART, "-n", SYSTEM, *only).stdout),
        key=lambda each: (each["kind"] != "ServiceMonitor", each["kind"] != "ServiceAccount"),
    )

    def saved(selector):
        def value():
            return cluster.get("secret", selector["name"], "-n", SYSTEM).get("data", {}).get(selector["key"])

        (folder / selector["key"]).write_bytes(base64.b64decode(wait_for(value, selector)))
        return str(folder / selector["key"])

    (endpoint,) = monitor["spec"]["endpoints"]
    tls = endpoint["tlsConfig"]
    cluster.apply(*others)
    try:
        yield {
            "job_name": "hypersweep",
            "scheme": endpoint["scheme"],
            "tls_config": {"server_name": tls["serverName"], "ca_file": saved(tls["ca"]["secret"])},
            "authorization": {"credentials_file": saved(endpoint["authorization"]["credentials"])},
        }
    finally:
        cluster.kubectl("delete", "-f", "-", "--ignore-not-found", input=yaml.safe_dump_all(others))


def test_metrics_need_an_authorised_caller_and_probes_do_not(cluster, namespace):
    any_pods_token = namespace.kubectl("create", "token", "default").stdout
    refusals = [cluster.ask_operator("/metrics", token) for token in (None, "not-a-token", any_pods_token)]
    assert [(status, "hypersweep_" in text) for status, text in refusals] == [(401, False), (401, False), (403, False)]
    status, text = cluster.ask_operator("/metrics", namespace.metrics_token())
    assert (status, "hypersweep_leader 1.0" in text) == (200, True)
    assert cluster.ask_operator("/healthz")[0] == cluster.ask_operator("/readyz")[0] == 200


def test_every_dashboard_query_has_data_in_a_prometheus_that_scrapes_the_operator(cluster, namespace, tmp_path):
    prometheus, promtool = require("prometheus"), require("promtool")
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    variables = {"$namespace": namespace.name, "$sweep": ".*", "$__rate_interval": "10m"}

    def values(query):
        query = re.sub(r"\$\w+", lambda found: variables[found[0]], query)
        found = json.loads(cluster.run(promtool, "query", "instant", "-o", "json", f"http://{server}", query).stdout)
        return [value for each in found if math.isfinite(value := float(each["value"][1]))]

    pod = f"pod/{cluster.operator_pod()['metadata']['name']}"
    with contextlib.ExitStack() as stack:
        forward = ("kubectl", "port-forward", "-n", SYSTEM, pod, ":8080")
        target = stack.enter_context(serving(cluster, tmp_path / "forward.log", "from ", *forward))
        job = stack.enter_context(service_monitor_job(cluster, tmp_path))
        job |= {"scrape_interval": "1s", "static_configs": [{"targets": [target]}]}
        config = tmp_path / "prometheus.json"
        config.write_text(json.dumps({"scrape_configs": [job], "rule_files": [str(MONITORING / "alerts.yaml")]}))
        flags = (f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/data", "--web.listen-address=127.0.0.1:0")
        log = tmp_path / "prometheus.log"
        server = stack.enter_context(serving(cluster, log, 'Listening on".*address=', prometheus, *flags))

        resources = {"total": 2, "perTrial": {"max": 2}, "policy": "top-job"}
        command = synthetic.command(synthetic.ENDLESS)
        sweep = namespace.start(manifests.sweep(command, parameters=synthetic.PARAMETERS, resources=resources))
        namespace.start(manifests.sweep(command, name="blocked", storage={"claimName": "absent"}))
        sweep.trains(0, size=2)
        wait_for(lambda: "ready to receive" in log.read_text(), "Prometheus")

        queries = {panel["title"]: [each["expr"] for each in panel["targets"]] for panel in dashboard["panels"]}
        for query in (query for listed in queries.values() for query in listed):
            wait_for(lambda query=query: values(query), query)
        for title, expected in (("Resizes", [0, 1]), ("Blocked sweeps", [1])):
            wait_for(lambda title=title, expected=expected: sorted(values(queries[title][0])) == expected, title)
        for variable in dashboard["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            assert values(f"count by ({label}) ({series}) unless count({series})"), variable["name"]
        for name in set(re.findall(r"hypersweep_\w+", (MONITORING / "alerts.yaml").read_text())):
            assert values(name), f"An alert uses {name}, which the operator does not export."
