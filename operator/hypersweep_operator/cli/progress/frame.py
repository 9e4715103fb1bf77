"""One frame of the live screen. Users' text goes in as `Text`, which Rich never reads as markup."""

import heapq
from collections.abc import Iterable, Sequence

from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.text import Text

from hypersweep_operator.cli.progress import lines
from hypersweep_operator.cli.progress.events import Event
from hypersweep_operator.client import phrases
from hypersweep_operator.core.model import summary
from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.core.model.trial import Attempt

_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "bright_red")
_EVENT_STYLES = {"resize": "cyan", "best": "green", "trouble": "red", "sweep": "yellow"}
_BAR_CELLS = 48
_LEADERS = 5
_MOST_RUNNING = 16


class Frame:
    """Copies what it needs from the state, because another thread draws it while the state changes."""

    def __init__(self, state: SweepState, now: float, events: Iterable[Event]) -> None:
        placed = [each for each in state.live_attempts.values() if each.placed_at is not None]
        largest = heapq.nsmallest(_BAR_CELLS, placed, key=lambda each: (-each.size, each.trial))
        phase = "Ending" if state.ending and not state.finished else state.phase
        self._head = [
            Text.assemble(
                (state.name, "bold"), "  ", (phase, "bold cyan"), "  ", " · ".join(lines.budgets(state, now))
            ),
            Text(lines.trial_counts(state, now)),
            _pool(state, largest, sum(each.size for each in placed)),
        ]
        self._running = _running(state, largest[:_MOST_RUNNING])
        self._placed = len(placed)
        self._leaders = _leaders(state)
        self._events = [
            Text.assemble(
                (phrases.clock(event.at - state.started_at), "dim"), "  ", (event.text, _EVENT_STYLES[event.kind])
            )
            for event in events
        ]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        others = [self._head, self._leaders, self._events]
        rows_left = max(3, console.height - 2 - sum(len(each) + 1 for each in others if each))
        running = self._running
        if self._placed >= min(rows_left, _MOST_RUNNING + 1):
            shown = running[: rows_left - 1]
            running = [*shown, Text(f"and {self._placed - len(shown) + 1:,} more", "dim")]
        yield _block(
            line for each in (self._head, running, self._leaders, self._events) if each for line in (*each, Text())
        )


def leaderboard(state: SweepState) -> Group:
    return _block(_leaders(state))


def _block(rows: Iterable[Text]) -> Group:
    return Group(*(Text.assemble(row, no_wrap=True, overflow="ellipsis") for row in rows))


def _colour(trial: int) -> str:
    return _COLOURS[trial % len(_COLOURS)]


def _pool(state: SweepState, largest: Sequence[Attempt], placed: float) -> Text:
    resources = state.spec.resources
    scale = _BAR_CELLS / max(resources.total, state.in_use, placed)
    bar, taken = Text(), 0.0
    for attempt in largest:
        taken += attempt.size
        cells, label = round(taken * scale) - len(bar), str(attempt.trial)
        bar.append((label if len(label) < cells else "").center(cells), f"black on {_colour(attempt.trial)}")
    bar.append("▒" * (round(max(placed, state.in_use) * scale) - len(bar)), "dim")
    bar.append("·" * (_BAR_CELLS - len(bar)), "dim")
    return Text.assemble(bar, f"  {state.in_use} of {phrases.count(resources.total, phrases.unit(resources))}")


def _running(state: SweepState, attempts: Sequence[Attempt]) -> list[Text]:
    rows = []
    for attempt in attempts:
        trial = state.trials[attempt.trial]
        wanted = trial.folds[attempt.fold].size
        size = f"{attempt.size:.3g}" + f" → {wanted:.3g}" * (wanted != attempt.size)
        rung = state.next_rung_step(trial)
        doing = {"run": "training" if attempt.started else "starting", "pause": "saving"}.get(attempt.order, "ending")
        step = f"{attempt.step}/{rung}" if rung else str(attempt.step)
        rows.append((trial.id, [size, doing, step, phrases.score(state.value(trial.score))]))
    return _table(state, ["RUNNING", f"{phrases.unit(state.spec.resources).upper()}S", "", "STEP", "SCORE"], rows)


def _leaders(state: SweepState) -> list[Text]:
    """The highest scores, with or without a saved model. A halted sweep has none that can be trusted."""
    leaders = (state.trials[each[2]] for each in state.leaderboard[:_LEADERS] if not state.halt)
    rows = [(each.id, [state.show(each.score), str(each.step), summary.trial_state(state, each)]) for each in leaders]
    return _table(state, ["LEADERS", phrases.value(state.spec.objective.metric, 24), "STEP", "STATE"], rows)


def _table(state: SweepState, header: list[str], rows: list[tuple[int, list[str]]]) -> list[Text]:
    if not rows:
        return []
    varied = {name for name, each in state.spec.parameters.items() if each.value is None}
    cells = [[*header, "PARAMETERS"]]
    for trial, row in rows:
        params = {name: value for name, value in (state.trials[trial].params or {}).items() if name in varied}
        cells.append([f"trial {trial}", *row, phrases.params(params)])
    title, *body = map(Text, phrases.table(cells))
    title.stylize("bold")
    for (trial, _), line in zip(rows, body, strict=True):
        line.stylize(_colour(trial), 0, len(f"trial {trial}"))
    return [title, *body]
