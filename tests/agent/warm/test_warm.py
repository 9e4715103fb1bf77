"""A fork of a warm parent, held against a new interpreter."""

import gzip
import math
import os
import signal
import sys

import pytest

from tests.agent.fake_operator import PATIENCE
from tests.agent.workers import TOOLS, eventually, is_gone

PORTRAIT = """
import atexit, gzip, multiprocessing, random, signal, sys, tempfile, threading
warm = "colorsys" in sys.modules
import colorsys
from tools import *

def square(number):
    return number * number

if __name__ == "__main__":
    name = os.environ["HYPERSWEEP_TRIAL"]
    portrait = {
        "argv": sys.argv, "path": sys.path, "folder": os.getcwd(), "python": sys.executable, "stdin": sys.stdin.read(),
        "main": sorted(vars(sys.modules["__main__"])), "file": globals().get("__file__"), "package": __package__,
        "signals": [str(signal.getsignal(number)) for number in range(1, 32)], "wakeup": signal.set_wakeup_fd(-1),
        "descriptors": len(os.listdir("/proc/self/fd")), "leader": os.getsid(0) == os.getpid(),
        "variables": sorted(os.environ), "threads": os.environ["OMP_NUM_THREADS"], "buffer": sys.stdout.write_through,
    }
    with multiprocessing.get_context("spawn" if "__file__" in globals() else "fork").Pool(1) as pool:
        portrait["squares"] = pool.map(square, [2, 3])
    note("portrait-" + name, portrait)
    note("own-" + name, [warm, random.random()])
    unclosed = open("unclosed-" + name, "w"); unclosed.write("text")
    sys.kept = gzip.open("zipped-" + name, "wt"); sys.kept.write("text")
    temporary = tempfile.NamedTemporaryFile(dir=".", prefix="temporary")
    atexit.register(print, "at exit")
    threading.Timer(0.01, print, ["score=1"]).start()
"""
WARMTH = "import sys; note('own-' + os.environ['HYPERSWEEP_TRIAL'], ['colorsys' in sys.modules, os.getppid()])\n"


def install(workers, name, text):
    """Adds a library, and returns the PYTHONPATH that finds it."""
    site = workers.folder / "site-packages"
    site.mkdir(exist_ok=True)
    (site / f"{name}.py").write_text(text)
    return str(site)


def run(operator, number, **fields):
    operator.assign(number, **fields)
    return operator.ended(number)


@pytest.mark.parametrize("words", [["-u", "code/train.py"], ["-m", "code.train"], ["-c", PORTRAIT]], ids=lambda w: w[0])
def test_a_fork_looks_like_a_new_interpreter(operator, workers, words):
    (workers.folder / "code").mkdir()
    for name, text in [("__init__", ""), ("train", PORTRAIT), ("tools", (workers.folder / "tools.py").read_text())]:
        (workers.folder / f"code/{name}.py").write_text(text)
    workers.start([sys.executable, *words, "--flag", "two words"], OMP_NUM_THREADS="3")
    for number, reuse in [(1, False), (2, True), (3, True)]:
        operator.configure(reuse=reuse, preload=["colorsys", "multiprocessing.pool"])
        assert run(operator, number)["cause"] == "completed", workers.console()
    assert workers.noted("portrait-1") == workers.noted("portrait-2") == workers.noted("portrait-3")
    warm, draws = zip(*(workers.noted(f"own-{number}") for number in (1, 2, 3)), strict=True)
    assert warm == (False, True, True) and len(set(draws)) == 3
    workers.wait_for_log("trial-2/attempt-2", "score=1\nat exit\n")
    assert (workers.folder / "unclosed-2").read_text() == "text"
    assert gzip.decompress((workers.folder / "zipped-2").read_bytes()) == b"text"
    assert not list(workers.folder.glob("temporary*"))


def test_a_fork_of_a_background_job_ignores_ctrl_c_like_a_new_interpreter(operator, workers):
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        workers.script("import signal; note(os.environ['HYPERSWEEP_TRIAL'], str(signal.getsignal(signal.SIGINT)))")
    finally:
        signal.signal(signal.SIGINT, before)
    for number, reuse in [(1, False), (2, True)]:
        operator.configure(reuse=reuse)
        run(operator, number)
    assert workers.noted("1") == workers.noted("2") == str(signal.SIG_IGN)


def test_a_fork_ends_like_a_new_interpreter(operator, workers):
    endings = ["sys.exit(3)", "sys.exit('no data')", "1 / 0", "os.kill(os.getpid(), 15)", "raise KeyboardInterrupt"]
    workers.script("import sys\nexec(sys.argv[1])", "${params.code}")
    outcomes = {False: [], True: []}
    for number, (reuse, code) in enumerate(((reuse, code) for reuse in outcomes for code in endings), 1):
        operator.configure(reuse=reuse)
        ended = run(operator, number, params={"code": code})
        outcomes[reuse].append((ended["cause"], ended["exitCode"], ended["message"]))
    assert outcomes[True] == outcomes[False]
    assert [code for _, code, _ in outcomes[True]] == [3, 1, 1, 143, 130]


