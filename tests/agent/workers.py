"""Starts real agents, from the zip that pods get, on scripts that a test writes."""

import json
import os
import subprocess
import sys
import textwrap
import time
import zipfile
from pathlib import Path

import hypersweep
from tests.agent.fake_operator import PATIENCE

# For scripts: speaks the socket's protocol by hand, and lets a test hold a script at a gate.
TOOLS = """
import json, os, socket, time

def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.005)

def note(name, value):
    with open(name + ".draft", "w") as file:
        json.dump(value, file)
    os.rename(name + ".draft", name)

class Agent:
    def __init__(self):
        with open(os.environ["HYPERSWEEP_ATTEMPT"]) as file:
            self.description = json.load(file)
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(self.description["socket"])
        self.lines = self.socket.makefile()
        self.send("hello", rank=0)
        self.state = json.loads(self.lines.readline())

    def send(self, kind, **fields):
        self.socket.sendall(json.dumps({"kind": kind, **fields}).encode() + b"\\n")

    def report(self, step, score, **fields):
        self.send("report", step=step, metrics={"score": score}, seconds=1.0, **fields)

    def wait(self, **wanted):
        while any(self.state[name] != value for name, value in wanted.items()):
            self.state = json.loads(self.lines.readline())
"""


def build_zip(path):
    package = Path(hypersweep.__file__).parent
    with zipfile.PyZipFile(path, "w") as archive:
        archive.writepy(package)
        for file in package.rglob("*.py"):
            archive.write(file, file.relative_to(package.parent))
        archive.write(package / "_integrations/sitecustomize.py", "sitecustomize.py")
        archive.writestr("__main__.py", "from hypersweep.agent.main import main\nmain()\n")
    return path


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


class Workers:
    def __init__(self, operator, package_zip, folder):
        self.operator = operator
        self.zip = package_zip
        self.folder = folder
        self.storage = folder / "storage"
        self.processes = []
        (folder / "tools.py").write_text(TOOLS)
        (folder / "console").touch()

    def environment(self, **variables):
        threads = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
        own = {"HYPERSWEEP_URL": self.operator.url, "HYPERSWEEP_STORAGE": str(self.storage)}
        inherited = {name: value for name, value in os.environ.items() if name not in (*threads, "PYTHONUNBUFFERED")}
        return {**inherited, **own, "HYPERSWEEP_LIFELINE": "stdin", **variables}

    def spawn(self, arguments, stdout=None, **variables):
        with open(self.folder / "console", "ab") as console:
            process = subprocess.Popen(
                arguments,
                cwd=self.folder,
                env=self.environment(**variables),
                stdin=subprocess.PIPE,
                stdout=stdout or console,
                stderr=console,
            )
        self.processes.append(process)
        return process

    def start(self, command, python=sys.executable, **variables):
        return self.spawn([python, self.zip, "--", *command], **variables)

    def script(self, source, *arguments, python=sys.executable, **variables):
        (self.folder / "train.py").write_text("from tools import *\n" + textwrap.dedent(source))
        return self.start([python, "train.py", *arguments], python, **variables)

    def noted(self, name):
        eventually((self.folder / name).exists)
        return json.loads((self.folder / name).read_text())

    def open_gate(self, name):
        (self.folder / name).touch()

    def wait_for_log(self, attempt, text):
        """A log is written in the background, so it may lag behind the attempt's end."""
        log = self.storage / attempt / "output-0.log"
        eventually(lambda: log.exists() and log.read_text() == text)

    def console(self):
        return (self.folder / "console").read_text(errors="replace")

    def close(self):
        for process in self.processes:
            process.stdin.close()
        for process in self.processes:
            process.wait(PATIENCE)
        assert "hypersweep/agent/" not in self.console(), self.console()[-3000:]
