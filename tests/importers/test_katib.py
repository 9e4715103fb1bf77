import json
import math
import subprocess

import pytest

from hypersweep.agent.launch.macros import Macros
from hypersweep_operator.api.base import ManifestError
from tests.importers.sources import imported, job, katib, pod, replicated, settings, trainer

GPU = "nvidia.com/gpu"


def collector(kind, **source):
    return {"collector": {"kind": kind}, "source": source}


def strategy(value):
    return {"type": "maximize", "objectiveMetricName": "acc", "metricStrategies": [{"name": "acc", "value": value}]}


def test_plain_experiment_keeps_its_meaning_and_gains_no_early_stopping():
    trial = job(pod(resources={"limits": {GPU: "1"}}), backoffLimit=0)
    spec, warnings = imported(katib(trial, algorithm=settings("tpe", random_state="7"), maxFailedTrialCount=0))
    assert spec["parameters"] == {"--x": {"type": "float", "min": 0.001, "max": 1}}
    assert (spec["search"], spec["scheduler"]) == ({"algorithm": "tpe", "seed": 7}, {"algorithm": "none"})
    assert (spec["resources"], spec["failures"]) == ({"name": GPU, "total": 3}, {"retries": 0, "maxTrials": 1})
    assert (trainer(spec)["command"], warnings) == (["python3", "a.py", "--x=${params.--x}"], "")


def test_bayesian_doubles_are_logarithmic_and_lose_their_step():
    space = {"min": "0.1", "max": "1", "step": "0.1", "distribution": "uniform"}
    spec, warnings = imported(katib(space=space, algorithm=settings("bayesianoptimization")))
    assert spec["parameters"]["--x"] == {"type": "float", "min": 0.1, "max": 1, "log": True}
    assert "log scale" in warnings and "step is dropped" in warnings


@pytest.mark.parametrize(("name", "mean", "stddev"), [("normal", 32.5, 10.5), ("logNormal", math.log(8), math.log(2))])
def test_normal_is_centred_with_a_sixth_of_the_range(name, mean, stddev):
    found = imported(katib(space={"min": "1", "max": "64", "distribution": name}))[0]["parameters"]["--x"]
    assert (found["mean"], found["stddev"]) == pytest.approx((mean, stddev))


@pytest.mark.parametrize("written", [["1", "0.5"], ["1.0", "2"], ["1e-4"], ["007"], ["y", "true"], ["nan", "inf"]])
def test_listed_values_reach_the_script_as_written(written):
    values = imported(katib(kind="discrete", space={"list": written}))[0]["parameters"]["--x"]["values"]
    assert list(map(str, values)) == written


def test_hyperband_budget_is_not_searched_and_needs_a_step_source():
    file = katib(kind="int", space={"min": "1", "max": "3"})
    file["spec"]["algorithm"] = settings("hyperband", resource_name="--x", r_l="16", eta="2")
    spec, warnings = imported(file)
    assert (spec["parameters"], spec["scheduler"]) == ({"--x": {"value": 16}}, {"algorithm": "none"})
    assert "--step-name" in warnings
    spec, _ = imported(file, step_name="epoch")
    assert spec["scheduler"] == {"algorithm": "hyperband", "maxSteps": 16, "reductionFactor": 2}
    assert spec["metrics"] == {"stepName": "epoch"}


def test_median_stopping_keeps_katibs_defaults():
    spec, _ = imported(katib(earlyStopping=settings("medianstop"), objective=strategy("latest")))
    assert spec["scheduler"] == {"algorithm": "median", "minSteps": 4, "minTrials": 3}
    assert spec["objective"]["scoring"] == "last"


