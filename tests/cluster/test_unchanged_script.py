from pathlib import Path

from tests.cluster.namespace import Sweep


def test_argparse_script_in_a_plain_image_is_searched_and_stopped_early(namespace):
    manifest = Path(__file__).with_name("plain-image") / "sweep.yaml"
    namespace.kubectl("apply", "-f", manifest)
    sweep = Sweep(namespace, "unchanged")
    status = sweep.succeeded()

    assert (status["best"]["params"], status["best"]["step"]) == ({"lr": 0.5, "batch": 32}, 16)
    trials = sweep.trials()
    assert [trial["state"] for trial in trials] == ["Completed", "Stopped", "Stopped", "Stopped"]
    assert all(trial["step"] < 16 for trial in trials[1:])
    assert any("storage" in each["message"] for each in status["conditions"]), "nothing says that it cannot pause"
