"""NNLO's genetic search, without a barrier: a child is bred from the latest trials that have results."""

from collections.abc import Iterator

import numpy as np

from hypersweep_operator.api.base import seconds
from hypersweep_operator.api.parameters import Params
from hypersweep_operator.core.model.suggestion import SuggestionRequest
from hypersweep_operator.core.policies.search.dimensions import Floats, Indices
from hypersweep_operator.core.policies.search.history import History, history_of
from hypersweep_operator.core.policies.search.space import Space

_PROPOSALS = 16
_HALFWAY_GENERATION = 5
_LATEST_PROGRESS = 0.9


def propose(request: SuggestionRequest, space: Space, rng: np.random.Generator) -> Iterator[Params]:
    size = request.spec.search.population
    history = history_of(request, space)
    if not history.is_informative(2) or history.borrowed + len(request.past_trials) < size:
        return
    members = population(history, size)
    for _ in range(_PROPOSALS):
        parents = sorted((_tournament(history, members, rng) for _ in range(2)), key=lambda row: history.ranks[row])
        worse, better = history.points[parents]
        yield space.decode(mutate(cross(better, worse, space, rng), progress(request), space, rng))


def population(history: History, size: int) -> Indices:
    """The best fifth so far, which are not trained again, then the latest trials, then an earlier sweep's best."""
    by_rank = np.argsort(-history.ranks, kind="stable")
    latest = np.arange(len(by_rank) - 1, history.borrowed - 1, -1)
    rows = np.concatenate([by_rank[: max(size // 5, 1)], latest[:size], by_rank[:size]])
    return np.array(list(dict.fromkeys(rows.tolist()))[:size])


def progress(request: SuggestionRequest) -> float:
    """The share of the sweep that is over, by the budget that will end it first. Mutations shrink as it grows."""
    budget, size = request.spec.budget, request.spec.search.population
    generation = len(request.past_trials) // size
    shares = []
    if budget.trials:
        shares.append(generation * size / budget.trials)
    if budget.duration and seconds(budget.duration) and request.seconds_left is not None:
        shares.append(max(1 - request.seconds_left / seconds(budget.duration), 0))
    return min(max(shares, default=generation / (generation + _HALFWAY_GENERATION)), _LATEST_PROGRESS)


def cross(better: Floats, worse: Floats, space: Space, rng: np.random.Generator) -> Floats:
    """Numbers go on past the better parent, away from the worse. Choices have no direction, and are inherited."""
    better = np.where(np.isnan(better), np.where(np.isnan(worse), rng.random(len(space)), worse), better)
    worse = np.where(np.isnan(worse), better, worse)
    child = np.clip(better + rng.random(len(space)) * (better - worse), 0, 1)
    for column in space.choices:
        child[column] = (better if rng.random() < 0.75 else worse)[column]
    return child


def mutate(genes: Floats, progress: float, space: Space, rng: np.random.Generator) -> Floats:
    """Moves each number part of the way to one of its bounds. A choice is redrawn with that part as its chance."""
    parts = 1 - rng.random(len(space)) ** ((1 - progress) ** 3)
    mutated: Floats = genes + parts * (rng.integers(2, size=len(space)) - genes)
    for column in space.choices:
        mutated[column] = rng.random() if rng.random() < parts[column] else genes[column]
    return mutated


def _tournament(history: History, members: Indices, rng: np.random.Generator) -> int:
    pair = rng.choice(members, 2, replace=False)
    return int(pair[history.ranks[pair].argmax()])
