"""Estimates from the curves so far how far apart trials are, and how much a good trial gains by training longer."""

import math
import statistics
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

from hypersweep_operator.core.model.records import Reason
from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.core.model.trial import Trial
from hypersweep_operator.core.policies.auto.records import SweepForecast

DECAY = 0.75
"""Where no trial has trained that far, each doubling of the steps is assumed to gain this share of the one before."""

_LEADERS = 12
_PRIOR_DOUBLINGS = 0.5
_FIRST_GAIN = 0.4
# In the typical gain from a step, a trial this many spreads behind the best at that step has a weight of 1/e.
_SIMILARITY = 0.3
# Trials are compared once they differ by this many times the noise, which is their mean drop between two steps.
_SIGNAL_TO_NOISE = 12
_POINTS = 16
# Sums of scores stay finite, however far a loss has blown up.
_LIMIT = 1e100


def bounded(score: float) -> float:
    return max(-_LIMIT, min(score, _LIMIT))


def score_at(trial: Trial, step: float) -> float:
    """The trial's score as it stood at a step, interpolated between reports."""
    if trial.score is not None and step >= trial.score_step:
        return bounded(trial.score)
    after = max(1, bisect_right(trial.steps, step))
    before = bounded(max(trial.scores[max(0, after - _POINTS) : after]))
    if after == len(trial.steps) or step <= trial.steps[after - 1]:
        return before
    share = (step - trial.steps[after - 1]) / (trial.steps[after] - trial.steps[after - 1])
    return before + share * max(0.0, bounded(trial.scores[after]) - before)


def gained_by(forecast: SweepForecast, step: float) -> float:
    """What a good trial gains from the first rung to this step."""
    doublings, gains = math.log2(max(step / forecast.first_step, 1)), forecast.gains
    whole = min(int(doublings), len(gains) - 2)
    return gains[whole] + (gains[whole + 1] - gains[whole]) * (doublings - whole)


def forecast_sweep(state: SweepState) -> SweepForecast:
    """There must be a trial on the leaderboard."""
    leaders = [state.trials[standing[2]] for standing in state.leaderboard[:_LEADERS]]
    first, spread, last = state.spec.scheduler.min_steps, _spread(state), _last_step(state, leaders)
    gains = [0.0]
    slope = None
    for doubling in range(max(1, math.ceil(math.log2(max(last / first, 1))))):
        gained, weight = _observed_gain(leaders, first << doubling, spread)
        if slope is None:
            slope = gained / weight if weight > 1e-6 else _FIRST_GAIN * spread
        else:
            slope = (gained + _PRIOR_DOUBLINGS * DECAY * slope) / (weight + _PRIOR_DOUBLINGS)
        gains.append(gains[-1] + slope)
    return SweepForecast(first, _judged_from(state, leaders, last), last, spread, tuple(gains))


def _spread(state: SweepState) -> float:
    leaderboard = state.leaderboard
    best, median, worst = (bounded(-leaderboard[place][1]) for place in (0, len(leaderboard) // 2, -1))
    return abs(best - median) or abs(best - worst) or abs(best) / 10 or 1.0


def _last_step(state: SweepState, leaders: Sequence[Trial]) -> int:
    scheduler, furthest = state.spec.scheduler, max(trial.step for trial in leaders)
    if any(trial.why is not None and trial.why.reason == Reason.SCRIPT_ENDED for trial in leaders):
        return furthest
    return scheduler.max_steps or 9 * max(furthest, 3 * scheduler.min_steps)


def _observed_gain(leaders: Sequence[Trial], start: int, spread: float) -> tuple[float, float]:
    """The leaders' weighted gain from step `start` to twice that, and the weight to divide it by.

    A trial that has trained only part of that range counts for that part.
    """
    starts = [(trial, score_at(trial, start)) for trial in leaders if trial.step >= start]
    top = max((score for _, score in starts), default=0.0)
    gained = weight = 0.0
    for trial, score in starts:
        similarity, end = math.exp((score - top) / spread / _SIMILARITY), min(2 * start, trial.step)
        gained += similarity * (score_at(trial, end) - score)
        weight += similarity * math.log2(end / start)
    return gained, weight


def _judged_from(state: SweepState, leaders: Sequence[Trial], last: int) -> int:
    """The first rung at which trials differ by more than noise, and have trained for a third of a start-up's time."""
    rungs, timings = state.brackets[0].rungs, state.timings
    for rung, above in pairwise(rungs):
        if above.step > last / 4:
            return rung.step
        if rung.step * (timings.step_seconds({}) or math.inf) < timings.restart_seconds / 3:
            continue
        drops = [each for trial in leaders if (each := _mean_drop(trial, rung.step)) is not None]
        if min(rung.finite, len(drops)) < 3:
            return rung.step
        if rung.score(0) - rung.score(len(rung.entries) * 3 // 4) >= _SIGNAL_TO_NOISE * statistics.median(drops):
            return rung.step
    return state.spec.scheduler.min_steps


def _mean_drop(trial: Trial, step: int) -> float | None:
    """The curve's noise, as its mean drop between two reports. A curve that only rises has none."""
    end = max(bisect_right(trial.steps, step), _POINTS // 2)
    scores = [bounded(score) for score in trial.scores[max(0, end - 2 * _POINTS) : end]]
    return statistics.fmean(max(0.0, a - b) for a, b in pairwise(scores)) if len(scores) >= 4 else None
