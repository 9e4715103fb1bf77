"""One behaviour for a folder and for S3, and what only an object store does."""

import sys
import threading

import fsspec
import pytest

import hypersweep
from hypersweep._trial.checkpoint import MANIFEST
from hypersweep._trial.storage import StorageError, _ObjectStore, open_storage
from tests.trial.counting import Counting

RISING = [1, 2, 3, 4]


@pytest.fixture
def bucket(s3, monkeypatch, tmp_path):
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    fsspec.get_filesystem_class("s3").clear_instance_cache()
    return f"{s3.url}/{tmp_path.name}"


@pytest.fixture(params=["folder", "s3"])
def storage(request, tmp_path):
    return open_storage(request.getfixturevalue("bucket") if request.param == "s3" else str(tmp_path / "sweep"))


@pytest.fixture
def file(tmp_path):
    (tmp_path / "file").write_bytes(b"content")
    return tmp_path / "file"


def test_files_are_stored_listed_and_removed(storage, file):
    assert storage.checkpoints() == []
    for name in ("step-1/a[0]", "step-1/deep/step-7/b", "step-10/a", "step-1-1/a", "output-0.log"):
        storage.upload(file, f"trial-1/attempt-2/{name}")
    assert storage.read("trial-1/attempt-2/output-0.log") == b"content"
    assert storage.files("trial-1/attempt-2/step-1") == ["a[0]", "deep/step-7/b"]
    assert [name.split("/")[-1] for name in storage.checkpoints()] == ["step-1", "step-1-1", "step-10"]

    for name in ("step-1", "step-1", "output-0.log"):
        storage.remove(f"trial-1/attempt-2/{name}")
    assert storage.files("trial-1") == ["attempt-2/step-1-1/a", "attempt-2/step-10/a"]
    with pytest.raises(FileNotFoundError):
        storage.read("trial-1/attempt-2/output-0.log")


@pytest.mark.parametrize("name", ["", ".", "../other", "/other"])
def test_nothing_but_a_part_of_the_sweep_is_removed(storage, file, name):
    storage.upload(file, "kept")
    with pytest.raises(StorageError):
        storage.remove(name)
    assert storage.files("") == ["kept"]


def test_url_without_fsspec_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(StorageError, match="pip install s3fs"):
        open_storage("s3://bucket/prefix")


def test_unknown_scheme_names_the_field():
    with pytest.raises(StorageError, match=r"spec\.storage\.url is s4://bucket"):
        open_storage("s4://bucket")


def test_trial_pauses_and_resumes_through_s3_past_a_damaged_checkpoint(join, bucket, file, tmp_path):
    first = join(bucket, pause_at=3)
    Counting().run(first, RISING)
    assert list(tmp_path.glob("hypersweep-*")) == []
    open_storage(bucket).upload(file, f"{first.checkpoints[0]}/state.json")
    second = join(bucket, resume=first.checkpoints)
    assert Counting().run(second, RISING).state == {"trained": 4, "scheduled": 4}
    assert (second.of("started", "fromStep"), second.of("warning", "reason")) == ([2], ["CheckpointDamaged"])


def test_training_goes_on_during_an_upload_that_is_announced_only_when_whole(join, bucket, monkeypatch):
    upload, trained_on, uploaded, whole = _ObjectStore.upload, threading.Event(), [], []

    def slowly(self, file, name):
        assert trained_on.wait(120)
        upload(self, file, name)
        uploaded.append(file.name)

    monkeypatch.setattr(_ObjectStore, "upload", slowly)
    attempt = join(bucket, on_event=lambda _, event: event.get("checkpoint") and whole.append(MANIFEST in uploaded))
    trial, loop = hypersweep.trial(), Counting()
    trial.checkpoint_with(save=loop.save, restore=loop.restore)
    for step in trial.steps(3):
        if step == 3:
            trained_on.set()
        trial.report({"score": -step})
    assert attempt.close().of("report", "step") == [1, 2, 3]
    assert (uploaded, whole) == (["state.json", MANIFEST] * 2, [True, True])


def test_refused_upload_warns_and_the_report_still_arrives(join, bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    attempt = join(bucket)
    assert Counting().run(attempt, [1]).completed
    assert (attempt.of("report", "checkpoint"), set(attempt.of("warning", "reason"))) == ([None], {"CheckpointFailed"})


def test_store_that_refuses_a_read_is_not_taken_for_damage(join, bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(StorageError, match="step-3"):
        Counting().run(join(bucket, resume=["trial-7/attempt-0/step-3"]), RISING)
