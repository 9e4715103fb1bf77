"""How sweeps share the journal's bytes a second.

One sweep's reports share their commits, so it needs only so many however large it is. Each further sweep needs
commits of its own. Asking agents for fewer, larger requests keeps verdicts from queueing behind curves.
"""

_INTERVAL = 1.0
_LONGEST_INTERVAL = 15.0
# The commits a second that reports which need no verdict may cause.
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
