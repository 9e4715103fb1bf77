"""Logs, checkpoint clean-up and `read-storage`, in a folder and behind a URL."""

import base64
import hashlib
import io
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.agent.fake_operator import PATIENCE
from tests.agent.workers import eventually

LOG = "trial-1/attempt-1/output-0.log"
either_kind = pytest.mark.parametrize("scheme", ["", "local://"], ids=["folder", "url"])


def fill(storage, *names):
    for name in names:
        (storage / name).parent.mkdir(parents=True, exist_ok=True)
        (storage / name).write_text(name * 1000)


def listing(storage):
    return {str(file.relative_to(storage)) for file in storage.rglob("*") if file.is_file()}


def peak_mebibytes(process):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def test_a_flood_of_text_bytes_and_one_endless_line_is_bounded_in_memory_and_in_the_log(operator, workers):
    operator.assign()
    source = """
        import random, sys
        write = sys.stdout.buffer.write
        write(b"epoch 1 score=1\\n"); note("calm", 1); wait_for("go")
        for block in (b"request id=17 took=3ms status: 200 and so on\\n" * 23_000, b"score=" * 175_000):
            for _ in range(45):
                write(block)
        write(random.Random(0).randbytes(10**7))
        write(b"\\nepoch 2 score=2\\n")
    """
    agent = workers.script(source, stdout=subprocess.DEVNULL)
    workers.noted("calm")
    before = peak_mebibytes(agent)
    workers.open_gate("go")
    assert operator.ended()["cause"] == "completed" and operator.curve() == [(1, 1), (2, 2)]
    assert peak_mebibytes(agent) < before + 20
    log = (workers.storage / LOG).read_bytes()
    assert log.startswith(b"epoch 1") and log.endswith(b"epoch 2 score=2\n")
    assert len(log) < 10 * 2**20 and b" bytes left out]" in log


def test_output_that_nobody_reads_stalls_nothing(operator, workers):
    operator.assign()
    agent = workers.script("print('x' * 2**22); print('score=1')", stdout=subprocess.PIPE)
    assert operator.ended()["cause"] == "completed"
    agent.stdout.close()


def test_a_full_disk_costs_only_the_log(operator, workers):
    (workers.storage / LOG).parent.mkdir(parents=True)
    (workers.storage / LOG).symlink_to("/dev/full")
    operator.assign()
    workers.script("print('score=1')")
    assert operator.ended()["cause"] == "completed" and operator.curve() == [(1, 1)]


def test_a_log_in_a_folder_is_live(operator, workers):
    operator.assign()
    workers.script("print('loading'); wait_for('never')")
    eventually(lambda: LOG in listing(workers.storage) and (workers.storage / LOG).read_text() == "loading\n")


@either_kind
def test_the_log_is_stored_and_checkpoints_are_deleted_before_the_agent_exits(operator, workers, scheme):
    fill(workers.storage, "trial-0/attempt-0/step-1/model", "trial-0/attempt-0/step-10/model")
    operator.assign()
    operator.order(prune=["trial-0/attempt-0/step-1", "trial-0/attempt-0/step-5"], exit=True)
    assert workers.script("print('score=1')", HYPERSWEEP_STORAGE=f"{scheme}{workers.storage}").wait(PATIENCE) == 0
    assert listing(workers.storage) == {"trial-0/attempt-0/step-10/model", LOG}
    assert (workers.storage / LOG).read_text() == "score=1\n"


@either_kind
def test_the_final_clean_up_keeps_the_best_the_logs_and_the_scripts_own_files(operator, workers, scheme):
    kept = ["trial-1/attempt-1/step-2/model", LOG, "trial-1/output/step-1/model"]
    fill(workers.storage, *kept, "trial-1/attempt-1/step-1/model", "trial-2/attempt-2/step-3.unfinished/model")
    operator.order(keepOnly=["trial-1/attempt-1/step-2"])
    assert workers.start([], HYPERSWEEP_STORAGE=f"{scheme}{workers.storage}").wait(PATIENCE) == 0
    assert listing(workers.storage) == set(kept)


def read_storage(workers, scheme, *arguments):
    environment = workers.environment(HYPERSWEEP_STORAGE=f"{scheme}{workers.storage}")
    command = [sys.executable, workers.zip, "read-storage", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    return result.returncode, result.stdout.splitlines()


def unpack(lines):
    content = b"".join(map(base64.b64decode, lines[1:-1]))
    assert (lines[0], lines[-1]) == ("hypersweep-storage 1", f"end {hashlib.sha256(content).hexdigest()}")
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        return {member.name: archive.extractfile(member).read().decode() for member in archive}


@either_kind
def test_read_storage_gives_folders_files_or_logs(workers, scheme):
    model, other = "trial-1/attempt-1/step-2/deep/model", "trial-10/attempt-2/output-0.log"
    fill(workers.storage, model, LOG, other)
    for arguments, names in [(["trial-1/attempt-1/step-2/", other], [model, other]), (["--logs", "trial-1"], [LOG])]:
        code, lines = read_storage(workers, scheme, *arguments)
        assert code == 0 and unpack(lines) == {name: name * 1000 for name in names}


@pytest.mark.parametrize("name", ["trial-9", "../tools.py"])
def test_read_storage_names_what_it_cannot_give(workers, name):
    code, lines = read_storage(workers, "", name)
    assert code == 1 and lines[-1].startswith("error ") and name in lines[-1]
