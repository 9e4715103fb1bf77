"""Estimates how much each parameter mattered, by permutation importance in a random forest."""

from dataclasses import dataclass

import numpy as np

from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.core.policies.search.space import space_of

FEWEST_TRIALS = 10
_MOST_TRIALS = 1000


@dataclass(frozen=True, slots=True)
class Importance:
    shares: dict[str, float]
    """Largest first. They add up to 1."""
    explained: float
    """The forest's R squared on trials that each tree did not see."""


def importance_of(state: SweepState) -> Importance | None:
    """The forest predicts ranks, not scores, so that one diverged trial cannot outweigh the rest."""
    scored = [trial for trial in state.trials if trial.score is not None]
    scored = scored[:: max(1, -(-len(scored) // _MOST_TRIALS))]
    space = space_of(state.spec)
    if len(scored) < FEWEST_TRIALS or not len(space) or len({trial.score for trial in scored}) == 1:
        return None
    from scipy.stats import rankdata
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.inspection import permutation_importance

    points = np.nan_to_num(space.encode([trial.params or {} for trial in scored]), nan=-1)
    ranks = rankdata([trial.score for trial in scored])
    forest = RandomForestRegressor(50, min_samples_leaf=2, oob_score=True, random_state=0).fit(points, ranks)
    losses = permutation_importance(forest, points, ranks, n_repeats=3, random_state=0).importances_mean.clip(0)
    if not losses.sum():
        return None
    shares = {side.name: float(loss / losses.sum()) for side, loss in zip(space.dimensions, losses, strict=True)}
    return Importance(dict(sorted(shares.items(), key=lambda each: -each[1])), max(0.0, forest.oob_score_))
