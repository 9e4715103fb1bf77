"""How far a trial can get in the time left, and what it would score there."""

import math
from dataclasses import dataclass

from hypersweep_operator.core.engine.allocator import can_resize
from hypersweep_operator.core.model import sizes
from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.core.model.trial import Trial
from hypersweep_operator.core.policies.auto.records import SweepForecast
from hypersweep_operator.core.policies.auto.sweep_forecast import DECAY, bounded, gained_by, score_at

# How much of the difference between a trial's own slope and the typical one is expected to last.
_OWN_SHARE = 0.5
# A forecast's standard deviation combines these shares of three things: the trial's forecast gain, the typical gain,
# and the spread for each doubling of its steps.
_STDDEV_SHARES = (0.4, 0.5, 0.05)
_OPTIMISM = 1.4
# A trial is judged by how far it would get on this share of the pool, which it is given if it proves good.
_WINNERS_SHARE = 3 / 8
# A new size is charged more than its restart, since the next plan may change it again.
_RESTART_MARGIN = 1.5


@dataclass(frozen=True, slots=True)
class TrialForecast:
    step: int
    score: float
    stddev: float
    """The uncertainty of `score`."""

    @property
    def optimistic(self) -> float:
        return self.score + _OPTIMISM * self.stddev


class ForecastContext:
    """What all forecasts made at one time have in common."""

    def __init__(self, state: SweepState, forecast: SweepForecast, now: float) -> None:
        resources = state.spec.resources
        self.state, self.forecast, self.now = state, forecast, now
        self.left = seconds_to_plan(state, now)
        self.restart = state.timings.restart_seconds
        self.least = self.winners_size = sizes.smallest(resources)
        self.plans_sizes = resources.policy == "auto" and state.can_resize and sizes.is_elastic(resources)
        if self.plans_sizes:
            wide = sizes.fit(resources, max(2, _WINNERS_SHARE * resources.total))
            self.winners_size = max(self.least, wide, key=self.speedup)
        # With `scoring: last`, any completed trial ranks above those that are not.
        self.unfinished_penalty = forecast.spread if state.spec.objective.scoring == "last" else 0.0

    def speedup(self, size: float) -> float:
        """Folds that do not fit into the pool take turns."""
        spec = self.state.spec
        return min(1.0, spec.resources.total / (size * spec.folds)) * self.state.timings.speedup(size)


class Candidate:
    """Forecasts the final score of one running or paused trial. The trial must have a score already."""

    def __init__(self, context: ForecastContext, trial: Trial) -> None:
        state, forecast, step = context.state, context.forecast, trial.step
        self.trial, self._context, self._step = trial, context, step
        self._step_seconds = max(state.timings.step_seconds(trial.paces) or 0.0, 1e-9)
        self._last = forecast.last_step if step < forecast.last_step else state.spec.scheduler.max_steps or 2 * step
        self._score, self._typical = bounded(trial.score or 0.0), gained_by(forecast, step)
        self._own_slope = 0.0
        if step >= 2 * max(forecast.first_step, trial.steps[0]):
            excess = self._score - score_at(trial, step / 2) - (self._typical - gained_by(forecast, step / 2))
            # The fall from an exploded loss says nothing of what comes next.
            self._own_slope = min(excess, forecast.spread)

    def at_size(self, size: float) -> tuple[TrialForecast, float]:
        """The forecast if the trial had this size from now on, and for how many seconds it would hold that size."""
        left, (wait, speed) = self._context.left, self._pace(size)
        return self._after((left - wait) * speed), max(0.0, min(wait + (self._last - self._step) / speed, left))

    def as_a_winner(self) -> TrialForecast:
        context, trial = self._context, self.trial
        paces = map(self._pace, {trial.size, context.winners_size if can_resize(context.state, trial) else trial.size})
        return self._after(max((context.left - wait) * speed for wait, speed in paces))

    def _pace(self, size: float) -> tuple[float, float]:
        """The seconds until it trains at this size, and its steps per second from then on.

        The wait is negative if part of the current step is already done.
        """
        context, attempt = self._context, self.trial.folds[0].attempt
        speed = context.speedup(size) / self._step_seconds
        if self.trial.outcome != "running" or size != self.trial.size:
            return _RESTART_MARGIN * context.restart, speed
        if attempt is None or attempt.order != "run" or attempt.placed_at is None:
            return context.restart, speed
        began = attempt.placed_at + context.restart if attempt.reported_at is None else attempt.reported_at
        return max(began - context.now, -1 / speed), speed

    def _after(self, steps: float) -> TrialForecast:
        forecast = self._context.forecast
        end = self._step + int(max(0.0, min(steps + 1e-6, self._last - self._step)))
        doublings, typical = math.log2(end / self._step), gained_by(forecast, end) - self._typical
        gain = max(0.0, typical + _OWN_SHARE * self._own_slope * DECAY * (1 - DECAY**doublings) / (1 - DECAY))
        stddev = math.hypot(
            _STDDEV_SHARES[0] * gain, _STDDEV_SHARES[1] * typical, _STDDEV_SHARES[2] * forecast.spread * doublings**0.5
        )
        return TrialForecast(end, self._score + gain - self._context.unfinished_penalty * (end < self._last), stddev)


def seconds_to_plan(state: SweepState, now: float) -> float:
    """The time that a plan may use. Up to 5% of a budget of GPU-hours is kept back for the shutdown."""
    left, hours = state.seconds_left(now), state.spec.budget.gpu_hours
    if left is None:
        return math.inf
    return max(0.0, left - (0.0 if hours is None else min(30.0, hours * 180 / state.spec.resources.total)))
