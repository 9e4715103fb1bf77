"""Exponential back-off, for everything in the operator that is tried again."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Backoff:
    """Waits `first` seconds after one failure, and twice as long after each further one, up to `longest`."""

    first: float
    longest: float

    def after(self, failures: int) -> float:
        """How long to wait after this many failures in a row. After none, there is no wait."""
        return 0.0 if failures < 1 else min(self.first * 2.0 ** min(failures - 1, 64), self.longest)
