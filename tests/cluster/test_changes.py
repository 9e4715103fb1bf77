"""Results from before and after a change are ranked together only if the user says so."""

import pytest

from tests.cluster import manifests
from tests.cluster.cluster import OPERATOR_IMAGE, PLAIN_IMAGE
from tests.cluster.namespace import condition

GRID = {"parameters": {"x": {"values": [0.1, 0.2]}}, "search": {"algorithm": "grid", "startFrom": [{"x": 0.1}]}}
ADDS_BONUS = "import os, sys; print('score =', float(sys.argv[1]) + float(os.environ['BONUS']) + {more})"


def with_bonus(name, bonus, more=0):
    command = manifests.python(ADDS_BONUS.format(more=more), "${params.x}")
    return manifests.sweep(command, name=name, container={"env": [{"name": "BONUS", "value": str(bonus)}]}, **GRID)


def test_edit_of_the_command_or_a_variable_is_refused_until_earlier_results_is_set(namespace):
    command, variable = (namespace.start(with_bonus(name, 5)) for name in ("command", "variable"))
    for sweep, edited in ((command, with_bonus("command", 5, more=-5)), (variable, with_bonus("variable", 0))):
        assert sweep.succeeded()["best"]["score"] == 5.1
        sweep.patch({"template": edited["spec"]["template"], "budget": {"trials": 2}})
    for sweep in (command, variable):
        assert "spec.earlierResults" in sweep.shows("EditRefused", "InvalidManifest")
        assert sweep.status()["trials"]["total"] == 1

    command.patch({"earlierResults": "exclude"})
    variable.patch({"earlierResults": "keep"})
    for sweep, score in ((command, pytest.approx(0.2)), (variable, 5.1)):
        status = sweep.until(lambda status: status["phase"] == "Succeeded" and status["trials"]["total"] > 1, "more")
        assert (status["best"]["score"], condition(status, "EditRefused")) == (score, None)


def test_image_tag_that_moves_in_mid_sweep_halts_it_with_no_winner(cluster, namespace):
    tag = f"docker.io/library/{namespace.name}:latest"

    def point_at(image):
        cluster.on_node("ctr", "-n", "k8s.io", "images", "tag", "--force", f"docker.io/library/{image}", tag)

    point_at(PLAIN_IMAGE)
    try:
        command = manifests.python("import sys; print('score =', sys.argv[1])", "${params.x}")
        sweep = namespace.start(manifests.sweep(command, image=tag, budget={"trials": 10_000}))
        sweep.until(lambda status: status["trials"]["completed"], "a first result")
        point_at(OPERATOR_IMAGE)
        message = sweep.shows("Failed", "CodeChanged")
        status = sweep.status()
        assert ("(image)" in message, status["phase"], status.get("best")) == (True, "Failed", None)

        sweep.patch({"earlierResults": "exclude", "budget": {"trials": status["trials"]["total"] + 1}})
        assert sweep.succeeded()["best"]["trial"] >= status["trials"]["completed"]
    finally:
        cluster.on_node("ctr", "-n", "k8s.io", "images", "remove", tag)
