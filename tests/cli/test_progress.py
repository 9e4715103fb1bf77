import io
import os
import pty
import subprocess

import pytest
from rich.console import Console

from hypersweep_operator.cli.progress import Display
from hypersweep_operator.cli.progress.events import EventFeed
from hypersweep_operator.cli.progress.frame import Frame
from hypersweep_operator.core.model.replay import apply, replay
from hypersweep_operator.local.folder import read_state
from tests.client import sweeps
from tests.local.runs import HYPERSWEEP, Project


def plain_lines(journal, capsys, *, now=None):
    state, display = replay(journal[:1]), Display()
    for record in journal[1:]:
        apply(state, record)
        display.update(state, [record])
        display.draw(state, now or record.at)
    return state, capsys.readouterr().out.splitlines()


def screen(state, height=24):
    console = Console(file=io.StringIO(), width=120, height=height)
    console.print(Frame(state, state.updated_at, EventFeed().update(state, [])))
    return console.file.getvalue()


def test_every_resize_is_told_with_both_sizes(journal, capsys):
    state, lines = plain_lines(journal, capsys)
    changes = [(a, b) for trial in state.trials for a, b in zip(trial.attempts, trial.attempts[1:], strict=False)]
    changes = [(a, b) for a, b in changes if a.size != b.size]
    assert changes
    for a, b in changes:
        described = f"Trial {a.trial} {'grows' if b.size > a.size else 'shrinks'} from {a.size:g} to {b.size:g} GPU"
        assert any(described in line for line in lines)


def test_a_burst_of_events_does_not_flood_the_log(capsys):
    journal = sweeps.simulated(crashing=True, budget={"trials": 200}, failures={"retries": 0, "maxTrials": 200})
    state, lines = plain_lines(journal, capsys, now=journal[0].at)
    assert state.outcomes["failed"] == 200 and len(lines) < 15


@pytest.mark.parametrize("height", [24, 50])
def test_screen_fits_the_terminal_however_many_trials_run(height):
    journal = sweeps.simulated(
        resources={"total": 100}, budget={"trials": 100}, scheduler={"algorithm": "none", "maxSteps": 3}
    )
    shown = screen(replay(journal[: len(journal) // 2]), height)
    assert len(shown.splitlines()) <= height and "100 of 100 GPUs" in shown and " more" in shown


def test_screen_keeps_users_text_as_text(real):
    shown = screen(read_state(real.folder))
    assert sweeps.MARKUP in shown and sweeps.METRIC in shown and shown.replace("\n", "").isprintable()


def test_watch_is_live_in_a_terminal_and_ends_with_the_sweep(tmp_path, journal):
    folder = sweeps.append(tmp_path / "run", journal[:200])
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal:
        with sweeps.running(folder):
            environment = os.environ | {"TERM": "xterm", "COLUMNS": "120", "LINES": "30"}
            process = subprocess.Popen([*HYPERSWEEP, "watch", folder], stdout=theirs, env=environment)
            os.close(theirs)
            seen = b""
            while b"RUNNING" not in seen:
                seen += terminal.read(65536)
            sweeps.append(folder, journal[200:])
        while b"Checkpoint:" not in seen:
            seen += terminal.read(65536)
        assert process.wait() == 0 and b"\x1b[2K" in seen and b"Succeeded." in seen


def test_run_goes_on_when_its_output_is_closed(tmp_path):
    project = Project(tmp_path)
    project.write(budget={"trials": 1})
    process = project.start()
    process.stdout.close()
    assert process.wait(300) == 0 and project.state().phase == "Succeeded"
