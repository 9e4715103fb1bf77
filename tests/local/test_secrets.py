"""A made-up secret, quoted by a failing script, is in nothing that a local run stores or shows."""

import base64
import sys

from hypersweep_operator import client
from tests.client.sweeps import cli
from tests.released.samples import files

QUOTES_ITS_SECRETS = """
import base64, os, subprocess, sys, time
import hypersweep

assert not [name for name in os.environ if name.startswith("HYPERSWEEP_SECRET_")]
secrets = [os.environ["DATA_ACCESS"], os.environ["TRACKER_API_KEY"], sys.argv[2]]
with open(os.path.join(os.environ["PROJECT"], "given"), "a") as given:
    print(*secrets, file=given)
x = int(os.environ["HYPERSWEEP_PARAM_X"])
for secret in secrets:
    print(secret[:9], end="", flush=True)
    time.sleep(0.02)
    print(secret[9:], base64.b64encode(secret.encode()), file=sys.stderr)
if x == 1:
    print(f"epoch 1 score=0.5 {secrets[0]}=1 from {secrets[1]}")
elif x == 2:
    subprocess.run(["false", *secrets], check=True)
else:
    hypersweep.trial().report({"score": 0.25, secrets[1]: 1})
"""


def write(project, key, trials):
    variables = [{"name": "DATA_ACCESS", "valueFrom": {"secretKeyRef": {"name": "data", "key": "access"}}}]
    variables.append({"name": "TRACKER_API_KEY", "value": key})
    command = [sys.executable, "train.py", "--password", "made_up_flag"]
    template = {"spec": {"containers": [{"name": "trainer", "image": "unused", "command": command, "env": variables}]}}
    limits = {"scheduler": {"algorithm": "none"}, "budget": {"trials": trials}, "failures": {"retries": 0}}
    project.write(QUOTES_ITS_SECRETS, template=template, **limits)


def test_secrets_reach_the_script_and_nothing_else_and_a_new_key_is_the_same_experiment(project, monkeypatch):
    monkeypatch.setenv("DATA_ACCESS", "made_up_shell")
    write(project, "made_up_1_inline", trials=2)
    shown = [project.run()]
    write(project, "made_up_2_inline", trials=3)
    shown.append(project.run())
    keys = [line.split() for line in (project.path / "given").read_text().splitlines()]
    assert keys == [["made_up_shell", f"made_up_{n}_inline", "made_up_flag"] for n in (1, 1, 2)]

    sweep = client.open_sweep(project.folder)
    assert (sweep.best().trial, sweep.best().score) == (0, 0.5)
    assert "['false', '***', '***', '***']" in sweep.trials()[1].attempts[0].message
    assert "*** b'***" in cli("logs", project.folder, 0)
    sweep.export(project.path / "out")
    shown += [str(sweep.status()), cli("trials", project.folder), cli("report", project.folder, "--out", "-")]
    shown += [cli(command, project.folder, trial) for command in ("explain", "logs") for trial in range(3)]
    for folder in (project.folder, project.path / "out"):
        shown += [text.decode(errors="replace") for text in files(folder).values()]
    assert [text for text in shown if "made_up" in text or base64.b64encode(b"made_u").decode() in text] == []
