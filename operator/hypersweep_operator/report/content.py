"""The data that the report page draws, as JSON. Long curves and messages are shortened, so that it stays small."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TypeVar

from pydantic import JsonValue

from hypersweep_operator.api.conditions import value_key
from hypersweep_operator.client import phrases
from hypersweep_operator.client.source import Snapshot
from hypersweep_operator.core.model import summary
from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.core.model.trial import Trial
from hypersweep_operator.report.bands import Band, bands_of, seconds_by_use
from hypersweep_operator.report.history import history_of
from hypersweep_operator.report.importance import FEWEST_TRIALS, importance_of

_T = TypeVar("_T")
_CURVE_POINTS = 100_000
_MESSAGE_CHARACTERS = 1_000_000
_LEADS = 1000


def content_of(snapshot: Snapshot) -> dict[str, Any]:
    status, state = snapshot.status, snapshot.state
    head = {"name": snapshot.name, "phase": status.phase, "notes": snapshot.notes, "version": version_of(snapshot)}
    if state is None:
        return {**head, "sweep": None}
    history = history_of(snapshot.records, snapshot.now)
    rows = [summary.trial_row(state, trial) for trial in state.trials]
    bands = bands_of(state, rows, history)
    importance, best, spec = importance_of(state), summary.best(state), state.spec
    sweep = {
        "metric": phrases.value(spec.objective.metric, 80),
        "maximize": spec.objective.direction == "maximize",
        "unit": phrases.unit(spec.resources),
        "method": {
            "search": spec.search.algorithm,
            "scheduler": spec.scheduler.algorithm,
            "sizes": spec.resources.policy,
        },
        "startedAt": state.started_at,
        "halted": state.halt is not None,
        "ending": state.finished and _text(state.finished.why.detail),
        "lastFailure": state.last_failure and _text(state.last_failure.detail),
        "counts": status.trials.model_dump(),
        "seconds": history.end,
        "secondsLeft": None if state.ending else state.seconds_left(snapshot.now),
        "best": best
        and best.model_dump()
        | {"params": [[phrases.value(k, 80), phrases.value(v, 200)] for k, v in best.params.items()]},
        "pool": history.pool,
        "uses": seconds_by_use(bands, state.spent.read(snapshot.now), history.pool_seconds()),
        "leads": _thinned(history.leads, _LEADS),
        "rungs": sorted({step for layout in state.bracket_layouts[: len(state.brackets)] for step in layout.steps}),
        "ranking": [each[2] for each in state.leaderboard],
        "trials": [_trial(state, trial, row) for trial, row in zip(state.trials, rows, strict=True)],
        "columns": [_column(state, name) for name, each in sorted(spec.parameters.items()) if each.value is None],
        "bands": [_band(band) for band in bands],
        "importance": importance and asdict(importance),
        "fewestForImportance": FEWEST_TRIALS,
    }
    return {**head, "sweep": sweep}


def version_of(snapshot: Snapshot) -> str | None:
    """A tag that changes whenever the page would. None for a running sweep, whose page changes with time alone."""
    started = snapshot.state and snapshot.state.started_at
    return f"{started}-{len(snapshot.records)}-{snapshot.status.phase}" if snapshot.at_rest else None


def _trial(state: SweepState, trial: Trial, row: summary.TrialRow) -> dict[str, Any]:
    longest = _MESSAGE_CHARACTERS // len(state.trials)
    message = (
        row.message
        if len(row.message) <= longest
        else f"{row.message[: longest // 2]} ... {row.message[-longest // 2 :]}"
    )
    points = _thinned(range(len(trial.steps)), _CURVE_POINTS // len(state.trials))
    return {
        "state": row.state,
        "score": _short(row.score),
        "step": row.step,
        "reason": row.reason,
        "message": _text(message),
        "steps": [trial.steps[index] for index in points],
        "values": [_short(state.value(trial.scores[index])) for index in points],
    }


def _column(state: SweepState, name: str) -> dict[str, Any]:
    """One parameter's value in each trial: a number, an index into `choices`, or None if the trial lacks it."""
    parameter = state.spec.parameters[name]
    chosen = [trial.params or {} for trial in state.trials]
    if parameter.choices is None:
        return {"name": name, "log": parameter.log, "values": [_short(params.get(name)) for params in chosen]}
    used = {value_key(params[name]): params[name] for params in chosen if name in params}
    ordered = sorted(used, key=lambda key: _order(used[key]))
    places = {key: place for place, key in enumerate(ordered)}
    values = [places[value_key(params[name])] if name in params else None for params in chosen]
    return {"name": name, "choices": [phrases.value(used[key], 120) for key in ordered], "values": values}


def _order(value: JsonValue) -> tuple[bool, float | str]:
    return (False, value) if isinstance(value, int | float) else (True, phrases.value(value, 120))


def _band(band: Band) -> list[Any]:
    """A list, because the keys would be larger than the values. timeline.js names them."""
    row, times = band.row, (round(each, 3) for each in (band.start, band.training, band.end))
    return [band.trial, row.fold, *times, row.size, row.from_step, row.to_step, row.reason, band.lanes]


def _thinned(items: Sequence[_T], most: int) -> Sequence[_T]:
    """At most `most` evenly spaced items, including the first and the last."""
    if len(items) <= most:
        return items
    return [items[round(index * (len(items) - 1) / (most - 1))] for index in range(most)]


def _short(number: JsonValue) -> JsonValue:
    return float(f"{number:.6g}") if isinstance(number, float) else number


def _text(text: str) -> str:
    return "\n".join(phrases.lines(text))
