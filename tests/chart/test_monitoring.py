import json
import subprocess

import yaml

from tests.chart.test_chart import CHART, of_kind, render
from tests.programs import require

SWEEP = 'sweep_namespace="a", sweep="{}"'


def test_alerts_and_dashboard_are_installed_only_on_request():
    assert not of_kind(render({}), "PrometheusRule", "ConfigMap")
    asked = {"prometheusRule": {"enabled": True, "labels": {"release": "x"}}, "grafanaDashboard": {"enabled": True}}
    objects = render(asked)
    (rule,), (dashboard,) = of_kind(objects, "PrometheusRule"), of_kind(objects, "ConfigMap")
    assert rule["spec"] == yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())
    assert (rule["metadata"]["labels"]["release"], dashboard["metadata"]["labels"]["grafana_dashboard"]) == ("x", "1")
    assert json.loads(dashboard["data"]["hypersweep.json"])["panels"]


def test_each_alert_fires_on_its_trouble_and_not_on_a_healthy_sweep(tmp_path):
    sick, well, failed = (SWEEP.format(name) for name in ("sick", "well", "failed"))
    series = {
        "hypersweep_leader": "1x10 0x200",
        'hypersweep_journal_append_seconds_bucket{le="1"}': "0+10x10 100x200",
        'hypersweep_journal_append_seconds_bucket{le="10"}': "0+10x210",
        'hypersweep_journal_append_seconds_bucket{le="+Inf"}': "0+10x210",
        f'hypersweep_sweep_blocked{{{sick}, reason="QuotaExceeded"}}': "_x10 1x200",
        f'hypersweep_sweep_phase{{{failed}, phase="Failed"}}': "_x10 1x200",
    }
    for sweep, failures, interruptions in ((sick, "0x10 30x200", "0x10 0+1x200"), (well, "6x210", "3x210")):
        series[f'hypersweep_sweep_phase{{{sweep}, phase="Running"}}'] = "1x210"
        series[f'hypersweep_trials{{{sweep}, state="failed"}}'] = failures
        series[f'hypersweep_trials{{{sweep}, state="stopped"}}'] = "20x210"
        series[f"hypersweep_interruptions_total{{{sweep}}}"] = interruptions
    lasting = ['"HyperSweepOperatorDown"', '"HyperSweepJournalSlow"']
    lasting += [f'"HyperSweep{name}", sweep="sick"' for name in ("Blocked", "TrialsFailing", "InterruptedOften")]
    firing = {"9m": [], "45m": [*lasting, '"HyperSweepFailed", sweep="failed"'], "180m": lasting}
    checks = [
        {
            "expr": 'count by (alertname, sweep) (ALERTS{alertstate="firing"})',
            "eval_time": at,
            "exp_samples": [{"labels": f"{{alertname={alert}}}", "value": 1} for alert in alerts],
        }
        for at, alerts in firing.items()
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    rules = str(CHART / "monitoring/alerts.yaml")
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": [rules], "tests": [case]}))
    for arguments in (["check", "rules", rules], ["test", "rules", tmp_path / "test.yaml"]):
        done = subprocess.run([require("promtool"), *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