@pytest.mark.parametrize(
    ("container", "command"),
    [
        ({"command": ["python3 a.py"], "args": ["-x 1"]}, ["sh", "-c", "python3 a.py -x 1"]),
        ({"command": ["cd", "/a", "&&", "./b"]}, ["sh", "-c", "cd /a && ./b"]),
        ({"command": ["A=1", "./b"]}, ["sh", "-c", "A=1 ./b"]),
        (
            {"command": ["bash", "-c"], "args": ["./b", "-x=${trialParameters.rate}"]},
            ["bash", "-c", "./b -x=${params.--x}"],
        ),
        ({"command": ["/bin/sh", "-ec", "a; b"]}, ["/bin/sh", "-ec", "a; b"]),
    ],
)
def test_command_that_needs_katibs_shell_gets_one(container, command):
    assert trainer(imported(katib(job(pod(**container))))[0])["command"] == command


@pytest.mark.parametrize("value", ["--a --b=1", "--name 'two words'", "", "--plain"])
@pytest.mark.parametrize(
    "command",
    [["printf", "'[%s]'", "x", "${trialParameters.rate}"], ["sh", "-c", "printf '[%s]' '${trialParameters.rate}' y"]],
)
def test_value_is_split_into_words_as_katibs_shell_split_it(command, value):
    spec, _ = imported(katib(job(pod(command=command)), kind="categorical", space={"list": [value, "z"]}))
    script = " ".join(command[2:] if command[0] == "sh" else command).replace("${trialParameters.rate}", value)
    ours = Macros({"--x": value}, {}).command(trainer(spec)["command"])
    assert subprocess.check_output(ours) == subprocess.check_output(["sh", "-c", script])


def test_unquoted_choices_and_arguments_stay_as_they_were_typed():
    file = json.dumps(katib(job(pod(args=["ARGS"])), kind="categorical", space={"list": ["LIST"]}))
    spec, _ = imported(file.replace('"LIST"', "no, 3.10, 010").replace('"ARGS"', "1e-4, on"))
    assert (spec["parameters"]["--x"]["values"], trainer(spec)["command"][3:]) == (
        ["no", "3.10", "010"],
        ["1e-4", "on"],
    )


def test_stepped_range_takes_the_multiples_that_katib_rounded_to():
    spec, _ = imported(katib(kind="int", space={"min": "10", "max": "50", "step": "8"}))
    assert spec["parameters"]["--x"] == {"type": "int", "min": 8, "max": 48, "step": 8}


def test_jobs_deadline_limits_each_trial():
    assert imported(katib(job(activeDeadlineSeconds=90)))[0]["failures"] == {"timeout": "90s"}
    trial = replicated("PyTorchJob", pod(), 0)
    trial["spec"]["runPolicy"] = {"activeDeadlineSeconds": 600}
    assert imported(katib(trial))[0]["failures"] == {"timeout": "600s"}


def test_workers_that_run_another_program_are_refused():
    trial = replicated("PyTorchJob", pod(resources={"limits": {GPU: 1}}), 1)
    trial["spec"]["pytorchReplicaSpecs"]["Worker"]["template"] = pod(args=["--other"])
    with pytest.raises(ManifestError, match=r"Worker\.template has another image, command or env"):
        imported(katib(trial))


def test_memory_and_cpu_become_the_amounts_for_one_gpu():
    resources = {"limits": {GPU: 4, "cpu": "6", "memory": "8Gi"}}
    spec, _ = imported(katib(job(pod(resources=resources)), parallelTrialCount=2))
    assert spec["resources"] == {"name": GPU, "total": 8, "perTrial": {"min": 4}}
    assert trainer(spec)["resources"] == {"limits": {"cpu": "1500m", "memory": "2048Mi"}}


def test_trial_with_no_gpu_counts_whole_cores():
    spec, warnings = imported(katib(job(pod(resources={"requests": {"cpu": "1500m"}}))))
    assert spec["resources"] == {"name": "cpu", "total": 6, "perTrial": {"min": 2}} and "whole cores" in warnings
    assert trainer(spec)["resources"] == {"requests": {"cpu": "750m"}}


def test_pytorch_job_becomes_one_trial_over_several_pods():
    spec, _ = imported(katib(replicated("PyTorchJob", pod(resources={"limits": {GPU: 1}}), 2)))
    assert (spec["resources"], spec["launch"]) == (
        {"name": GPU, "total": 9, "perTrial": {"min": 3}, "perNode": 1},
        "perRank",
    )


