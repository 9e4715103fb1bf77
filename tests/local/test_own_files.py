"""`run` and `report` replace only what HyperSweep wrote."""

import asyncio
import stat
import subprocess

import pytest

from hypersweep_operator.api.base import UserError
from hypersweep_operator.local.folder import FileJournal
from tests.client.sweeps import cli
from tests.released import samples


def lock(folder):
    asyncio.run(FileJournal.lock(folder)).file.close()


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def run(tmp_path):
    return samples.unpack(samples.RELEASES[0] / "median-finished.tar.xz", tmp_path / "sample") / "run"


def test_new_run_folder_is_private_and_git_ignores_it(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    lock(tmp_path / "results/first")
    assert mode(tmp_path / "results/first") == 0o700
    assert subprocess.run(["git", "status", "--porcelain"], cwd=tmp_path, capture_output=True).stdout == b""


def test_run_folder_of_a_release_becomes_private_when_it_is_resumed(run):
    run.chmod(0o755)
    journal = (run / "journal.jsonl").read_bytes()
    lock(run)
    assert (mode(run), (run / "journal.jsonl").read_bytes()) == (0o700, journal)
    assert (run / ".gitignore").exists()


@pytest.mark.parametrize("own", [{}, {"notes.txt": b"mine"}, {".gitignore": b"*.pyc\n"}])
def test_folder_that_the_user_made_keeps_its_mode_and_its_files(run, tmp_path, own):
    folder = tmp_path / "own"
    folder.mkdir()
    folder.chmod(0o775)
    for name, content in own.items():
        (folder / name).write_bytes(content)
    lock(folder)
    (folder / "journal.jsonl").write_bytes((run / "journal.jsonl").read_bytes())
    lock(folder)
    assert (mode(folder), mode(folder / "journal.jsonl")) == (0o775, 0o600)
    assert not own or {name: text for name, text in samples.files(folder).items() if name != "journal.jsonl"} == own


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("journal.jsonl", b'{"day": "Monday"}'),
        ("journal.jsonl", b'{"format": 1}\n{"day": "Monday"}'),
        ("journal.jsonl", b"[]\nunfinished"),
        ("journal.jsonl/entry", b"mine"),
        ("trial-3/model", b"mine"),
    ],
)
def test_run_refuses_a_folder_in_which_it_would_replace_something_and_leaves_no_trace(tmp_path, name, content):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match="choose another --dir"):
        lock(tmp_path)
    assert samples.files(tmp_path) == {name: content}


@pytest.mark.parametrize("length", [0, 5, 14, 30])
def test_journal_whose_first_write_was_torn_is_still_ours(run, tmp_path, length):
    (tmp_path / "journal.jsonl").write_bytes((run / "journal.jsonl").read_bytes()[:length])
    lock(tmp_path)
    assert (tmp_path / "journal.jsonl").read_bytes() in (b"", b'{"format": 1}\n')


@pytest.mark.parametrize("own", ["My notes.", "<!doctype html>\n<title>Notes on HyperSweep</title>", "\x00\xff"])
def test_report_does_not_replace_a_file_of_the_users(run, tmp_path, monkeypatch, own):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "median.html").write_text(own, encoding="latin-1")
    (tmp_path / "link.html").symlink_to("median.html")
    for flags in ([], ["--out", "link.html"]):
        assert "is not a HyperSweep report" in cli("report", run, *flags, expect=1)
    assert (tmp_path / "median.html").read_text(encoding="latin-1") == own


def test_report_replaces_an_empty_file_and_its_own(run, tmp_path):
    (page := tmp_path / "page.html").touch()
    cli("report", run, "--out", page)
    written = page.read_text()
    page.write_text(written[:3000])
    cli("report", run, "--out", page)
    assert page.read_text() == written
