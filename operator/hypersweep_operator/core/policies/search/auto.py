"""The default sampler: the upper confidence bound of a small Gaussian process that needs no fitting.

A sweep that stops trials early asks for hundreds of suggestions from noisy scores. There a trend along each
parameter, which also says how much that parameter matters, does as well as a fitted kernel in a few milliseconds.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from hypersweep_operator.api.parameters import Params
from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.core.model.suggestion import SuggestionRequest, TrialHistory
from hypersweep_operator.core.policies.search.dimensions import Floats, Indices
from hypersweep_operator.core.policies.search.history import History, history_of
from hypersweep_operator.core.policies.search.space import Space, once_per_spec

_FEWEST_RESULTS = 5
# People choose ranges to hold the best value, so the first trials keep to this middle share of each.
_CENTRAL_TRIALS, _CENTRAL_SHARE = 16, 0.7
_EDGE_PENALTY = 11.0
_MOST_TRIALS, _MOST_RESULTS, _MOST_PENDING = 192, 48, 32
_CANDIDATES, _NEARBY, _LEADERS, _PROPOSALS = 384, 96, 5, 32
_OPTIMISM = 1.5
# The kernel's variances: a constant, a slope and a bend along each parameter, and a smooth remainder of 1.
_CONSTANT, _SLOPE, _BEND = 0.3, 0.4, 0.3
# The smooth remainder's length scale. It is multiplied by the square root of the number of dimensions.
_LENGTH_SCALE = 0.195
_NOISE = 0.2
# What the trend alone leaves unexplained.
_TREND_NOISE = 0.7
# The share of a target that is the score itself and not its rank, so that one outstanding trial stands out.
_UNRANKED = 0.3


class _CachingSpace(Space):
    """A space that caches encoded trials. Encoding them all again would be most of a suggestion's cost."""

    def __init__(self, spec: SweepSpec) -> None:
        super().__init__(spec.parameters)
        # Holding on to the parameters keeps their id from being used again.
        self._rows: dict[int, tuple[Params, Floats]] = {}

    def encode(self, trials: Sequence[Params]) -> Floats:
        rows = self._rows = self._rows if len(self._rows) < 8 * _MOST_TRIALS else {}
        if new := [params for params in trials if id(params) not in rows]:
            rows.update((id(params), (params, row)) for params, row in zip(new, super().encode(new), strict=True))
        return np.array([rows[id(params)][1] for params in trials]).reshape(len(trials), len(self))


_caching_space_of = once_per_spec(_CachingSpace)


def propose(request: SuggestionRequest, space: Space, rng: np.random.Generator) -> Iterator[Params]:
    history = history_of(replace(request, past_trials=_trials_to_model(request)), _caching_space_of(request.spec))
    ranges = [
        column
        for column, side in enumerate(space.dimensions)
        if column not in space.choices and space.parameters[side.name].distribution == "uniform"
    ]
    if not history.is_informative(_FEWEST_RESULTS):
        if len(request.past_trials) < _CENTRAL_TRIALS:
            point = rng.random(len(space))
            point[ranges] = 0.5 + (point[ranges] - 0.5) * _CENTRAL_SHARE
            yield space.decode(point)
        return
    order = np.argsort(-history.ranks, kind="stable")
    points = _candidates(history.points[order[:_LEADERS]], space, rng)
    # Snapping points to a range's steps is slow and barely changes the prediction, so only choices and conditions get
    # it.
    snapped = space.snap(points) if space.choices or any(each.when for each in space.parameters.values()) else points
    # The variance is greatest in the corners, which would otherwise draw the first suggestions.
    off_centre = 12 * np.nansum((snapped[:, ranges] - 0.5) ** 2, axis=1) / len(space)
    bounds = _upper_bounds(history, _rows(order, rng), snapped, space) - _EDGE_PENALTY * off_centre / (len(order) + 8)
    for row in np.argsort(-bounds, kind="stable")[:_PROPOSALS]:
        yield space.decode(points[row])


