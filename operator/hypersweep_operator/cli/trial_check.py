"""One trial of a sweep, run by the local driver as any other is, and described as it goes."""

import asyncio
import dataclasses
import json
import math
import shlex
import signal
from collections.abc import Iterator
from pathlib import Path

from hypersweep._secrets import finding
from hypersweep._secrets.masking import Mask
from hypersweep_operator.api.spec import Budget, PerTrial, SweepSpec
from hypersweep_operator.client import phrases
from hypersweep_operator.client.explanation import reading
from hypersweep_operator.core.model import records
from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.local.container import local_container
from hypersweep_operator.local.machine import fit_pool
from hypersweep_operator.local.run import run_sweep
from hypersweep_operator.runtime.runner import Commit

_FEW_STEPS = 3
# A quick script is left to end, since a second run or a final evaluation shows only then.
_QUICK_SECONDS = 5.0
_QUICK_STEPS = 30


class TrialCheck:
    def __init__(self, spec: SweepSpec, folder: Path, steps: int | None, *, whole: bool) -> None:
        self._spec, self._folder = spec, folder
        self._pool = fit_pool(_one_trial(spec), None)
        self._container = local_container(spec)
        self._least = math.inf if whole else steps or _FEW_STEPS
        self._most = math.inf if whole else steps or _QUICK_STEPS
        self._values = 0
        self._is_slow = self._stopping = self._showed_command = False
        self._started: records.AttemptStarted | None = None
        self._ends: list[records.AttemptEnded] = []
        self._failed_save: records.SaveFailed | None = None

    async def run(self, name: str) -> bool:
        """Whether a sweep would work, as far as these steps show."""
        for notice in filter(None, (self._pool.notice, *self._container.notices)):
            _say("Note", notice)
        variables = self._container.environment | {"HYPERSWEEP_COMMAND_FILE": str(self._folder / "command.json")}
        container = dataclasses.replace(self._container, environment=variables)
        state = await run_sweep(name, self._pool, container, self._folder / "run", self._hear, print)
        self._show_command()
        if problem := self._problem(state):
            print("\nA sweep would go wrong.", *phrases.lines(problem), sep="\n")
            return False
        if not self._values:
            print("\nThe check was interrupted before any value was read.")
            return False
        for label, text in self._findings(state):
            _say(label, text)
        rest = "" if state.finished else " What the script does later was not checked: --all runs it to its end."
        print(f"\nNothing went wrong in {phrases.count(self._values, 'value')}.{rest}")
        return True

    def _hear(self, commit: Commit) -> None:
        state = commit.state
        for record in commit.records:
            match record:
                case records.ParamsChosen():
                    _say("Parameters", phrases.params(record.params))
                case records.AttemptStarted():
                    self._started = record
                case records.StepReported() if self._values < self._most:
                    self._show_command()
                    self._take_value(state, record)
                case records.SaveFailed():
                    self._failed_save = record
                case records.AttemptWarned():
                    self._show_command()
                    _say("Warning", record.why.detail)
                case records.AttemptEnded():
                    self._ends.append(record)
        if state.trials and state.trials[0].is_alive and not state.ending:
            self._stop_if_enough()

    def _take_value(self, state: SweepState, record: records.StepReported) -> None:
        self._values += 1
        if self._values == 1:
            asyncio.get_running_loop().call_later(_QUICK_SECONDS, self._on_slow, state)
        _say(f"Step {record.step}", reading(state, record), record.line or "")

    def _on_slow(self, state: SweepState) -> None:
        self._is_slow = True
        # A trial that is complete may still be evaluating or saving.
        if state.trials[0].is_alive and not state.ending:
            self._stop_if_enough()

    def _stop_if_enough(self) -> None:
        if not self._stopping and self._values >= (self._least if self._is_slow else self._most):
            self._stopping = True
            # As on Ctrl-C, the driver has the trial save and leave, which tries its save too.
            signal.raise_signal(signal.SIGTERM)

    def _show_command(self) -> None:
        if self._showed_command:
            return
        try:
            words: list[str] = json.loads((self._folder / "command.json").read_text())
        except (OSError, ValueError):
            return
        for variable in self._spec.container.get("env") or ():
            if "valueFrom" in variable and (secret := self._container.environment.get(variable["name"])):
                words = [word.replace(secret, f"$({variable['name']})") for word in words]
        self._showed_command = True
        mask = Mask(finding.of_process(self._container.environment, words))
        _say("Command", shlex.join(map(mask.whole, words)))

    def _problem(self, state: SweepState) -> str | None:
        if state.halt:
            return state.halt.why.detail
        if state.last_failure:
            return state.last_failure.detail
        if self._failed_save:
            return self._failed_save.why.detail
        return state.finished.why.detail if state.finished and state.finished.failed else None

    def _findings(self, state: SweepState) -> Iterator[tuple[str, str]]:
        trial, started = state.trials[0], self._started
        if state.finished:
            objective = state.spec.objective
            yield "Score", f"{state.show(trial.score)} at step {trial.score_step}, its {objective.scoring} value"
        if started and started.can_pause:
            yield "Pause", "yes" + (", and a save worked" if state.has_checkpoints else "")
        elif started:
            yield "Pause", "no: the script does not call checkpoint_with(), so a trial is stopped, never paused"
        else:
            yield "Pause", "no: the script only prints its metrics, so a trial is stopped, never paused"
        yield "Resize", "yes" if started and started.can_pause and started.can_resize else "no"
        if unread := sorted({name for end in self._ends for name in end.unread or ()}):
            yield "Not read", f"{', '.join(unread)}. A sweep halts if no trial reads a parameter."


def _one_trial(spec: SweepSpec) -> SweepSpec:
    """The sweep's first trial at its smallest size, with nothing to stop it early and nothing stored elsewhere."""
    least = spec.resources.per_trial.min
    sampler = "grid" if spec.search.algorithm == "grid" else "random"
    parts = {
        "objective": {"target": None},
        "search": {"algorithm": sampler, "warm_start": [], "start_from": spec.search.start_from[:1]},
        "scheduler": {"algorithm": "none"},
        "resources": {"total": math.ceil(least), "per_trial": PerTrial(min=least), "policy": "auto"},
        "failures": {"retries": 0, "max_trials": None},
        "storage": {"url": None, "claim_name": None},
    }
    changed = {name: getattr(spec, name).model_copy(update=update) for name, update in parts.items()}
    return spec.model_copy(update={**changed, "budget": Budget(trials=1), "suspend": False})


def _say(label: str, text: str, source: str = "") -> None:
    for line in phrases.lines(f"{text}\n  from: {source}" if source else text):
        print(f"{label:<11} {line}", flush=True)
        label = ""