@pytest.mark.parametrize(
    ("command", "variables", "preload"),
    [
        (["sh", "-c", f"{sys.executable} train.py"], {}, []),
        ([sys.executable, "-O", "train.py"], {}, []),
        ([sys.executable, "train.py"], {"TORCH_HOME": "cache-${trial}"}, []),
        ([sys.executable, "train.py"], {}, ["threaded"]),
        ([sys.executable, "train.py"], {}, ["seeded"]),
    ],
    ids=["shell", "option", "variable", "thread", "seed"],
)
def test_what_cannot_be_forked_starts_normally(operator, workers, command, variables, preload):
    (workers.folder / "train.py").write_text(f"from tools import *\n{WARMTH}print('score=1')")
    install(workers, "threaded", "import threading; threading.Timer(1000, print).start()")
    site = install(workers, "seeded", "import random; random.seed(1)")
    operator.configure(reuse=True, preload=["colorsys", *preload])
    workers.start(command, PYTHONPATH=site, **variables)
    assert run(operator, 1)["cause"] == "completed" and not workers.noted("own-1")[0]


LIBRARY = """
import math, os
MODE, UNIT = os.environ.get("FLAVOUR", "plain"), math.e
os.environ["SET_BY_LIBRARY"] = "yes"
"""
USES_LIBRARY = """
from tools import *
import sys
warm = "library" in sys.modules
{before}
import library
{after}
note(os.environ["HYPERSWEEP_TRIAL"], [warm, library.MODE, library.UNIT, os.environ.get("SET_BY_LIBRARY")])
print("score=1")
"""
COUNTED = "open('starts', 'a').write('x')\n"


@pytest.mark.parametrize(
    ("before", "files", "variables", "seen"),
    [
        (COUNTED + "os.environ['FLAVOUR'] = 'mint'", {}, {}, ["mint", math.e, "yes"]),
        (COUNTED + "import setup", {"setup.py": "from os import environ as e; e.update(FLAVOUR='mint')"}, {}, None),
        (COUNTED + "import math; math.e = 3", {}, {}, ["plain", 3, "yes"]),
        (COUNTED + "sys.path.insert(0, 'new'[::-1])", {"wen/library.py": "MODE = UNIT = 0"}, {}, [0, 0, None]),
        (COUNTED, {"library.py": "MODE = UNIT = 0"}, {}, [0, 0, None]),
        (COUNTED, {}, {"FLAVOUR": "${params.flavour}"}, None),
        ("import plugin", {"site-packages/plugin.py": "import os; os.environ['FLAVOUR'] = 'mint'"}, {}, None),
    ],
    ids=["variable", "own module", "patch", "path", "shadow", "macro", "installed module"],
)
def test_what_comes_before_an_import_takes_effect_and_happens_once(operator, workers, before, files, variables, seen):
    site = install(workers, "library", LIBRARY)
    for name, text in {**files, "train.py": USES_LIBRARY.format(before=before, after="")}.items():
        (workers.folder / name).parent.mkdir(exist_ok=True)
        (workers.folder / name).write_text(text)
    (workers.folder / "starts").touch()
    operator.configure(reuse=True, preload=["library"])
    workers.start([sys.executable, "train.py"], PYTHONPATH=site, **variables)
    assert run(operator, 1, params={"flavour": "mint"})["cause"] == "completed", workers.console()
    assert workers.noted("1") == [False, *(seen or ["mint", math.e, "yes"])]
    assert (workers.folder / "starts").read_text() == "x" * before.count(COUNTED)


def test_an_ordinary_script_stays_warm_until_it_is_edited_to_need_a_real_import(operator, workers):
    before = "import argparse; argparse.ArgumentParser().parse_args(); sys.path.append('..'); os.environ.get('RUN')"
    before += "; sys.modules['sys']"
    after = "import random; random.seed(1); os.environ['PYTHONHASHSEED'] = '1'"
    operator.configure(reuse=True, preload=["library"])
    (workers.folder / "train.py").write_text(USES_LIBRARY.format(before=before, after=after))
    workers.start([sys.executable, "train.py"], PYTHONPATH=install(workers, "library", LIBRARY), RUN="${trial}")
    run(operator, 1)
    assert workers.noted("1") == [True, "plain", math.e, "yes"]
    (workers.folder / "train.py").write_text(USES_LIBRARY.format(before="os.environ['FLAVOUR'] = 'mint'", after=""))
    run(operator, 2)
    assert workers.noted("2") == [False, "mint", math.e, "yes"]


