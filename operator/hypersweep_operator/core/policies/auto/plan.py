"""Makes `auto`'s plan: the finalists, their sizes, and the score that other trials must be able to reach."""

import math
from collections.abc import Iterator
from itertools import islice

from hypersweep_operator.core.engine.allocator import can_resize
from hypersweep_operator.core.model import sizes
from hypersweep_operator.core.model.records import Why
from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.core.model.trial import DIVERGED, Trial
from hypersweep_operator.core.policies.auto import trial_forecast
from hypersweep_operator.core.policies.auto.auction import MOST_BIDDERS, Bid, auction
from hypersweep_operator.core.policies.auto.records import Finalist, PlanMade, SweepForecast, current_plan
from hypersweep_operator.core.policies.auto.sweep_forecast import bounded, forecast_sweep, gained_by
from hypersweep_operator.core.policies.auto.trial_forecast import Candidate, ForecastContext, TrialForecast

_FEWEST_TRIALS = 4
_SHORTLIST = 16
# Multiplying the number of trials by e is expected to raise the best score by this many spreads. A spread is the gap
# between the median trial's score and the best.
_WORTH_OF_SEARCH = 0.8
# A trial that starts late cannot train as far as the leader. For every so many spreads of score that this costs it, the
# value of starting it falls by a factor of e.
_LATENESS = 0.2
# Once no new trial may start, GPU time keeps this share of its price.
_WORTH_AFTER_LAST_TRIAL = 0.25
_MOST_STDDEVS_BEHIND = 3
_LEAST_GAIN = 1e-4
_LEAST_WAIT_SECONDS = 1.0
# A plan lasts for the lesser of these shares of the time left and the time elapsed. A sweep makes a few dozen.
_LIFETIME_SHARES = (0.15, 0.25)


def is_due(state: SweepState, now: float) -> bool:
    if (plan := current_plan(state)) is not None:
        return now >= due_at(state, plan) and now > plan.at
    if len(state.leaderboard) >= _FEWEST_TRIALS:
        return True
    short_of_time = 3 * state.clock.read(now) > trial_forecast.seconds_to_plan(state, now)
    return bool(state.leaderboard) and (short_of_time or not (state.trials_left or state.active))


def due_at(state: SweepState, plan: PlanMade) -> float:
    """When to replace the plan. That is at once if a finalist has stopped running, or the sweep has been idle."""
    left = (state.trials[each.trial].left_revision for each in plan.finalists)
    return plan.at if max(state.idle_revision, *left, 0) > state.memory_revision else plan.due


def alarm(state: SweepState, plan: PlanMade) -> float:
    """When to wake up for the next plan, if nothing happens before.

    A plan can go out of date at the very moment it is made, and so can the next. The least wait prevents a spin.
    """
    return min(plan.due, max(due_at(state, plan), plan.at + _LEAST_WAIT_SECONDS))


