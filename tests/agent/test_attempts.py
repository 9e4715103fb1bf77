"""What a script is given, and what its end is called."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from hypersweep.agent.failures import explain
from tests.agent.fake_operator import FakeOperator
from tests.agent.workers import eventually, is_gone

SHOW = 'import sys; note(f"shown-{os.environ.get(\'RANK\')}", [sys.argv[1:], dict(os.environ)]); print("score=1")'


def test_a_script_gets_its_parameters_and_none_of_the_agents_secrets(operator, workers):
    (workers.folder / "token").write_text("secret")
    operator.assign(params={"model.depth": 32, "lr": 1.0}, size=0.5, fold=1, folds=3, trial=4)
    source = SHOW + "; note('file', json.load(open(sys.argv[2])))"
    variables = {"RUN": "${trial}-${params.lr}", "UNUSED": "${params.momentum}", "PYTHONPATH": "/theirs"}
    workers.script(
        source, "${args_json}", "${args_json_file}", "${outputDir}", HYPERSWEEP_TOKEN_FILE="token", **variables
    )
    assert operator.ended()["cause"] == "completed"
    arguments, environment = workers.noted("shown-None")
    assert arguments[0] == environment["HYPERSWEEP_PARAMS"] == '{"lr": 1.0, "model": {"depth": 32}}'
    assert workers.noted("file") == json.loads(arguments[0])
    assert arguments[2] == str(workers.storage / "trial-4/output-fold-1") and os.path.isdir(arguments[2])
    names = ("PARAM_MODEL_DEPTH", "PARAM_LR", "TRIAL", "FOLD", "FOLDS", "SIZE", "SEED")
    assert [environment[f"HYPERSWEEP_{name}"] for name in names] == ["32", "1.0", "4", "1", "3", "0.5", "7"]
    assert environment["RUN"] == "4-1.0"
    assert environment["PYTHONPATH"] == f"{workers.zip}:/theirs"
    assert not {"HYPERSWEEP_TOKEN_FILE", "HYPERSWEEP_URL", "UNUSED"} & set(environment)
    workers.wait_for_log("trial-1/attempt-1", "score=1\n")
    eventually(lambda: workers.console() == "score=1\n")


def test_an_installed_package_lends_the_script_none_of_its_neighbours(operator, workers):
    operator.assign()
    code = "import os; print('score=1', *os.listdir(os.environ['PYTHONPATH'].split(':')[0]))"
    workers.spawn([sys.executable, "-m", "hypersweep.agent", "--", sys.executable, "-c", code])
    eventually(lambda: workers.console().endswith("\n"))
    assert set(workers.console().split()) - {"__pycache__"} == {"score=1", "hypersweep", "sitecustomize.py"}


def test_each_rank_of_a_member_gets_torchruns_variables(operator, workers):
    operator.configure(launch="perRank")
    operator.assign(size=4, ranks=2, member=1, members=2)
    workers.script(SHOW)
    operator.wait(lambda: operator.bodies)
    operator.assign(leader="127.0.0.1:1234")
    assert operator.ended()["cause"] == "completed"
    names = ("LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "GROUP_RANK", "MASTER_ADDR", "MASTER_PORT")
    for rank in (2, 3):
        environment = workers.noted(f"shown-{rank}")[1]
        assert [environment[name] for name in names] == [str(rank - 2), "4", "2", "1", "127.0.0.1", "1234"]
    assert operator.curve() == []


def test_a_launcher_is_told_of_the_other_members(operator, workers):
    operator.assign(size=4, ranks=2, member=1, members=2, leader="[::1]:1234")
    workers.script(SHOW, "${ranks}/${size}", "${member}/${members}", OMP_NUM_THREADS="5")
    arguments, environment = workers.noted("shown-None")
    names = ("PET_NNODES", "PET_NODE_RANK", "PET_NPROC_PER_NODE", "PET_MASTER_ADDR", "PET_MASTER_PORT")
    assert [environment[name] for name in names] == ["2", "1", "2", "::1", "1234"]
    assert (arguments, environment["OMP_NUM_THREADS"]) == (["2/4", "1/2"], "5")


def test_a_cpu_trial_is_one_process_with_threads(operator, workers):
    operator.configure(launch="perRank", resource="cpu")
    operator.assign(size=3, ranks=3, threads=3)
    workers.script(SHOW)
    assert workers.noted("shown-None")[1]["OMP_NUM_THREADS"] == "3"
    operator.ended()
    workers.wait_for_log("trial-1/attempt-1", "score=1\n")


def test_one_ranks_crash_ends_the_rest_and_shows_its_own_lines(operator, workers):
    operator.configure(launch="perRank")
    operator.assign(size=2, ranks=2)
    workers.script("""
        if os.environ["RANK"] == "0":
            print("all is well"); note("pid", os.getpid()); wait_for("never")
        wait_for("pid")
        raise ValueError("bad shard")
    """)
    ended = operator.ended()
    assert (ended["cause"], ended["exitCode"]) == ("crashed", 1)
    assert ended["message"].startswith("Rank 1 failed.") and ended["message"].endswith("ValueError: bad shard")
    assert "all is well" not in ended["message"] and is_gone(workers.noted("pid"))


def test_each_way_to_fail_has_its_own_cause(operator, workers):
    cases = [
        ("raise RuntimeError('CUDA out of memory. Tried to allocate 2.00 GiB')", "outOfMemory", 1, "2.00 GiB"),
        ("bytearray(2**60)", "outOfMemory", 1, "MemoryError"),
        ("print('CUDA out of memory, halving the batch'); {}['key']", "crashed", 1, "KeyError: 'key'"),
        ("print('x' * 10**5); raise SystemExit(3)", "crashed", 3, "xxx"),
        ("import os; os.kill(os.getpid(), 9)", "crashed", 137, "signal 9"),
        ("print('acc=0.5 loss: 2')", "noMetric", 0, "no value of 'score'. It gave: acc, loss."),
        ("import tools; tools.Agent(); print('score=1')", "noMetric", 0, "call trial.report({'score': value})"),
    ]
    workers.start([sys.executable, "-c", "${params.code}"])
    for number, (code, cause, exit_code, words) in enumerate(cases, 1):
        operator.assign(number, params={"code": code})
        ended = operator.ended(number)
        assert (ended["cause"], ended["exitCode"]) == (cause, exit_code)
        assert words in ended["message"] and len(ended["message"]) <= 2000


@pytest.mark.parametrize(
    ("exit_code", "output", "cause"),
    [
        (-9, b"", "outOfMemory"),
        (1, b"RuntimeError: DataLoader worker (pid 7) is killed by signal: Killed.", "outOfMemory"),
        (1, b"KeyError: 'a neighbour was the one to run out'", "crashed"),
    ],
)
def test_a_kill_for_memory_is_blamed_only_on_an_attempt_that_lost_a_process(exit_code, output, cause):
    assert explain(exit_code, output, "", memory_was_short=True)[0] == cause


@pytest.mark.parametrize(
    ("command", "settings", "words"),
    [
        (["python train.py"], {}, "cannot start 'python train.py': it is neither a file nor on the PATH"),
        (["./tools.py"], {"reuse": True}, "cannot start './tools.py': Permission denied"),
        (["true"], {"pattern": "score"}, "spec.metrics.pattern is 'score', which has no group"),
    ],
)
def test_an_attempt_that_cannot_start_says_why(operator, workers, command, settings, words):
    operator.configure(**settings)
    operator.assign()
    workers.start(command)
    assert operator.ended()["cause"] == "crashed" and words in operator.ended()["message"]


def test_a_misspelt_objective_ends_a_script_that_would_run_for_ever(operator, workers):
    operator.configure(metric="accuracy")
    operator.assign()
    workers.script("for epoch in range(5): print(f'epoch {epoch} acc=0.5')\nwait_for('never')")
    assert operator.ended()["cause"] == "noMetric" and "It gave: acc." in operator.ended()["message"]


@pytest.mark.parametrize("reuse", [False, True])
def test_an_attempt_takes_its_whole_tree_along_and_leaves_its_neighbour(operator, workers, reuse):
    operator.configure(reuse=reuse)
    operator.assign(1, size=0.5)
    operator.assign(2, size=0.5)
    workers.script("""
        import subprocess
        apart = subprocess.Popen(["sleep", "1000"], start_new_session=True, env={})
        orphan = subprocess.check_output("sleep 1000 >/dev/null 2>&1 & echo $!", shell=True, start_new_session=True)
        note("pids-" + os.environ["HYPERSWEEP_TRIAL"], [os.getpid(), apart.pid, int(orphan)])
        wait_for("never")
    """)
    first, second = workers.noted("pids-1"), workers.noted("pids-2")
    operator.order(attempts=operator.orders["attempts"][1:])
    eventually(lambda: all(map(is_gone, first)))
    assert not any(map(is_gone, second))
    workers.processes[0].stdin.close()
    eventually(lambda: all(map(is_gone, second)))


def test_a_child_that_holds_the_output_open_does_not_hold_the_attempt(operator, workers):
    operator.assign()
    workers.start(["sh", "-c", "setsid sleep 1000 & echo $! > pid; echo score=1"])
    assert operator.ended()["cause"] == "completed"
    eventually(lambda: is_gone(workers.noted("pid")))


def test_metrics_come_from_a_file_without_an_earlier_trials_lines(operator, workers):
    (workers.folder / "metrics.log").write_text("epoch 1 score=9\n")
    operator.configure(file="metrics.log")
    workers.script(
        """
        import sys
        print("score=5")
        with open("metrics.log", sys.argv[1]) as file:
            file.write(f"epoch 1 score={sys.argv[2]}\\nepoch 2 score=0\\n"); file.flush()
            wait_for("seen")
            file.write("epoch 3 score=0")
    """,
        "${params.mode}",
        "${trial}",
    )
    operator.assign(1, params={"mode": "a"})
    operator.wait(lambda: len(operator.curve()) == 2)
    workers.open_gate("seen")
    operator.ended(1)
    operator.assign(2, params={"mode": "w"})
    operator.ended(2)
    assert [operator.curve(number) for number in (1, 2)] == [[(1, number), (2, 0), (3, 0)] for number in (1, 2)]


@pytest.mark.slow
def test_torchrun_needs_no_flag_to_span_two_workers(operator, workers):
    operator.assign(size=2, members=2)
    other = FakeOperator()
    (workers.folder / "train.py").write_text(
        "import torch; torch.distributed.init_process_group('gloo'); total = torch.ones(1)\n"
        "torch.distributed.all_reduce(total); print('score:', total); torch.distributed.destroy_process_group()"
    )
    command = [sys.executable, "-m", "torch.distributed.run", "train.py"]
    try:
        workers.start(command)
        workers.start(command, HYPERSWEEP_URL=other.url)
        leader = operator.wait(lambda: operator.bodies)[0]["address"]
        operator.assign(leader=leader)
        other.assign(size=2, members=2, member=1, leader=leader)
        assert operator.ended()["cause"] == other.ended()["cause"] == "completed"
        assert (operator.curve(), other.curve()) == ([(1, 2)], [])
    finally:
        other.close()


@pytest.mark.slow
def test_a_ranks_own_error_shows_through_torchruns(operator, workers):
    operator.assign(size=2, ranks=2)
    (workers.folder / "train.py").write_text(
        "from tools import *; import torch\n"
        "if os.environ['RANK'] == '0': wait_for('never')\n"
        "raise torch.OutOfMemoryError('CUDA out of memory.')"
    )
    workers.start([sys.executable, "-m", "torch.distributed.run", "train.py"])
    assert operator.ended()["cause"] == "outOfMemory"
    assert operator.ended()["message"].endswith("OutOfMemoryError: CUDA out of memory.")


def test_as_a_containers_first_process_the_agent_reaps_orphans(operator, workers):
    container = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if not shutil.which("unshare") or subprocess.run([*container, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no process namespace")
    operator.assign()
    script = "orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!'); while [ -e /proc/$orphan ]; do sleep 0.01; done"
    workers.spawn([*container, sys.executable, workers.zip, "--", "sh", "-c", script + "; echo score=$PPID"])
    assert operator.ended()["cause"] == "completed" and operator.curve() == [(1, 1)]
