"""Detects ranks that report different scores, as when each evaluates only its part of the validation set."""

from __future__ import annotations

import contextlib
import math
import struct
from pathlib import Path

from hypersweep._trial.assignment import Assignment
from hypersweep._trial.ranks import Ranks

# Ranks that score different samples show it within a few steps, and a comparison is too slow for every quick step.
COMPARED_STEPS = 32
# Half-precision kernels can flip a few predictions in a large validation set.
TOLERANCE = 1e-3


class RankScores:
    """Each rank posts its score and then reads the others'. The later of two ranks sees both, so none has to wait."""

    def __init__(self, ranks: Ranks, assignment: Assignment) -> None:
        self._ranks, self._metric = ranks, assignment.metric
        self._folder = _shared_folder(assignment)
        self._left = COMPARED_STEPS

    def disagreement(self, step: int, value: float | None, *, final: bool) -> str | None:
        """An error message, if another rank has reported a different value for this step."""
        ranks = self._ranks
        if value is None or (self._left <= 0 and not final):
            return None
        self._left -= 1
        # The store goes when rank 0 exits, and the folder may be full.
        with contextlib.suppress(RuntimeError, OSError):
            self._post(f"{step}-{ranks.rank}", value)
            for other in range(1, ranks.count) if ranks.rank == 0 else (0,):
                theirs = self._read(f"{step}-{other}")
                if theirs is not None and not math.isclose(value, theirs, rel_tol=TOLERANCE, abs_tol=1e-9):
                    (low, first), (high, second) = sorted([(ranks.rank, value), (other, theirs)])
                    return (
                        f"At step {step}, rank {low} reported {self._metric} {first:.6g} and rank {high} reported "
                        f"{second:.6g}, so each seems to score only its own part of the data. Combine the parts "
                        "before report(), as with torch.distributed.all_reduce or Elastic.mean. If rank 0 alone has "
                        "the whole score, call report() on rank 0 only."
                    )
        return None

    def _post(self, key: str, value: float) -> None:
        if self._ranks.together:
            # The store can be read without blocking only as integers, of which 0 means absent.
            self._ranks.store.add(f"hypersweep/score-{key}", struct.unpack("q", struct.pack("d", value))[0] ^ 1)
        elif self._folder is not None:
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / key).write_text(f"{value!r}\n")

    def _read(self, key: str) -> float | None:
        if self._ranks.together:
            bits = self._ranks.store.add(f"hypersweep/score-{key}", 0)
            return float(struct.unpack("d", struct.pack("q", bits ^ 1))[0]) if bits else None
        if self._folder is None or not (self._folder / key).exists():
            return None
        text = (self._folder / key).read_text()
        return float(text) if text.endswith("\n") else None


def _shared_folder(assignment: Assignment) -> Path | None:
    """Where ranks with no process group post their scores. It is on the sweep's volume if they are in several pods."""
    if assignment.members > 1 and assignment.storage is not None and "://" not in assignment.storage:
        return Path(assignment.storage, assignment.folder, "rank-scores")
    return None if assignment.socket is None else Path(assignment.socket).with_name("rank-scores")
