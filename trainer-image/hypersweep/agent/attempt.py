"""One attempt, from its start to its `ended` event."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections import defaultdict
from typing import Any, Callable, NamedTuple

from hypersweep._secrets.masking import MaskedStream
from hypersweep.agent import failures
from hypersweep.agent.arguments.misread import misread_value
from hypersweep.agent.arguments.parameters_read import ParametersRead
from hypersweep.agent.arguments.rejected import rejected_value
from hypersweep.agent.config import Config
from hypersweep.agent.console import Console
from hypersweep.agent.launch.command import Launch, Workspace, prepare
from hypersweep.agent.launch.processes import Request
from hypersweep.agent.launch.ranks import Rank, Ranks
from hypersweep.agent.launch.tree import Usage
from hypersweep.agent.launch.watchdog import Watchdog
from hypersweep.agent.loop import Loop
from hypersweep.agent.output.missing import MissingObjective
from hypersweep.agent.output.reader import Reader
from hypersweep.agent.protocol.orders import Assignment, Settings
from hypersweep.agent.protocol.outbox import Outbox
from hypersweep.agent.protocol.reports import Reports
from hypersweep.agent.protocol.script import ScriptSocket
from hypersweep.agent.secrets import Secrets
from hypersweep.agent.storage.files import Files, Log
from hypersweep.agent.storage.output_folder import OutputFolder

_LINGER_SECONDS = 5.0


class Host(NamedTuple):
    """What a worker lends to each of its attempts."""

    config: Config
    loop: Loop
    outbox: Outbox
    console: Console
    files: Files
    scratch: str
    environment: dict[str, str]
    secrets: Secrets


class Attempt:
    """Starts the user's command, relays between it and the operator, and works out why it ended."""

    def __init__(self, host: Host, settings: Settings, assignment: Assignment) -> None:
        self.ended = False
        self._host = host
        self._settings = settings
        self._assignment = assignment
        self._linger = min(_LINGER_SECONDS, host.config.grace)
        scratch = os.path.join(host.scratch, str(assignment.id))
        output = f"trial-{assignment.trial}/output" + (f"-fold-{assignment.fold}" if assignment.folds > 1 else "")
        self._texts = texts = (*host.config.command, *host.environment.values())
        self._output = OutputFolder(host.files, output, scratch, is_used=any("${outputDir}" in text for text in texts))
        self._workspace = Workspace(scratch, self._output.path)
        log = f"{assignment.folder}/output-{assignment.member}.log"
        self._log = Log(host.loop, host.files, log, f"{scratch}.log")
        self._streams: defaultdict[int, MaskedStream] = defaultdict(MaskedStream)
        self._reports = Reports(assignment.id, settings, host.outbox)
        self._missing = MissingObjective(
            settings.metric, settings.max_steps, host.config.command, self._warn, self._on_no_metric
        )
        self._ranks = Ranks(host.loop, self._workspace.attempt_file, self._on_output, self._on_exit)
        self._silence = Watchdog(host.loop, self._usage, self._on_silence, counts_writes=False)
        self._overstay = Watchdog(host.loop, self._usage_after_saving, self._on_overstay, counts_writes=True)
        self._launch: Launch | None = None
        self._parameters: ParametersRead | None = None
        self._script: ScriptSocket | None = None
        self._reader: Reader | None = None
        self._memory_kills = failures.memory_kills()
        self._answered = 0
        self._reported_at = 0.0
        self._fetching = self._ending = self._abandoned = self._cut_short = self._halted = False
        self._connected = False
        self._can_pause = False
        self._resumed = False
        self._leaving = False
        self._interrupted = False
        self._failed: Rank | None = None
        self._verdict: tuple[str, str] | None = None

    def start(self, start: Callable[[Request], None]) -> None:
        """Starts the processes, unless the attempt is no longer wanted."""
        self._fetching = True
        self._output.fetch(lambda trouble: self._begin(start, trouble))

    def _begin(self, start: Callable[[Request], None], trouble: str | None) -> None:
        self._fetching = False
        if self._assignment.order != "run" or self._abandoned or self._interrupted:
            self._end("interrupted" if self._interrupted else "left", 0, "")
            return
        host = self._host
        try:
            if trouble:
                raise OSError(trouble)
            os.makedirs(self._workspace.scratch, exist_ok=True)
            launch = prepare(host.config, self._settings, self._assignment, self._workspace, host.environment)
            self._launch = launch
            if not launch.command:
                raise ValueError("the command is empty. Set the container's command.")
            if self._assignment.member == 0:
                self._reader = Reader(
                    host.loop, self._settings, launch.metrics_file, self._missing, self._on_printed, self._halt
                )
            self._script = ScriptSocket(host.loop, self._workspace.socket, self._on_message)
        except (OSError, ValueError, re.error) as error:
            self._end("crashed", 126, f"The attempt could not be started: {error}")
            return
        self._send_code(launch.code.digests)
        if problem := misread_value(host.config.command, self._assignment.params):
            self._halt("ValueMisread", problem)
            self._conclude()
            return
        if searched := [name for name in self._settings.searched if name in self._assignment.params]:
            self._parameters = ParametersRead(searched, self._texts, launch.code)
        self._tell()
        self._ranks.start(launch, start)
        self._watch()

    def update(self, settings: Settings, assignment: Assignment, answered: int) -> None:
        """Takes the newest orders, and the last step to which they are a reply."""
        changed = assignment.order != self._assignment.order
        self._assignment = assignment
        self._settings = self._settings._replace(silence=settings.silence)
        self._answered = max(self._answered, answered)
        self._tell()
        if changed and (assignment.order == "stop" or (assignment.order == "pause" and not self._can_pause)):
            self._stop(patient=self._connected)
        self._watch()
        self._release()
        self._conclude()

    def interrupt(self, seconds: float) -> None:
        """The worker must be gone in so many seconds."""
        self._interrupted = True
        self._tell()
        if not self._can_pause:
            self._ranks.terminate()
        self._host.loop.after(seconds, self._ranks.kill)
        self._release()
        self._conclude()

    def abandon(self) -> None:
        """Kills the attempt, since nobody wants what it does."""
        self._abandoned = True
        self._verdict = self._verdict or ("left", "")
        self._reports.drop_held()
        self._ranks.kill()
        self._conclude()

    def _send_code(self, digests: dict[str, str]) -> None:
        if digests:
            self._host.outbox.put({"kind": "code", "attempt": self._assignment.id, "digests": digests}, can_wait=True)

    def _tell(self) -> None:
        wanted = self._assignment
        order = "pause" if self._interrupted and self._can_pause and wanted.order == "run" else wanted.order
        if self._script:
            state = {"until": wanted.until, "bar": wanted.bar, "threads": wanted.threads, "answered": self._answered}
            self._script.tell({"order": order, **state})

    def _watch(self) -> None:
        # The other members end with the first.
        if self._assignment.member == 0 and self._ranks.running:
            if self._settings.silence:
                self._silence.watch(self._settings.silence)
            if self._is_past_last_step():
                self._overstay.watch(self._host.config.grace)

    def _is_past_last_step(self) -> bool:
        # "Epoch 3/3" does not complete a trial, since a second run or an evaluation may follow.
        return self._assignment.order == "finish" or (self._reader is not None and self._reader.at_end)

    def _usage(self) -> Usage | None:
        waits = self._connected and self._assignment.order == "run"
        return None if waits and self._reports.awaits_verdict(self._assignment.until) else self._ranks.usage()

    def _usage_after_saving(self) -> Usage | None:
        # A script that is yet to save may be waiting for something slow, and only the limit on silence ends it.
        may_save = self._output.is_kept and not self._output.has_model(since=self._reported_at)
        return None if may_save or not self._is_past_last_step() else self._ranks.usage()

    def _feed_watchdogs(self) -> None:
        self._silence.feed()
        self._overstay.feed()

    def _stop(self, *, patient: bool = False) -> None:
        wait = self._linger if patient else 0
        self._host.loop.after(wait, self._ranks.terminate)
        self._host.loop.after(wait + self._linger, self._ranks.kill)

    def _on_output(self, rank: int, chunk: bytes) -> None:
        self._feed_watchdogs()
        self._show(rank, chunk)
        if rank == 0 and self._reader and self._script:
            # A hello that was written before this output must be heard before it.
            self._script.drain()
            if self._reader:
                # Unmasked, since a Secret may hold a word or a number that is also in a line of metrics.
                self._reader.on_output(chunk)
                self._watch()

    def _show(self, rank: int, chunk: bytes) -> None:
        if masked := self._host.secrets.output(self._streams[rank], chunk):
            self._host.console.write(masked)
            self._log.write(masked)

    def _quotable(self, message: str) -> str:
        return self._host.secrets.text(message)[: failures.MESSAGE_LENGTH]

    def _on_printed(self, report: dict[str, Any]) -> None:
        # What a script prints as it is being ended is not the result of a whole step.
        if self._ranks.signalled or self._halted:
            return
        if self._parameters and self._parameters.unread:
            self._halt("ParameterNotPassed", self._parameters.message)
        else:
            self._feed_watchdogs()
            self._note_report(report)
            self._reports.hold(self._host.secrets.report(report, self._settings.metric))
            self._release()

    def _release(self) -> None:
        order = self._assignment.order
        if order == "run":
            self._reports.release(None if self._interrupted else self._assignment.until)
        elif self._reports.holding:
            # The script ran on past the step at which it was to end, and how that went does not matter.
            self._cut_short = order == "finish"
            self._verdict = None if self._cut_short else self._verdict
            self._reports.drop_held()
            self._stop()

    def _on_message(self, message: dict[str, Any]) -> None:
        self._feed_watchdogs()
        kind = message.get("kind")
        if kind == "hello":
            self._connected = True
            self._missing.connected()
            # Only rank 0 says what the script can do, and it is in another worker.
            self._can_pause = self._can_pause or self._assignment.member > 0
            if self._reader:
                self._reader.close()
                self._reader = None
        elif kind == "leaving":
            self._leaving, self._cut_short = True, self._assignment.order == "finish"
            self._stop(patient=True)
        elif kind == "warning":
            self._warn(str(message.get("reason")), str(message.get("message")))
        elif kind == "read":
            if self._parameters:
                self._parameters.note(message.get("names") or ())
        elif kind == "halt":
            self._halt(str(message.get("reason")), str(message.get("message")))
        elif self._assignment.member > 0:
            return
        elif kind == "report":
            self._on_report(message)
        elif kind in ("started", "checkpoint"):
            if kind == "started":
                self._can_pause = bool(message.get("canPause"))
                self._resumed = self._resumed or bool(message.get("fromStep"))
                self._reports.pass_step(message.get("fromStep") or 0)
            self._host.outbox.put({**message, "attempt": self._assignment.id}, can_wait=kind == "started")

    def _on_report(self, report: dict[str, Any]) -> None:
        if self._settings.metric not in report["metrics"]:
            self._missing.saw(report["metrics"], report["step"])
            self._reports.pass_step(report["step"])
            if report.get("checkpoint"):
                self._on_message({"kind": "checkpoint", "name": report["checkpoint"], "step": report["step"]})
            return
        self._missing.found()
        self._note_report(report)
        self._reports.send(self._host.secrets.report(report, self._settings.metric), self._assignment.until)

    def _note_report(self, report: dict[str, Any]) -> None:
        # A script may save a step's model before it reports the step.
        self._reported_at = time.time() - report.get("seconds", 0.0)

    def _warn(self, reason: str, message: str, kind: str = "warning") -> None:
        warning = {"reason": reason, "message": self._quotable(message)}
        self._host.outbox.put({"kind": kind, "attempt": self._assignment.id, **warning})

    def _halt(self, reason: str, message: str) -> None:
        """Ends the whole sweep, with no winner."""
        self._halted = True
        self._warn(reason, message, "halt")
        self._verdict = self._verdict or ("left", "")
        self._reports.drop_held()
        self._stop(patient=self._connected)

    def _on_silence(self) -> None:
        if self._is_past_last_step():
            self._on_overstay()
            return
        message = (
            f"The script gave no report, no output and no CPU use for {self._silence.limit:g} s, so it was ended as "
            "hung. If it only waits, raise spec.failures.silence."
        )
        self._verdict = self._verdict or ("crashed", message)
        self._stop()

    def _on_overstay(self) -> None:
        self._warn(
            "IdleAfterLastStep",
            "The script did not exit after its last step, and was doing nothing, so it was ended. Its result counts. "
            "Look for a thread or a child process that it waits for.",
        )
        if self._reader:
            self._reader.finish(completed=True)
        self._verdict = self._verdict or ("completed", "")
        self._stop()

    def _on_no_metric(self) -> None:
        if not self._resumed and self._ranks.running:
            self._verdict = self._verdict or ("noMetric", self._missing.message)
            self._stop()

    def _on_exit(self, rank: Rank) -> None:
        self._show(rank.index, b"")
        if self._script:
            self._script.drain()
        if rank.exit_code != 0 and self._failed is None:
            self._failed = rank
            if not self._ranks.signalled and not self._leaving:
                self._verdict = self._verdict or self._diagnose(rank)
                # The other ranks would wait for this one in their next collective.
                self._stop()
        if self._ranks.running:
            return
        if self._reader:
            self._reader.finish(completed=self._failed is None)
        self._conclude()
        self._ranks.kill()

    def _diagnose(self, rank: Rank) -> tuple[str, str] | None:
        if rank.exit_code is None:
            return "interrupted", "The warm parent of the attempt's processes died."
        if self._interrupted or self._assignment.order == "stop":
            return None
        heading = f"Rank {self._assignment.member * len(self._ranks) + rank.index} failed.\n"
        several = len(self._ranks) * self._assignment.members > 1
        short = failures.memory_kills() > self._memory_kills
        tail = self._host.secrets.tail(rank.tail)
        cause, message = failures.explain(rank.exit_code, tail, heading if several else "", memory_was_short=short)
        rejects = cause == "crashed" and self._reports.last is None
        if rejects and (problem := rejected_value(self._host.config.command, self._assignment.params, rank.tail)):
            self._halt("ValueRejected", problem)
        return cause, message

    def _conclude(self) -> None:
        if not (self._fetching or self._ending or self._ranks.running or self._reports.holding):
            code = (self._failed.exit_code or -9) if self._failed else 0
            cause, message = self._verdict or self._outcome()
            self._end(cause, code if code >= 0 else 128 - code, message)

    def _outcome(self) -> tuple[str, str]:
        order = self._assignment.order
        if order == "finish":
            return "completed", ""
        if order == "stop":
            return "left", ""
        if self._leaving and (order == "pause" or (self._assignment.member > 0 and not self._interrupted)):
            # Another member may have had its order before this one.
            return "left", ""
        if self._leaving or self._ranks.signalled or self._failed:
            return "left" if order == "pause" and not self._interrupted else "interrupted", ""
        if self._assignment.member == 0 and self._reports.last is None and not self._resumed:
            return "noMetric", self._missing.message
        return "completed", ""

    def _end(self, cause: str, exit_code: int, message: str) -> None:
        self._ending = True
        self._log.close()
        if self._launch:
            # The interpreter reads a file some time after its digest was taken, or at a late import.
            self._send_code(self._launch.code.edited())
            if halt := self._launch.close():
                self._halt(*halt)
        self._host.loop.cancel(self._ranks.terminate, self._ranks.kill)
        self._silence.close()
        self._overstay.close()
        if self._script:
            self._script.close()
            self._script = None
        if self._reader:
            self._reader.close()
        outcome = {"cause": cause, "exitCode": exit_code, "message": self._quotable(message)}
        if self._abandoned:
            # Another attempt may have the trial by now, and its files must not be replaced.
            self._say_ended(outcome, None)
        else:
            self._output.store(lambda trouble: self._say_ended(outcome, trouble))

    def _say_ended(self, outcome: dict[str, Any], trouble: str | None) -> None:
        if trouble:
            self._warn("CheckpointFailed", f"What the script saved in ${{outputDir}} is lost: {trouble}")
        self.ended = True
        facts: dict[str, Any] = {}
        if not trouble and self._output.has_model():
            facts["output"] = True
        if not trouble and self._cut_short:
            facts["cutShort"] = True
        if self._parameters:
            facts["unread"] = self._parameters.unread
        event = {"kind": "ended", "attempt": self._assignment.id, **outcome, **facts, "last": self._reports.last}
        self._host.outbox.put(event)
        shutil.rmtree(self._workspace.scratch, ignore_errors=True)
