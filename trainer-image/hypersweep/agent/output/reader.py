"""Reads an attempt's metrics from its output, or from the file that the sweep names."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterator
from typing import Any, Callable

from hypersweep._lazy_regex import lazy_regex
from hypersweep.agent.loop import Loop
from hypersweep.agent.output.context import Context
from hypersweep.agent.output.doubts import Doubt
from hypersweep.agent.output.entries import Entry, Parser, Unit
from hypersweep.agent.output.follower import Follower
from hypersweep.agent.output.lines import Lines, decode
from hypersweep.agent.output.missing import MissingObjective
from hypersweep.agent.output.series import Series
from hypersweep.agent.output.steps import Steps
from hypersweep.agent.output.tables import Tables, has_border
from hypersweep.agent.protocol.orders import Settings

_SETTLE_SECONDS = 0.25
_FILE_SECONDS = 0.1
# Lines that cannot affect the curve give only other metrics, and are read up to this rate.
_OTHER_BYTES_A_SECOND = 2**17
_OTHER_CPU_SHARE = 0.05
# A print that follows a progress bar lands on the bar's line.
_AFTER_BAR = lazy_regex(r"(?:it/s|s/it|/s)(?:, [^\[\]]{0,2000})?\]")
# A line before a key line is parsed only if it may be a heading, or a sign of training.
_TELLING = lazy_regex(
    rb"train|val|test|loss|best|seed|run|split|repe|stage|tun|freez"
    rb"|baseline|before|initial|shot|teacher|\bep\b|\[ *\d+[,/]"
)


class Reader:
    """Takes bytes, and gives reports or a halt. Warnings and "no metric" come through `missing`."""

    def __init__(
        self,
        loop: Loop,
        settings: Settings,
        file: str | None,
        missing: MissingObjective,
        on_report: Callable[[dict[str, Any]], None],
        on_halt: Callable[[str, str], None],
    ) -> None:
        objective, step_name = settings.metric, settings.step_name
        pattern = re.compile(settings.pattern) if settings.pattern else None
        if pattern and pattern.groups == 0:
            raise ValueError(
                f"spec.metrics.pattern is {settings.pattern!r}, which has no group: put the value in brackets."
            )
        by_last = settings.document.get("scoring") == "last"
        self._loop = loop
        self._missing = missing
        self._on_halt = on_halt
        self._tables = None if pattern else Tables(objective, step_name)
        # A box may show "rollout/reward" as "reward", under a row that has "rollout/".
        names = (
            [] if pattern else [objective.rpartition("/")[2] or objective, json.dumps(objective)[1:-1], "/  ", "/ |"]
        )
        keywords = [*names, step_name or "epoch", "fold"]
        self._lines = Lines(keywords, pattern, self._tables.has_header if self._tables else bool)
        self._parser = Parser(objective, pattern, step_name)
        self._context = Context(objective, step_name is not None, settings.max_steps)
        self._steps = Steps(objective, settings.max_steps, by_last, on_report)
        self._series = Series(settings, by_last, self._steps)
        self._busy_until = 0.0
        self._closed = False
        self._file = Follower(file) if file else None
        if self._file:
            loop.after(_FILE_SECONDS, self._follow)

    @property
    def at_end(self) -> bool:
        """Whether the script seems to have done its last step. It may still evaluate, save, or start another run."""
        last, epoch = self._series.last, self._context.epoch
        if last is None or (
            epoch and last.clock and last.clock.unit == Unit.EPOCH and epoch.number < last.clock.number
        ):
            return False
        return self._steps.at_end(last)

    def on_output(self, chunk: bytes) -> None:
        """Takes what the script has printed."""
        if not self._file:
            self._feed(chunk)

    def finish(self, *, completed: bool) -> None:
        """Reads what is left, now that the script has ended."""
        while self._file and not self._closed and (chunk := self._file.read()):
            self._feed(chunk)
        self._feed(b"\n")
        try:
            if not self._closed:
                self._series.finish(completed=completed)
        except Doubt as doubt:
            self._halt(doubt)
        self.close()

    def close(self) -> None:
        """Reads no more."""
        self._closed = True
        self._loop.cancel(self._follow, self._settle)

    def _halt(self, doubt: Doubt) -> None:
        self.close()
        self._on_halt(doubt.reason, doubt.message)

    def _follow(self) -> None:
        chunk = self._file.read() if self._file else b""
        self._loop.after(0 if chunk else _FILE_SECONDS, self._follow)
        self._feed(chunk)

    def _feed(self, chunk: bytes) -> None:
        if self._closed:
            return
        now = time.monotonic()
        self._busy_until = max(self._busy_until, now)
        before = self._series.last
        try:
            for other, lead_in, key in self._lines.feed(chunk):
                if other and not other.isspace() and self._busy_until < now + 0.9:
                    self._read_other(other, now + 1)
                if any(lead_in):
                    self._read_lead_in(lead_in)
                if key is not None:
                    for entry in self._entries(key, is_key=True):
                        self._take(entry)
        except Doubt as doubt:
            self._halt(doubt)
            return
        if self._series.last is not before:
            self._loop.cancel(self._settle)
            if (value := self._steps.pending) and self._steps.unsettled:
                # A value that names no phase may be from training, and validation takes a while.
                patience = 0 if value.held_out else (value.at - self._steps.began) / 2
                self._loop.after(max(_SETTLE_SECONDS, patience), self._settle)

    def _settle(self) -> None:
        if self._steps.unsettled:
            self._steps.report()

    def _read_other(self, lines: bytes, until: float) -> None:
        allowed, began = lines[: int((until - self._busy_until) * _OTHER_BYTES_A_SECOND)], time.process_time()
        for line in allowed.split(b"\n")[:-1]:
            text = decode(line)[0]
            if self._tables and has_border(text):
                text = self._tables.rewrite(text, is_key=False)
            self._note(self._parser.other_metrics(text))
        self._busy_until += max(len(allowed) / _OTHER_BYTES_A_SECOND, (time.process_time() - began) / _OTHER_CPU_SHARE)

    def _read_lead_in(self, lines: list[bytes]) -> None:
        # Of lines that differ only in their numbers, such as those of batches, the last says it all.
        latest: dict[bytes, bytes] = {}
        for line in reversed(lines):
            latest.setdefault(line.translate(None, b"0123456789"), line)
        for line in reversed(latest.values()):
            if _TELLING.search(line.lower()):
                for entry in self._entries(line, is_key=False):
                    self._take(entry)

    def _entries(self, line: bytes, *, is_key: bool) -> Iterator[Entry]:
        text, drawn_over = decode(line)
        bar = _AFTER_BAR.search(text) if "%|" in text else None
        if bar and text[bar.end() :].strip():
            yield self._parser.parse(text[: bar.end()], text[: bar.end()], True)
            text = text[bar.end() :]
        printed = text.lstrip("\ufeff")
        text = self._tables.rewrite(printed, is_key=is_key) if self._tables else printed
        if text and not text.isspace():
            yield self._parser.parse(printed, text, drawn_over)

    def _take(self, entry: Entry) -> None:
        context, last = self._context, self._series.last
        if not entry.numbers:
            if context.take(entry) and context.epoch:
                self._series.epoch_begins(context.epoch)
                self._steps.forget_metrics()
            if entry.layout.mentions:
                self._missing.captured_no_number(entry.text)
            self._note(entry.metrics)
            bare = [entry.text[slice(*match.span("qualified"))] for match in entry.layout.bare_pairs]
            self._missing.saw_printed(bare, context.epoch)
            return
        epoch = context.epoch
        clock = last.clock.unit if last and last.clock else None
        values = context.values(entry, clock, settled=bool(self._steps.reported))
        if context.epoch != epoch:
            self._steps.forget_metrics()
        if values:
            self._missing.found()
            self._series.take(values)

    def _note(self, metrics: dict[str, float]) -> None:
        if metrics:
            self._steps.note(metrics)
            self._missing.saw_printed(metrics, self._context.epoch)
