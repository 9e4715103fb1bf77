"""A local trial's own working folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hypersweep.agent.launch.mirror import layout, leases
from hypersweep.agent.launch.mirror.folder import TrialFolder, remove_mirrors
from hypersweep.agent.protocol.orders import _assignment
from hypersweep.agent.sources.search import find_code

LARGE = "weights " * 200


class Project:
    def __init__(self, path):
        self.path, self.run, self.attempts = path, path / "runs" / "a", 0
        self.write({"runs/a/journal.jsonl": ""})

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def open(self, trial, script="true", *, resumed=False, within="."):
        self.attempts += 1
        order = {"id": self.attempts, "trial": trial, "checkpoints": [{"name": "saved", "step": 1}] * resumed}
        assignment = _assignment({"size": 1, "params": {}, "seed": 0, "folder": "", "order": "run", **order})
        command = ["sh", "-ec", script]
        code = find_code(command, {}, str((self.path / within).resolve()))
        return TrialFolder(str(self.run), assignment, command, {}, code)

    def attempt(self, trial, script, **options):
        folder = self.open(trial, script, **options)
        output = shell(folder, script)
        self.halt = folder.close()
        return output

    def kept(self, name):
        return read(self.run / name)


def shell(folder, script):
    return subprocess.check_output(["sh", "-ec", script], cwd=folder.path, text=True)


def read(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_MOST_BYTES_IN_A_COPY", 1000)
    monkeypatch.setattr(layout, "_MOST_IN_A_TREE", 10)
    return Project(tmp_path.resolve() / "project")


@pytest.mark.parametrize("name", ["new.txt", "fresh/new.txt", "models/new.txt", "models/old.txt", "models/large.pt"])
def test_trials_that_write_one_name_each_keep_their_own_and_leave_the_project_alone(project, name):
    models = {"old.txt": "old", "large.pt": LARGE}
    project.write({f"models/{name}": text for name, text in models.items()})
    folders = [project.open(trial) for trial in (0, 1)]
    writers = [
        subprocess.Popen(["sh", "-ec", f"mkdir -p fresh; printf {trial} > {name}"], cwd=folder.path)
        for trial, folder in enumerate(folders)
    ]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert [shell(folder, f"cat {name}") for folder in folders] == ["0", "1"]
    assert [folder.close() for folder in folders] == [None, None]
    assert [project.kept(f"trial-{trial}/work") for trial in (0, 1)] == [{name: "0"}, {name: "1"}]
    assert read(project.path / "models") == models and sorted(os.listdir(project.path)) == ["models", "runs"]


def test_large_data_is_linked_until_it_is_written_and_can_be_walked(project):
    project.write({"data/train/large.bin": LARGE, **{f"images/cats/{number}.png": "" for number in range(20)}})
    folder = project.open(0)
    here = Path(folder.path)
    assert (here / "data/train/large.bin").is_symlink() and (here / "images").is_symlink()
    assert read(here / "data") == {"train/large.bin": LARGE} and len(read(here / "images")) == 20
    assert shell(folder, "printf more >> data/train/large.bin; cat data/train/large.bin") == LARGE + "more"
    assert folder.close() is None and read(project.path / "data") == {"train/large.bin": LARGE}


def test_the_user_can_write_a_large_file_while_trials_run(project):
    project.write({"large.bin": LARGE})
    folder = project.open(0, "cat large.bin")
    subprocess.run([sys.executable, "-c", "open('large.bin', 'a').write('more')"], cwd=project.path, check=True)
    assert Path(folder.path, "large.bin").is_symlink() and folder.close() is None


def test_the_next_trial_sees_the_project_as_it_is_and_nothing_of_the_last_trial(project):
    project.write({"a": "a", "b": "b", "c": "c", "sub/d": "d"})
    project.attempt(0, "echo changed > a; rm -r sub; echo new > e")
    project.write({"b": "edited", "f": "f"})
    (project.path / "c").unlink()
    assert project.attempt(1, "ls; cat a b f sub/d") == "a\nb\nf\nruns\nsub\naeditedfd"


def test_a_resumed_trial_finds_its_files_at_the_same_path_but_a_retry_from_the_start_does_not(project):
    project.write({"logs/log": "0"})
    step = "printf 1 >> logs/log; printf 1 >> ../above; pwd; cat logs/log ../above"
    place = project.attempt(0, step).split()[0]
    project.attempt(1, step)
    assert project.attempt(0, step, resumed=True) == f"{place}\n01111"
    assert project.attempt(0, step) == f"{place}\n011"
    assert project.kept("trial-0/work-before-attempt-4") == {"logs/log": "011", "_parent_/above": "11"}


def test_the_files_of_a_killed_worker_are_kept_and_no_mirror_is_left(project):
    for trial in (0, 1):
        shell(project.open(trial), "printf saved > model")
    assert project.attempt(0, "cat model", resumed=True) == "saved"
    remove_mirrors(str(project.run))
    assert read(project.run) == {"journal.jsonl": "", "trial-0/work/model": "saved", "trial-1/work/model": "saved"}


def test_folders_beside_the_project_and_behind_links_are_read_and_written_like_its_own(project):
    project.write({"../data/rows": "rows", "../results/best": "old", "../disk/last": "old"})
    (project.path / "saves").symlink_to("../disk")
    script = 'printf 1 > ../results/best; printf 2 > saves/last; cat "$(dirname "$PWD")/data/rows"'
    assert project.attempt(0, script) == "rows"
    assert project.kept("trial-0/work") == {"_parent_/results/best": "1", "saves/last": "2"}
    assert (project.path / "../results/best").read_text() == (project.path / "saves/last").read_text() == "old"


def test_git_sees_a_clean_checkout_from_a_subfolder(project):
    project.write({"src/fit.py": "", ".github/ci": "", "tests/a.py": "", ".gitignore": "runs/"})
    commit = "git init -q; git add -A; git -c user.name=a -c user.email=a@example.org commit -qm a; git rev-parse HEAD"
    head = subprocess.check_output(["sh", "-ec", commit], cwd=project.path, text=True)
    assert project.attempt(0, "git status --porcelain; git rev-parse HEAD", within="src") == head


def test_a_folder_of_code_is_only_linked_unless_the_trial_mentions_it(project):
    project.write({"tests/unit/a.py": "", "models/net.py": "", "lightning_logs/version_0/hparams.yaml": ""})
    here = Path(project.open(0, "touch models/best.pt").path)
    assert sorted(path.name for path in here.iterdir() if path.is_symlink()) == ["tests"]


def test_a_write_in_a_folder_too_large_to_mirror_halts_unless_its_path_is_absolute(project):
    project.write({f"images/{number}.png": "" for number in range(20)})
    project.attempt(0, "touch images/features.npy")
    assert project.halt[0] == "SharedFile"
    assert project.halt[1].startswith("images/features.npy was") and "${outputDir}" in project.halt[1]
    project.attempt(1, f"touch {project.path}/images/index.npy")
    assert project.halt is None
    project.attempt(1, "mkdir images/run-20260131; touch images/run-20260131/features.npy")
    assert project.halt is None
    folder = project.open(2, "cat images/features.npy")
    project.write({"images/notes.txt": "The user's."})
    assert folder.close() is None


def test_a_write_to_a_large_file_that_cannot_be_leased_halts(project, monkeypatch):
    monkeypatch.setattr(leases, "_lease", lambda descriptor: False)
    project.write({"best.pt": LARGE})
    project.attempt(0, "printf new > best.pt")
    assert project.halt[1].startswith("best.pt was")


def test_attempts_that_share_a_pod_do_not_see_each_others_files(operator, workers):
    if workers.folder.stat().st_dev != os.stat("/").st_dev:
        pytest.skip("the temporary folder is mounted, so it would count as a volume")
    workers.script("open('best', 'x').close(); print('score=1')", HYPERSWEEP_SHARED_POD="1")
    for number in (1, 2):
        operator.assign(number)
        assert operator.ended(number)["cause"] == "completed", workers.console()
    assert not (workers.folder / "best").exists()
