"""Sets how often agents may report, so that the operator's commits and requests stay within what it can handle.

Reports to one sweep are batched into shared commits, so even a huge sweep needs a bounded number of commits a second.
Each further sweep needs commits of its own. With many sweeps or many workers, agents are asked to send fewer, larger
requests. Then a report that waits for a decision, as at a rung, does not queue behind reports that only extend a
learning curve.
"""

_INTERVAL = 1.0
_LONGEST_INTERVAL = 15.0
# How many commits and requests a second may go to reports that wait for no decision.
_COMMITS_PER_SECOND, _REQUESTS_PER_SECOND = 32, 64


class WriteBudget:
    def __init__(self) -> None:
        self._workers: dict[str, int] = {}
        self._commits = self._requests = 0
        """For each second, if every worker reported that often."""

    def note(self, sweep: str, workers: int) -> None:
        before = self._workers.pop(sweep, 0)
        if workers:
            self._workers[sweep] = workers
        self._requests += workers - before
        self._commits += min(workers, _COMMITS_PER_SECOND) - min(before, _COMMITS_PER_SECOND)

    @property
    def report_interval(self) -> float:
        needed = max(self._commits / _COMMITS_PER_SECOND, self._requests / _REQUESTS_PER_SECOND)
        return min(max(_INTERVAL, needed), _LONGEST_INTERVAL)

    @property
    def is_busy(self) -> bool:
        return self.report_interval > 2 * _INTERVAL
