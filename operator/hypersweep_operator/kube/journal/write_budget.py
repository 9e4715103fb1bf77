"""Sets how often agents may report, so that many sweeps together stay within the limit on journal writes.

Reports to one sweep are batched into shared commits, so even a huge sweep needs a bounded number of commits a second.
Each further sweep needs commits of its own. With many sweeps, agents are asked to send fewer, larger requests, so that
a report that waits for a decision, as at a rung, does not queue behind reports that only extend a learning curve.
"""

_INTERVAL = 1.0
_LONGEST_INTERVAL = 15.0
# How many commits a second may go to reports that wait for no decision.
_COMMITS_PER_SECOND = 32


class WriteBudget:
    def __init__(self) -> None:
        self._commits: dict[str, int] = {}
        self._total = 0

    def note(self, sweep: str, workers: int) -> None:
        self._total -= self._commits.pop(sweep, 0)
        if workers:
            self._commits[sweep] = min(workers, _COMMITS_PER_SECOND)
            self._total += self._commits[sweep]

    @property
    def report_interval(self) -> float:
        return min(max(_INTERVAL, self._total / _COMMITS_PER_SECOND), _LONGEST_INTERVAL)

    @property
    def is_busy(self) -> bool:
        return self._total > 2 * _COMMITS_PER_SECOND
