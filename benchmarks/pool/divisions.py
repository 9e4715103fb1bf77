"""The ways of sharing that the product's own is compared with. Each takes the place of `divide` alone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from hypersweep_operator.core.policies.auto.price import price_of_a_second
from hypersweep_operator.core.policies.auto.records import current_plan
from hypersweep_operator.core.policies.auto.trial_forecast import Candidate, ForecastContext
from hypersweep_operator.core.pool.division import Demand, Portion, divide, entitlements
from hypersweep_operator.core.sweep import Sweep

# A sweep's weight is multiplied by its worth over the geometric mean of all, but by no more than this.
_MOST_TILT = 3.0
_IGNORED_GPUS, _IGNORED_SHARE = 1.2, 0.15
# Under `Taking`, a lender gets its weight back, and more, while its credit is above this share of what is to come.
_REPAY_FROM = 0.25


def first_come(total: int, demands: Sequence[Demand], now: float) -> dict[str, Portion]:
    """The oldest sweep takes all that it wants, and the next gets what is left."""
    portions = {}
    for each in demands:
        size = each.usable(total)
        portions[each.sweep] = Portion(size, size, min(total, each.cap))
        total -= size
    return portions


def slices(count: int) -> Callable[[int, Sequence[Demand], float], dict[str, Portion]]:
    """The pool is cut into equal slices. A sweep keeps one until it ends, and waits if none is free."""

    def division(total: int, demands: Sequence[Demand], now: float) -> dict[str, Portion]:
        widths = (total // count if place < count else 0 for place in range(len(demands)))
        return {each.sweep: Portion(width, width, width) for each, width in zip(demands, widths, strict=True)}

    return division


@dataclass
class Worths:
    """What `auto` expects each sweep to gain from its next GPU-second."""

    sweep_of: Callable[[str], Sweep]
    _known: dict[str, tuple[float, float]] = field(default_factory=dict)

    def seconds_left(self, name: str, now: float) -> float | None:
        return self.sweep_of(name).state.seconds_to_deadline(now)

    def of(self, name: str, now: float) -> float | None:
        """In spreads of the sweep's scores for each GPU-second, as of its latest plan. None before the first."""
        state = self.sweep_of(name).state
        if (plan := current_plan(state)) is None or state.ending:
            return None
        if self._known.get(name, (None,))[0] != plan.at:
            context = ForecastContext(state, plan.forecast, now)
            worth = price_of_a_second(context, plan.forecast.last_step, max(1.0, state.clock.read(now)))
            for finalist in plan.finalists[:1]:
                if (trial := state.trials[finalist.trial]).is_alive:
                    sizes = finalist.size, min(2 * finalist.size, state.spec.resources.per_trial.max or 1)
                    (less, _), (more, seconds) = map(Candidate(context, trial).at_size, sizes)
                    worth = max(worth, (more.score - less.score) / max(1.0, finalist.size * seconds))
            self._known[name] = plan.at, max(1e-12, worth / plan.forecast.spread)
        return self._known[name][1]


def _tilts(worths: dict[str, float | None], *, unknown: float) -> dict[str, float]:
    known = [math.log(worth) for worth in worths.values() if worth]
    typical = math.exp(sum(known) / len(known)) if known else 1.0
    return {
        name: min(_MOST_TILT, max(1 / _MOST_TILT, worth / typical)) if worth else unknown
        for name, worth in worths.items()
    }


def _with_weight(demand: Demand, weight: float) -> Demand:
    """Its credit is in the weight now, and so must not decide the turns as well."""
    return replace(demand, weight=weight, credit=replace(demand.credit, total=0.0, rate=0.0))


@dataclass
class Lending:
    """GPUs go to the sweeps that gain most from them. Each repays, or is repaid, before its own deadline."""

    worths: Worths

    def __call__(self, total: int, demands: Sequence[Demand], now: float) -> dict[str, Portion]:
        if len(demands) < 2:
            return divide(total, demands, now)
        demands = [replace(each, wants=each.usable(total)) for each in demands]
        fair = entitlements(total, demands)
        portions = divide(total, self._weighted(total, demands, fair, now), now)
        # Every change costs restarts, so a small one is ignored.
        if sum(each.share for each in demands) == sum(each.size for each in portions.values()) and all(
            0 < each.share <= each.wants
            and abs(each.share - portions[each.sweep].entitled) < max(_IGNORED_GPUS, _IGNORED_SHARE * fair[each.sweep])
            for each in demands
        ):
            for each in demands:
                expected = each.share if each.share < each.wants else portions[each.sweep].expected
                portions[each.sweep] = replace(portions[each.sweep], size=each.share, expected=expected)
        return {name: replace(each, entitled=fair[name]) for name, each in portions.items()}

    def _weighted(self, total: int, demands: list[Demand], fair: dict[str, float], now: float) -> list[Demand]:
        # A GPU's worth falls as a sweep gets more of them, so worths are compared at the fair shares.
        worths = {
            name: (worth := self.worths.of(name, now))
            and worth * self.worths.sweep_of(name).state.expected / max(1, part)
            for name, part in fair.items()
        }
        # A sweep that has no plan yet has tried nothing, and so has most to gain.
        tilts = _tilts(worths, unknown=_MOST_TILT)
        aims = entitlements(total, [replace(each, weight=each.weight * tilts[each.sweep]) for each in demands])
        weighted = []
        for each in demands:
            # At this rate its credit would be settled in half of the time that it has left.
            settling = 2 * each.credit.read(now) / max(60.0, self.worths.seconds_left(each.sweep, now) or 0.0)
            weighted.append(_with_weight(each, max(0.01, fair[each.sweep] / _MOST_TILT, aims[each.sweep] + settling)))
        return weighted


@dataclass
class Taking:
    """Like `Lending`, but a borrower never repays. A lender is repaid only in part, by whoever is there at its end."""

    worths: Worths
    _tilts: dict[str, float] = field(default_factory=dict)

    def __call__(self, total: int, demands: Sequence[Demand], now: float) -> dict[str, Portion]:
        fair = entitlements(total, [replace(each, wants=each.usable(total)) for each in demands])
        tilts = _tilts({each.sweep: self.worths.of(each.sweep, now) for each in demands}, unknown=1.0)
        tilted = []
        for each in demands:
            tilt = tilts[each.sweep]
            to_come = fair[each.sweep] * (self.worths.seconds_left(each.sweep, now) or math.inf)
            if each.credit.read(now) > _REPAY_FROM * to_come:
                tilt = max(tilt, 1 + 2 * _REPAY_FROM)
            if not 2 / 3 < tilt / self._tilts.setdefault(each.sweep, tilt) < 3 / 2:
                self._tilts[each.sweep] = tilt
            tilted.append(_with_weight(each, each.weight * self._tilts[each.sweep]))
        return {name: replace(each, entitled=fair[name]) for name, each in divide(total, tilted, now).items()}