def test_the_users_own_module_is_imported_anew_by_each_trial_even_if_it_is_a_preload(operator, workers):
    (workers.folder / "options.py").write_text("import sys; RATE = sys.argv[1]")
    operator.configure(reuse=True, preload=["options", "colorsys"])
    workers.script(WARMTH + "import options; print(f'score={options.RATE}')", "${params.rate}")
    run(operator, 1, params={"rate": 2})
    (workers.folder / "options.py").write_text("RATE = 5")
    run(operator, 2, params={"rate": 2})
    assert (operator.curve(1), operator.curve(2)) == ([(1, 2)], [(1, 5)]) and workers.noted("own-2")[0]


def test_a_script_that_hashes_text_gets_a_new_hash_seed_in_each_trial(operator, workers):
    operator.configure(reuse=True)
    workers.script("note(os.environ['HYPERSWEEP_TRIAL'], hash('text'))", PYTHONHASHSEED="random")
    run(operator, 1)
    run(operator, 2)
    assert workers.noted("1") != workers.noted("2")


def test_a_preload_that_is_missing_is_named_and_the_rest_are_loaded(operator, workers):
    operator.configure(reuse=True, preload=["tourch", "colorsys"])
    workers.script(WARMTH)
    run(operator, 1)
    assert workers.noted("own-1")[0]
    eventually(lambda: "cannot preload tourch of spec.workers.preload" in workers.console())


def test_the_death_of_the_parent_costs_no_retry_and_later_attempts_start_normally(operator, workers):
    operator.configure(reuse=True, preload=["colorsys"])
    operator.assign(1)
    workers.script(WARMTH + "wait_for('go'); print('score=1')")
    os.kill(workers.noted("own-1")[1], signal.SIGKILL)
    assert operator.ended(1)["cause"] == "interrupted"
    workers.open_gate("go")
    assert run(operator, 2)["cause"] == "completed" and not workers.noted("own-2")[0]


def test_a_stop_does_not_wait_for_the_parents_imports(operator, workers):
    site = install(workers, "slow", TOOLS + "note('importing', os.getpid()); wait_for('never')")
    operator.configure(reuse=True, preload=["slow"])
    operator.assign(1)
    agent = workers.script("", PYTHONPATH=site)
    parent = workers.noted("importing")
    assert run(operator, 1, order="stop")["cause"] == "left"
    operator.order(exit=True)
    assert agent.wait(PATIENCE) == 0
    eventually(lambda: is_gone(parent))


def test_workers_share_a_parent_that_starts_after_them(operator, workers):
    operator.configure(reuse=True)
    operator.assign(1)
    source = WARMTH + "note('pid-' + os.environ['HYPERSWEEP_TRIAL'], os.getpid()); wait_for('never')"
    agent = workers.script(source, HYPERSWEEP_WARM_SOCKET="warm.socket")
    operator.wait(lambda: operator.bodies)
    arguments = [
        "-m",
        "hypersweep.agent.warm",
        "warm.socket",
        "--preload",
        "colorsys",
        "--",
        sys.executable,
        "train.py",
    ]
    parent = workers.spawn([sys.executable, *arguments])
    assert workers.noted("own-1") == [True, parent.pid]
    pid = workers.noted("pid-1")
    agent.kill()
    eventually(lambda: is_gone(pid))
    operator.order(attempts=[])
    operator.assign(2)
    workers.script(source, HYPERSWEEP_WARM_SOCKET="warm.socket")
    assert workers.noted("own-2") == [True, parent.pid]
    parent.stdin.close()
    assert parent.wait(PATIENCE) == 0


def test_torch_is_preloaded_and_each_fork_has_its_own_seeds_threads_and_process_group(operator, workers):
    operator.configure(reuse=True, launch="perRank")
    source = """
        import sys
        warm = "torch._dynamo" in sys.modules
        import numpy, threadpoolctl, torch
        torch.distributed.init_process_group("gloo")
        total = sum(torch.utils.data.DataLoader(range(4), batch_size=2, num_workers=1)).sum()
        torch.distributed.all_reduce(total)
        threads = {torch.get_num_threads(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())}
        name = os.environ["HYPERSWEEP_TRIAL"] + os.environ["RANK"]
        note(name, [warm, list(threads), torch.rand(1).item(), numpy.random.rand()])
        print(f"score={total}")
    """
    workers.script(source, OMP_NUM_THREADS="${params.threads}")
    assert run(operator, 1, size=2, ranks=2, params={"threads": 1})["cause"] == "completed", workers.console()
    assert run(operator, 2, params={"threads": 2})["cause"] == "completed"
    assert (operator.curve(1), operator.curve(2)) == ([(1, 12)], [(1, 6)])
    warm, threads, torch_draws, numpy_draws = zip(*map(workers.noted, ("10", "11", "20")), strict=True)
    assert all(warm) and threads == ([1], [1], [2])
    assert len(set(torch_draws)) == len(set(numpy_draws)) == 3