def test_primary_container_goes_first_and_trial_facts_are_filled_in():
    template = pod(env=[{"name": "RUN", "value": "${trialParameters.run}"}])
    template["spec"]["containers"].insert(0, {"name": "proxy", "image": "y"})
    spec, _ = imported(katib(job(template), references=[{"name": "run", "reference": "${trialSpec.Name}"}]))
    assert [each["name"] for each in spec["template"]["spec"]["containers"]] == ["main", "proxy"]
    assert trainer(spec)["env"] == [{"name": "RUN", "value": "k-${trial}"}]


def test_metrics_file_gets_a_place_to_be_written():
    source = collector(
        "File", fileSystemPath={"path": "/out/m.log"}, filter={"metricsFormat": [r"(?<a>\w+):([[:digit:]]+)"]}
    )
    spec, _ = imported(katib(job(pod(args=["--log=/out/m.log"])), metricsCollectorSpec=source))
    assert spec["metrics"] == {"pattern": r"(?P<a>\w+):([0-9]+)", "file": "${outputDir}/m.log"}
    assert trainer(spec)["command"][-1] == "--log=${outputDir}/m.log"
    spec, _ = imported(katib(metricsCollectorSpec=source))
    assert (spec["metrics"]["file"], trainer(spec)["volumeMounts"][0]["mountPath"]) == ("/out/m.log", "/out")


def test_template_is_read_from_a_config_map_in_the_same_file():
    file = katib()
    del file["spec"]["trialTemplate"]["trialSpec"]
    file["spec"]["trialTemplate"]["configMap"] = {"configMapName": "jobs", "templatePath": "a.yaml"}
    config_map = {"kind": "ConfigMap", "metadata": {"name": "jobs"}, "data": {"a.yaml": json.dumps(job())}}
    assert imported(file, config_map)[0] == imported(katib())[0]
    with pytest.raises(ManifestError, match="ConfigMap jobs, which is not in this file"):
        imported(file)


def test_everything_dropped_or_replaced_is_named():
    file = katib(
        job(ttlSecondsAfterFinished=9), algorithm=settings("cmaes", sigma="1"), resumePolicy="FromVolume", novel=1
    )
    warnings = imported(file)[1]
    assert [
        word
        for word in ("ttlSecondsAfterFinished", "cmaes", "sigma", "resumePolicy", "spec.novel")
        if word not in warnings
    ] == []


@pytest.mark.parametrize(
    ("file", "named"),
    [
        (katib(algorithm=settings("pbt")), "pbt"),
        (katib(nasConfig={}), "nasConfig"),
        (katib() | {"apiVersion": "kubeflow.org/v1alpha3"}, "v1alpha3"),
        (katib(metricsCollectorSpec=collector("TensorFlowEvent")), "TensorFlowEvent"),
        (katib(objective=strategy("min")), "metricStrategies.acc"),
        (katib({"kind": "Workflow", "spec": {}}), "Workflow"),
        (katib(replicated("TFJob", pod(), 1)), "TFJob"),
        (katib(replicated("PyTorchJob", pod(), 1)), "another global batch"),
        (katib(kind="categorical", space={"list": ['"a b"']}), "single quotes only"),
        (katib(metricsCollectorSpec=collector("StdOut", filter={"metricsFormat": ["(a)", "(b)"]})), "several patterns"),
        (katib(job(parallelism=2)), "parallelism"),
        (katib(job(pod(command=None))), "command is missing"),
        (katib(job(pod(image="a:${trialParameters.rate}"))), "give it a fixed value"),
        (katib(job(pod(args=["${trialParameters.other}"]))), "trialParameters.other"),
        (katib(space={"min": "low", "max": "1"}), "feasibleSpace.min"),
        (katib(algorithm=settings("grid")), "a grid cannot list"),
    ],
)
def test_what_cannot_run_is_refused_by_name(file, named):
    with pytest.raises(ManifestError, match=named):
        imported(file)