def make(state: SweepState, now: float) -> PlanMade:
    context, elapsed = ForecastContext(state, forecast_sweep(state), now), max(state.clock.read(now), 1e-9)
    forecast, resources, leader = context.forecast, state.spec.resources, state.trials[state.leaderboard[0][2]]
    secured = bounded(leader.score or 0.0) - context.unfinished_penalty * (leader.outcome != "completed")
    candidates = [(each, each.as_a_winner()) for each in _shortlist(context)]
    favourite, best = max(candidates, key=lambda each: each[1].score, default=(None, None))
    if best is None or best.score <= secured:
        favourite, best = None, TrialForecast(leader.step, secured, 0.0)
    price = _price(context, best.step, elapsed)
    candidates.sort(key=lambda each: -each[1].score - each[1].stddev)
    most = min(MOST_BIDDERS, resources.max_concurrent_trials or MOST_BIDDERS)
    bidders = [
        each
        for each, predicted in candidates[:most]
        if predicted.score + _MOST_STDDEVS_BEHIND * predicted.stddev > secured
    ]
    if _has_time_to_spare(context, favourite):
        bidders = [favourite] if favourite else []
    # With nothing else to try, the favourite is finished whatever that costs.
    bids = [_bids(context, each, price * (each is not favourite or state.trials_left > 0)) for each in bidders]
    won = auction(bids, secured, max(resources.total / state.spec.folds, context.least))
    finalists = tuple(
        Finalist(each.trial.id, bid.size, bid.forecast.step, bid.forecast.score)
        for each, bid in zip(bidders, won, strict=True)
        if bid is not None
    )
    hopeful = {each.trial.id for each, predicted in candidates if predicted.optimistic >= best.score}
    reserves = (
        each.id for each in _promotable(state, forecast) if each.id in hopeful or _is_too_early_to_judge(forecast, each)
    )
    lifetime = max(
        min(_LIFETIME_SHARES[0] * context.left, _LIFETIME_SHARES[1] * elapsed), context.restart / 2, elapsed / 1000
    )
    places, why = int(2 * resources.total / context.least), _explain(context, best, price, finalists)
    return PlanMade(now, now + lifetime, forecast, best.score, finalists, tuple(islice(reserves, places)), why)


def _has_time_to_spare(context: ForecastContext, favourite: Candidate | None) -> bool:
    """Whether the number of trials limits the sweep, and not the time.

    The user then wants it over soon, so only the favourite is a finalist, and the rungs decide about the rest.
    """
    if context.state.trials_left and context.left < math.inf:
        return False
    return favourite is None or favourite.at_size(context.least)[1] < context.left


def _is_too_early_to_judge(forecast: SweepForecast, trial: Trial) -> bool:
    """A forecast needs a slope, so a trial must first have trained for twice the steps of the first rung."""
    return trial.step < max(forecast.judged_from, 2 * forecast.first_step)


def hopeless(state: SweepState, plan: PlanMade, trial: Trial, now: float) -> Why | None:
    """Why the trial should leave, if even an optimistic forecast of its score is below the best expected one."""
    if trial.score in (None, DIVERGED) or _is_too_early_to_judge(plan.forecast, trial):
        return None
    predicted = Candidate(ForecastContext(state, plan.forecast, now), trial).as_a_winner()
    if predicted.step == trial.step:
        return Why(
            "OutOfTime", f"It could not finish another step in {trial_forecast.seconds_to_plan(state, now):.0f} s."
        )
    # The leader is exempt, since the bar may be its own earlier forecast. The exception is when new trials could use
    # its GPU before a deadline.
    keeps_its_place = trial is state.leader and not (state.trials_left and state.seconds_left(now) is not None)
    if keeps_its_place or predicted.optimistic >= plan.bar:
        return None
    return Why(
        "CannotCatchUp",
        f"It had {state.show(trial.score)} by step {trial.step}. Its optimistic forecast was "
        f"{state.show(predicted.optimistic)} by step {predicted.step}, "
        f"below the best expected score of {state.show(plan.bar)}.",
    )


def unbeaten(state: SweepState, plan: PlanMade, trial: Trial, now: float) -> Why | None:
    """Why the trial goes on whatever its forecast, if it is the best at its rung and no new trial can start.

    A forecast from so few curves is too weak to rule it out.
    """
    if state.trials_left:
        return None
    rung = len(trial.rung_scores) - 1
    here = state.rungs(trial)[rung]
    if here.rank(trial.entry(rung)) or any(len(each.rung_scores) <= rung for each in state.active.values()):
        return None
    context = ForecastContext(state, plan.forecast, now)
    if not _has_time_to_spare(context, Candidate(context, trial)):
        return None
    had = f"Its {state.show(trial.rung_scores[rung])} was the best at step {here.step}"
    return Why("Unbeaten", f"{had}. No new trial could start, and there was time to finish it.")


