"""The default allocator: give idle GPUs to the best trial that repays the restart."""

from hypersweep_operator.core import sizes
from hypersweep_operator.core.allocators.base import Allocator, Resize, Room, steps_at_size
from hypersweep_operator.core.allocators.idle import make_room
from hypersweep_operator.core.records import Why


class AutoAllocator(Allocator):
    def resizes(self, room: Room) -> list[Resize]:
        if room.free <= sizes.SLACK or room.waiting_trials:
            return make_room(room)
        state, timings = room.state, room.state.timings
        for trial in sorted(filter(steps_at_size, room.resizable), key=lambda trial: -trial.scores[-1]):
            size = sizes.fit(state.spec.resources, trial.size + room.free)
            steps = (state.next_rung_step(trial) or 2 * trial.step) - trial.step
            work = steps * (timings.step_seconds(trial.paces) or 0)
            saved = work / timings.speedup(trial.size) - work / timings.speedup(size)
            if saved > timings.restart_seconds:
                detail = f"It was expected to save {saved:.0f} s, for a restart of {timings.restart_seconds:.0f} s."
                return [Resize(trial, size, Why("RestartRepaid", detail))]
        return []
