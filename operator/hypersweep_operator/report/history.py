"""Replays a journal for what the final state lacks: how the best score and the pool changed, and when nothing ran."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

from hypersweep_operator.core.model.records import Record, SweepOpened
from hypersweep_operator.core.model.replay import apply, replay
from hypersweep_operator.core.model.summary import best_result


@dataclass(slots=True)
class History:
    """Times count only while the sweep ran. Otherwise the chart of one resumed a day later would be mostly empty."""

    resumptions: list[tuple[float, float]]
    """Each moment at which the sweep began or went on, and how long it had run by then."""
    end: float = 0.0
    pool: list[tuple[float, int]] = field(default_factory=list)
    leads: list[tuple[float, float | None, int]] = field(default_factory=list)
    """When the best score changed, to what, and whose it was."""

    def seconds(self, at: float) -> float:
        index = max(0, bisect_right(self.resumptions, at, key=lambda each: each[0]) - 1)
        since, before = self.resumptions[index]
        limit = self.resumptions[index + 1][1] if index + 1 < len(self.resumptions) else self.end
        return max(0.0, min(before + at - since, limit))

    def pool_seconds(self) -> float:
        ends = [*(at for at, _ in self.pool[1:]), self.end]
        return sum(total * (end - at) for (at, total), end in zip(self.pool, ends, strict=True))


def history_of(records: Sequence[Record], now: float) -> History:
    state = replay(records[:1])
    history = History([(state.started_at, 0.0)], pool=[(0.0, state.spec.resources.total)])
    for record in records[1:]:
        resting = not state.workers and not state.clock.rate
        if resting or (isinstance(record, SweepOpened) and record.was_idle):
            history.resumptions.append((record.at, history.end))
        else:
            history.end += record.at - state.updated_at
        apply(state, record)
        if state.spec.resources.total != history.pool[-1][1]:
            history.pool.append((history.end, state.spec.resources.total))
        if (best := best_result(state)) is not None:
            lead = (state.value(best.score), best.trial.id)
            if not history.leads or history.leads[-1][1:] != lead:
                history.leads.append((history.end, *lead))
    if best_result(state) is None:
        # The chart would show the last of them as the best, although the sweep was halted or its trials excluded.
        history.leads.clear()
    if state.workers or state.clock.rate:
        history.end += now - state.updated_at
    return history