def passes(state: SweepState, forecast: SweepForecast, trial: Trial, rung: int) -> bool:
    here = state.rungs(trial)[rung]
    places = len(here.entries) // state.spec.scheduler.reduction_factor
    return here.step < forecast.judged_from or here.rank(trial.entry(rung)) < places


def _promotable(state: SweepState, forecast: SweepForecast) -> Iterator[Trial]:
    for index, rung in reversed(list(enumerate(state.brackets[0].rungs))):
        for _, id in rung.paused:
            if not passes(state, forecast, state.trials[id], index):
                break
            yield state.trials[id]


def _shortlist(context: ForecastContext) -> list[Candidate]:
    state = context.state
    ids = {standing[2] for standing in state.leaderboard[:_SHORTLIST]} | state.active.keys()
    trials = (state.trials[id] for id in sorted(ids))
    return [
        Candidate(context, each) for each in trials if each.is_alive and each.rung_scores and each.score != DIVERGED
    ]


def _price(context: ForecastContext, step_to_match: int, elapsed: float) -> float:
    """What one GPU-second of trying new parameters is expected to add to the best score."""
    state, forecast = context.state, context.forecast
    step_seconds = max(state.timings.step_seconds({}) or 0.0, 1e-9)
    spare = context.left - context.restart - forecast.judged_from * step_seconds / context.speedup(context.least)
    if spare <= 0:
        return 0.0
    trained = max(
        spare * context.speedup(context.least), (spare - context.restart) * context.speedup(context.winners_size)
    )
    reach = min(forecast.judged_from + trained / step_seconds, step_to_match)
    lateness = (gained_by(forecast, step_to_match) - gained_by(forecast, reach)) / forecast.spread
    price = (
        _WORTH_OF_SEARCH
        * forecast.spread
        / (elapsed * state.spec.resources.total)
        * math.exp(-max(0.0, lateness) / _LATENESS)
    )
    if not state.trials_left:
        return _WORTH_AFTER_LAST_TRIAL * price
    growth = 1.0 if context.left == math.inf else context.left / elapsed
    return price * math.log1p(growth) / growth


def _bids(context: ForecastContext, candidate: Candidate, price: float) -> list[Bid]:
    state, trial = context.state, candidate.trial
    resizable = context.plans_sizes and can_resize(state, trial)
    bids = []
    for size in sizes_to_consider(state, trial, context.now) if resizable else [context.least]:
        predicted, seconds = candidate.at_size(size)
        bids.append(
            Bid(size, predicted, size * (price * seconds * state.spec.folds + _LEAST_GAIN * context.forecast.spread))
        )
        if predicted.step >= context.forecast.last_step and size >= trial.size:
            break
    return bids


def sizes_to_consider(state: SweepState, trial: Trial, now: float) -> list[float]:
    """The trial's present size, and those of 1, 2, 3, 4, 6, 8, 12 and so on that are allowed."""
    resources = state.spec.resources
    most = min(sizes.largest(resources), trial.size if now < state.grow_after else state.largest_to_ask(now))
    steps = (base << power for power in range(int(most).bit_length()) for base in (1, 3))
    return sorted({sizes.fit(resources, size) for size in (0, trial.size, most, *(s for s in steps if s < most))})


def _explain(context: ForecastContext, best: TrialForecast, price: float, finalists: tuple[Finalist, ...]) -> Why:
    state, forecast = context.state, context.forecast
    when = "With no deadline" if context.left == math.inf else f"With {context.left:.0f} s left"
    chosen = ", ".join(f"trial {each.trial} at size {each.size:g}" for each in finalists) or "none"
    return Why(
        "Planned",
        f"{when}, the best forecast was {state.show(best.score)} by step {best.step}, and a GPU-minute of new trials "
        f"was worth {60 * price:.2g}. Trials were judged from step {forecast.judged_from}. Finalists: {chosen}.",
    )
