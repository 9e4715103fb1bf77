"""Bayesian optimisation: expected improvement under a Gaussian process with a Matérn 5/2 kernel."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from hypersweep_operator.api.parameters import Params
from hypersweep_operator.core.model.suggestion import SuggestionRequest
from hypersweep_operator.core.policies.search.dimensions import Floats, Indices
from hypersweep_operator.core.policies.search.history import History, history_of
from hypersweep_operator.core.policies.search.space import Space, fill_absent

_RANDOM_TRIALS = 10
_MOST_RESULTS = 300
_MOST_FITTED = 100
_MOST_PENDING = 64
_MOST_LEVELS = 16
_MOST_LENGTH_SCALES = 48
_FIT_EVALUATIONS = 20
_WIDEST_GAP = 30
_MARGIN = 0.01
# Where the model expects less than this, in standard deviations of the scores, a random draw teaches more.
_LEAST_GAIN = 1e-6
_CANDIDATES = 512
_LEADERS = 8
_REFINEMENTS = (0.2, 0.07, 0.02)
_PROPOSALS = 64


def propose(request: SuggestionRequest, space: Space, rng: np.random.Generator) -> Iterator[Params]:
    history = history_of(request, space)
    if not history.is_informative(_RANDOM_TRIALS):
        return
    model = _Model(space, history)
    incumbents = fill_absent(history.points[np.argsort(-history.ranks, kind="stable")[:_LEADERS]], rng)
    points = rng.random((_CANDIDATES, len(space)))
    gains = model.expected_improvement(points)
    for spread in _REFINEMENTS:
        leaders = np.vstack([incumbents[: _LEADERS // 2], points[np.argsort(-gains)[:_LEADERS]]])
        nearby = _neighbours(leaders, spread, space, rng)
        points, gains = np.vstack([points, nearby]), np.concatenate([gains, model.expected_improvement(nearby)])
    _, distinct = np.unique(np.nan_to_num(space.snap(points), nan=-1), axis=0, return_index=True)
    for row in distinct[np.argsort(-gains[distinct], kind="stable")[:_PROPOSALS]]:
        if gains[row] >= _LEAST_GAIN:
            yield space.decode(points[row])


def _neighbours(leaders: Floats, spread: float, space: Space, rng: np.random.Generator) -> Floats:
    centres = leaders[rng.integers(len(leaders), size=_CANDIDATES)]
    # In many dimensions a step along all of them at once is almost never a step up.
    moved = rng.random(centres.shape) < max(4 / len(space), 0.2)
    points = np.clip(centres + moved * rng.normal(0, spread, centres.shape), 0, 1)
    for column in space.choices:
        points[:, column] = np.where(rng.random(_CANDIDATES) < spread, rng.random(_CANDIDATES), centres[:, column])
    return points


class _Model:
    def __init__(self, space: Space, history: History) -> None:
        self._space = space
        rows = history.sample(_MOST_RESULTS)
        self._levels: dict[int, Indices] = {}
        for column, choice in space.choices.items():
            units = history.points[rows, column]
            counts = np.bincount(choice.index(units[~np.isnan(units)]), minlength=choice.levels)
            self._levels[column] = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        fitted, warped = history.sample(_MOST_FITTED), _warped(history.scores)
        warped = (warped - warped[rows].mean()) / (warped[rows].std() or 1)
        kernel = _fit_kernel(self._features(history.points[fitted]), warped[fitted])
        features, targets = self._features(history.points[rows]), warped[rows]
        # Left in the kernel, noise would count as something that another trial could find out.
        self._process = GaussianProcessRegressor(kernel.k1, alpha=kernel.k2.noise_level, optimizer=None)
        self._best = float(self._process.fit(features, targets).predict(features).max())
        if len(history.pending):
            # A running trial is taken to come out somewhat below expectation, which sends the next one elsewhere.
            pending = self._features(history.pending[-_MOST_PENDING:])
            mean, deviation = self._process.predict(pending, return_std=True)
            lies = np.minimum(mean - deviation, self._best)
            self._process.fit(np.vstack([features, pending]), np.concatenate([targets, lies]))

    def expected_improvement(self, points: Floats) -> Floats:
        mean, deviation = self._process.predict(self._features(self._space.snap(points)), return_std=True)
        margin = (mean - self._best - _MARGIN) / np.maximum(deviation, 1e-9)
        gains: Floats = deviation * (margin * ndtr(margin) + np.exp(-(margin**2) / 2) / math.sqrt(2 * math.pi))
        return gains

    def _features(self, points: Floats) -> Floats:
        """An absent number stands in the middle. A choice is one-hot over its most tried values."""
        columns = []
        for column, units in enumerate(points.T):
            if choice := self._space.choices.get(column):
                levels = np.where(np.isnan(units), -1, choice.index(units))
                columns.append((levels[:, None] == self._levels[column]) * math.sqrt(0.5))
            else:
                columns.append(np.nan_to_num(units, nan=0.5)[:, None])
        return np.hstack(columns)


def _warped(scores: Floats) -> Floats:
    """Rescales scores: linear near the best and logarithmic far from it, so that no huge loss flattens the rest.

    The first trials set where the scale bends, since later ones cluster round the best and would turn it into a spike.
    """
    halves = np.nan_to_num(scores) / 2
    gaps = halves.max() - halves
    behind = gaps[(gaps > 0) & np.isfinite(scores)]
    if not len(behind):
        return np.where(gaps > 0, -1.0, 0.0)
    bend = min(np.quantile(behind[:16], 0.25, method="lower"), np.quantile(behind, 0.75, method="lower"))
    widest = min(float(behind.max()), _WIDEST_GAP * float(bend))
    warped: Floats = -np.log1p(np.minimum(gaps, widest) / bend)
    return warped


def _fit_kernel(features: Floats, targets: Floats) -> Any:
    """The most probable kernel under log-normal priors: on a few dozen points, the likelihood alone overfits."""
    width = features.shape[1]
    scales = np.full(width if width <= _MOST_LENGTH_SCALES else 1, 0.25 * math.sqrt(width))
    kernel = ConstantKernel(1, (0.01, 100)) * Matern(scales, (0.01, 100), nu=2.5) + WhiteKernel(0.02, (1e-4, 2))
    process = GaussianProcessRegressor(kernel, optimizer=None).fit(features, targets)
    centre = kernel.theta
    precision = np.append(np.ones(len(centre) - 1), 0.25)

    def negative_log_posterior(theta: Floats) -> tuple[float, Floats]:
        likelihood, slope = process.log_marginal_likelihood(theta, eval_gradient=True, clone_kernel=False)
        return float(precision @ (theta - centre) ** 2 / 2 - likelihood), precision * (theta - centre) - slope

    options = {"maxfun": _FIT_EVALUATIONS, "ftol": 1e-4}
    found = minimize(negative_log_posterior, centre, jac=True, method="L-BFGS-B", bounds=kernel.bounds, options=options)
    return kernel.clone_with_theta(found.x)
