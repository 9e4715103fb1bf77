"""What a release stored still opens, exports and resumes whole. Keys may be added to what the commands give."""

import csv
import json
import subprocess

import pytest
import yaml

from hypersweep_operator import client
from tests.released import samples
from tests.released.samples import hypersweep

SCHEDULERS = ["auto", "asha", "asha-stop", "hyperband", "bohb", "hypersched", "median", "none"]
ADAPTERS = ["torch", "lightning", "transformers"]
STAGES = ["finished", "half"]
PROGRESS = [0.5, 0.75, 1.0, 0.875]

pytestmark = pytest.mark.parametrize("release", samples.RELEASES, ids=lambda release: release.name)


def slow_but(quick, names):
    return [pytest.param(name, marks=[pytest.mark.slow] * (name not in quick)) for name in names]


def open_sample(release, name, stage, folder):
    samples.unpack(release / f"{name}-{stage}.tar.xz", folder)
    said = json.loads((folder / "said/results.json").read_text().replace(f"/tmp/golden/{name}-{stage}", str(folder)))
    return folder / "run", said


def run_again(folder):
    command = [*samples.HYPERSWEEP, "run", "sweep.yaml", "--dir", "run", "--total", "2"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stdout + done.stderr


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", SCHEDULERS + ADAPTERS)
def test_run_folder_gives_the_results_explanations_and_logs_that_it_gave(release, name, stage, tmp_path):
    run, said = open_sample(release, name, stage, tmp_path)
    before = samples.files(run)
    samples.assert_same_results(said, samples.results(run))
    assert samples.logs(run, said["trials"]) == said["logs"]
    assert samples.files(run) == before


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", SCHEDULERS + ADAPTERS)
def test_run_folder_exports_all_that_it_exported(release, name, stage, tmp_path):
    run, said = open_sample(release, name, stage, tmp_path)
    old, new = tmp_path / "said/export", tmp_path / "out"
    hypersweep("export", run, "--out", new)
    for file, content in samples.files(old).items():
        if file == "trials.csv":
            # The other metrics' columns may be those of the score's step.
            moved = {metric for row in said["trials"] for metric in row["metrics"]}
            rows = [{key: row[key] for key in row if key.split(".")[-1] not in moved} for row in read_csv(old / file)]
            samples.assert_holds(rows, read_csv(new / file))
            assert read_csv(old / file)[0].keys() <= read_csv(new / file)[0].keys()
        elif file.endswith((".json", ".yaml")) and "/" not in file:
            known = {key: value for key, value in yaml.safe_load(content).items() if value is not None}
            samples.assert_holds(known, yaml.safe_load((new / file).read_text()))
        else:
            assert (new / file).read_bytes() == content, file


def test_export_and_report_of_a_release_can_be_written_over(release, tmp_path):
    run, _ = open_sample(release, "none", "finished", tmp_path)
    hypersweep("export", run, "--out", tmp_path / "said/export", "--overwrite", "--no-checkpoint")
    assert not (tmp_path / "said/export/checkpoint").exists()
    page = tmp_path / "said/report.html"
    written = page.stat().st_mtime_ns
    hypersweep("report", run, "--out", page)
    assert page.stat().st_mtime_ns > written


def assert_went_on(folder, said, curves):
    """Every trial has what it had, every step was trained on the right model, and the winner's model is there."""
    sweep = client.open_sweep(folder / "run")
    spec = yaml.safe_load((folder / "sweep.yaml").read_text())["spec"]
    rows = json.loads(hypersweep("trials", folder / "run", "-o", "json"))
    assert (sweep.status().phase, len(rows)) == ("Succeeded", spec["budget"]["trials"])
    for old, new in zip(said["trials"], rows, strict=False):
        assert old["params"] in ({}, new["params"])
        assert new["step"] >= old["step"] and set(curves[old["id"]]) <= set(sweep.curve(old["id"]))
        samples.assert_holds(
            ended := [each for each in old["attempts"] if each["endedAt"]], new["attempts"][: len(ended)]
        )
        assert old["state"] not in ("Completed", "Stopped", "Failed") or new["state"] == old["state"]
    for row in rows:
        assert (row["state"] == "Failed") == (row["params"]["x"] == 0.125), row
        height, offset = row["params"]["x"] * row["params"].get("share", 1), (spec.get("folds", 1) - 1) / 2
        curve = sweep.curve(row["id"])
        assert curve == [(step, pytest.approx(height * PROGRESS[step - 1] + offset)) for step, _ in curve]
    best = sweep.export(folder / "out")
    assert best.score >= said["best"]["score"]
    scores = [json.loads(path.read_text())["score"] for path in (folder / "out").rglob("model.json")]
    assert sum(scores) / spec.get("folds", 1) == pytest.approx(best.score)
    return rows


def curves_of(run):
    sweep = client.open_sweep(run)
    return [sweep.curve(row.id) for row in sweep.trials()]


@pytest.mark.parametrize("name", SCHEDULERS)
def test_half_finished_sweep_resumes_from_its_checkpoints(release, name, tmp_path):
    run, said = open_sample(release, name, "half", tmp_path)
    curves = curves_of(run)
    run_again(tmp_path)
    rows = assert_went_on(tmp_path, said, curves)
    assert sum(len(row["attempts"]) for row in rows) > sum(len(row["attempts"]) for row in said["trials"])
    for old, new in zip(said["trials"], rows, strict=False):
        # A trial that was killed may not have saved, and one that only prints cannot.
        if old["state"] == "Paused" and old["step"] and said["best"]["checkpoint"]:
            assert all(each["fromStep"] > 0 for each in new["attempts"][len(old["attempts"]) :])


@pytest.mark.parametrize("name", slow_but(["asha-stop"], SCHEDULERS))
def test_finished_sweep_goes_on_with_a_larger_budget(release, name, tmp_path):
    run, said = open_sample(release, name, "finished", tmp_path)
    curves, manifest = curves_of(run), yaml.safe_load((tmp_path / "sweep.yaml").read_text())
    if manifest["spec"]["search"].get("algorithm") != "grid":
        manifest["spec"]["budget"]["trials"] += 2
    (tmp_path / "sweep.yaml").write_text(yaml.safe_dump(manifest))
    run_again(tmp_path)
    assert_went_on(tmp_path, said, curves)


@pytest.mark.parametrize("name", slow_but(["torch"], ADAPTERS))
def test_checkpoint_from_mid_epoch_trains_on_to_the_score_of_an_undisturbed_run(release, name, tmp_path):
    undisturbed, _ = open_sample(release, name, "finished", tmp_path / "undisturbed")
    run, _ = open_sample(release, name, "half", tmp_path)
    run_again(tmp_path)
    assert curves_of(run) == [[(step, pytest.approx(value, abs=1e-5)) for step, value in curves_of(undisturbed)[0]]]
    assert [attempt.from_step for attempt in client.open_sweep(run).trials()[0].attempts] == [0, 1]
