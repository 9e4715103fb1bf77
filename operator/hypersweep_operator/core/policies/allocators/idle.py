"""The `uniform`, `top-job`, `random` and `softmax` allocators: they give out idle GPUs, whatever a restart costs.

A trial gives them back only when other trials need them, so that noise in the ranking causes no restart.
"""

import math
from dataclasses import dataclass

from hypersweep_operator.core.engine.allocator import Allocator, Capacity, Resize, can_resize, steps_at_size
from hypersweep_operator.core.engine.scheduler import Resume, Work
from hypersweep_operator.core.model import sizes
from hypersweep_operator.core.model.records import Why
from hypersweep_operator.core.model.trial import Trial
from hypersweep_operator.core.policies.allocators import shares


def shrink_for_waiting_trials(capacity: Capacity) -> list[Resize]:
    """Shrink grown trials, the worst first, until the waiting trials fit."""
    resources = capacity.state.spec.resources
    least = sizes.smallest(resources)
    grown = [trial for trial in capacity.resizable if trial.size > least]
    needed = capacity.waiting_trials * least - capacity.free if grown else 0
    resizes = []
    for trial in sorted(grown, key=lambda trial: (trial.scores[-1:], -trial.id)):
        if needed > sizes.SLACK:
            size = sizes.fit(resources, trial.size - needed)
            resizes.append(
                Resize(trial, size, Why("RoomNeeded", f"{capacity.waiting_trials} other trials could start."))
            )
            needed -= trial.size - size
    return resizes


@dataclass(frozen=True)
class IdleFiller(Allocator):
    split: shares.Split

    def start_size(self, capacity: Capacity, work: Work) -> float | None:
        least = sizes.smallest(capacity.state.spec.resources)
        idle = capacity.free - capacity.waiting_trials * least
        if not isinstance(work, Resume) or idle <= sizes.SLACK or not can_resize(capacity.state, work.trial):
            return least
        return min(
            self._propose(capacity, [*capacity.resizable, work.trial], idle + least)[work.trial.id], idle + least
        )

    def resizes(self, capacity: Capacity) -> list[Resize]:
        if capacity.free <= sizes.SLACK or capacity.waiting_trials:
            return shrink_for_waiting_trials(capacity)
        proposal = self._propose(capacity, capacity.resizable, capacity.free)
        why = Why("IdleRoom", f"{capacity.free:g} of the pool stood idle, and no other trial could start.")
        # One step at each size, so that a trial makes progress however often the ranking changes.
        ready = {trial.id: trial for trial in capacity.resizable if steps_at_size(trial)}
        return [Resize(ready[id], size, why) for id, size in proposal.items() if id in ready and size > ready[id].size]

    def _propose(self, capacity: Capacity, trials: list[Trial], free: float) -> dict[int, float]:
        pool = free + sum(trial.size for trial in capacity.resizable)
        return shares.propose(capacity.state, self.split, trials, pool, unscored=-math.inf)