def _trials_to_model(request: SuggestionRequest) -> list[TrialHistory]:
    """A bounded sample of the past trials. Those that are too early to judge are passed on without their scores."""
    trials = request.past_trials
    if len(trials) > _MOST_TRIALS:
        third = _MOST_TRIALS // 3
        best = heapq.nlargest(
            third, (each for each in trials if each.score is not None), key=lambda each: each.score or 0.0
        )
        kept = {each.trial: each for each in (*trials[:: len(trials) // third], *best, *trials[-third:])}
        trials = [kept[id] for id in sorted(kept)]
    return [
        TrialHistory(each.trial, each.params, each.outcome)
        if each.steps and each.steps[-1] < request.judged_from and each.outcome in ("running", "paused")
        else each
        for each in trials
    ]


def _rows(best_first: Indices, rng: np.random.Generator) -> Indices:
    """The best results, and as many again from all along the rest."""
    half = _MOST_RESULTS // 2
    if len(best_first) <= _MOST_RESULTS:
        return best_first
    spread = half + ((np.arange(half) + rng.random(half)) * (len(best_first) - half) / half).astype(int)
    return np.concatenate([best_first[:half], best_first[spread]])


def _candidates(leaders: Floats, space: Space, rng: np.random.Generator) -> Floats:
    points = rng.random((_CANDIDATES, len(space)))
    centres = leaders[rng.integers(len(leaders), size=_NEARBY)]
    centres = np.where(np.isnan(centres), points[:_NEARBY], centres)
    spreads = 0.3 * 0.1 ** rng.random((_NEARBY, 1))
    nearby = np.clip(centres + spreads * rng.standard_normal(centres.shape), 0, 1)
    for column in space.choices:
        nearby[:, column] = np.where(rng.random(_NEARBY) < spreads[:, 0], points[:_NEARBY, column], centres[:, column])
    points[:_NEARBY] = nearby
    return points


def _targets(history: History) -> Floats:
    normal: Floats = ndtri(history.ranks)
    scores = np.clip(history.scores, -1e100, 1e100)
    lead = np.maximum(scores - np.sort(scores)[len(scores) // 2], 0)
    targets: Floats = (1 - _UNRANKED) * normal + _UNRANKED * (lead - lead.mean()) / (lead.std() or 1)
    return targets


def _upper_bounds(history: History, rows: Indices, candidates: Floats, space: Space) -> Floats:
    """The upper confidence bound of each candidate.

    Running trials lower the uncertainty around them, which sends the next suggestion elsewhere.
    """
    pending = history.pending[-_MOST_PENDING:]
    targets, results, known = _targets(history)[rows], len(rows), len(rows) + len(pending)
    places, trends = _features(np.vstack([history.points[rows], pending, candidates]), known, space)
    relevance = _relevance(trends[:results], targets, places.shape[1])
    places, trends = places * relevance[: places.shape[1]], trends * relevance
    lengths = (places**2).sum(axis=1)
    gaps = (lengths[:, None] + lengths[:known] - 2 * places @ places[:known].T) / (2 * len(space))
    kernel = _CONSTANT + trends @ trends[:known].T + np.exp(-gaps / _LENGTH_SCALE**2)
    whiten = np.linalg.inv(np.linalg.cholesky(kernel[:known] + _NOISE * np.eye(known)))
    weights = kernel[known:] @ whiten.T
    means = weights[:, :results] @ (whiten[:results, :results] @ targets)
    variances = _CONSTANT + 1 + (trends[known:] ** 2).sum(axis=1) - (weights**2).sum(axis=1)
    bounds: Floats = means + _OPTIMISM * np.sqrt(np.maximum(variances, 0))
    return bounds


def _relevance(trends: Floats, targets: Floats, coordinates: int) -> Floats:
    """A weight for each term of the trend: a parameter matters as much as its slope and curvature explain."""
    weights = trends.T @ np.linalg.solve(trends @ trends.T + _CONSTANT + _TREND_NOISE * np.eye(len(trends)), targets)
    slopes, bends = weights[:coordinates], weights[coordinates:]
    effects = np.hypot(slopes, np.pad(bends, (0, coordinates - len(bends))))
    scales = np.sqrt(effects / (effects.mean() or 1))
    return np.concatenate([scales, scales[: len(bends)]])


def _features(points: Floats, known: int, space: Space) -> tuple[Floats, Floats]:
    """Coordinates for distances, and terms for the trend. An absent number stands in the middle."""
    numbers = points[:, [column for column in range(len(space)) if column not in space.choices]] - 0.5
    numbers[np.isnan(numbers)] = 0
    columns = [numbers]
    for column in space.choices:
        units = points[:, column]
        tried = units[:, None] == np.unique(units[:known])
        columns.append(np.column_stack([tried, ~tried.any(axis=1)]) / math.sqrt(6))
    places = np.hstack(columns)
    trends = np.hstack([math.sqrt(12 * _SLOPE) * places, math.sqrt(5 * _BEND) * (6 * numbers**2 - 0.5)])
    return places, trends / math.sqrt(len(space))
