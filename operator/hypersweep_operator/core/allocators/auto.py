"""The default allocator: give finalists their planned sizes, and idle GPUs to trials that repay the restart."""

import math

from hypersweep_operator.core import sizes
from hypersweep_operator.core.allocators.base import Allocator, Resize, Room, steps_at_size
from hypersweep_operator.core.planning import claims
from hypersweep_operator.core.planning.plan import sizes_to_weigh
from hypersweep_operator.core.records import Why
from hypersweep_operator.core.schedulers.base import Resume, Work
from hypersweep_operator.core.state import Trial


class AutoAllocator(Allocator):
    def start_size(self, room: Room, work: Work) -> float | None:
        state = room.state
        if isinstance(work, Resume) and (finalist := claims.finalists(state).get(work.trial.id)):
            size = claims.size_for(state, finalist, room.now)
            return size if size <= room.free + sizes.SLACK else None
        least = sizes.smallest(state.spec.resources)
        return least if least + claims.owed(state, room.now) <= room.free + sizes.SLACK else None

    def resizes(self, room: Room) -> list[Resize]:
        state = room.state
        least, owed = sizes.smallest(state.spec.resources), claims.owed(state, room.now)
        if not owed and room.free <= sizes.SLACK and all(trial.size <= least for trial in state.active.values()):
            return []
        return _for_the_plan(room, owed) or ([] if owed or room.waiting_trials else _for_idle_room(room))


def _for_the_plan(room: Room, owed: float) -> list[Resize]:
    """A trial gives up what it has beyond the plan only if others can use it. One grows once, when all is free."""
    state, free = room.state, room.free
    finalists, least = claims.finalists(state), sizes.smallest(state.spec.resources)
    planned = {
        trial.id: claims.size_for(state, finalists[trial.id], room.now) if trial.id in finalists else least
        for trial in room.resizable
    }
    resizes = []
    if grown := [trial for trial in room.resizable if trial.size > planned[trial.id]]:
        needed = min(owed + room.waiting_trials * least, state.spec.resources.total)
        for trial in sorted(grown, key=lambda trial: (trial.scores[-1:], -trial.id)):
            if needed > free + sizes.SLACK:
                size = max(planned[trial.id], sizes.fit(state.spec.resources, trial.size + free - needed))
                detail = f"Other trials could use {needed:g} of the pool, and {free:g} was free."
                resizes.append(Resize(trial, size, Why("RoomNeeded", detail)))
                free += trial.size - size
    for trial in room.resizable:
        if 0 < planned[trial.id] - trial.size <= free + sizes.SLACK and trial.id in finalists:
            resizes.append(Resize(trial, planned[trial.id], claims.explain(state, finalists[trial.id])))
            free -= planned[trial.id] - trial.size
    return resizes


def _for_idle_room(room: Room) -> list[Resize]:
    """Even shares, best trial first. A trial shrinks here if more GPUs have turned out to be slower."""
    state, free, restart = room.state, room.free, room.state.timings.restart_seconds
    trials = sorted(
        filter(steps_at_size, room.resizable), key=lambda trial: (trial.scores[-1:], -trial.id), reverse=True
    )
    resizes = []
    for place, trial in enumerate(trials):
        most = trial.size + min(free, math.ceil(free / (len(trials) - place))) + sizes.SLACK
        allowed = (size for size in sizes_to_weigh(state, trial, room.now) if size <= most)
        size = max(allowed, key=state.timings.speedup, default=trial.size)
        if size != trial.size and (saved := _seconds_saved(room, trial, size)) > restart:
            detail = f"It was expected to save {saved:.3g} s, for a restart of {restart:.3g} s."
            resizes.append(Resize(trial, size, Why("RestartRepaid", detail)))
            free -= size - trial.size
    return resizes


def _seconds_saved(room: Room, trial: Trial, size: float) -> float:
    """On the steps that it is sure to train. With no end in sight, a trial is taken to be half way."""
    state, timings = room.state, room.state.timings
    finalist = claims.finalists(state).get(trial.id)
    end = finalist.step if finalist else state.next_rung_step(trial) or state.spec.scheduler.max_steps or 2 * trial.step
    seconds = (end - trial.step) * (timings.step_seconds(trial.paces) or 0.0) / timings.speedup(trial.size)
    left = state.seconds_left(room.now)
    return min(seconds, math.inf if left is None else left) * (1 - timings.speedup(trial.size) / timings.speedup(size))
