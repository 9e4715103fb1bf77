"""Works out whether a Python number that a loss is divided by is a constant, or counts this rank's samples.

`loss_sum / 64` and `loss_sum / len(x)` look the same to torch, but only the second divisor must be added up over the
ranks. The two can be told apart by seeing the same division with two numbers of samples: a constant stays the same,
and a count changes in proportion. The second number comes from another rank, an earlier batch or an earlier attempt.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

# The lines of the script that led to a division, and how often they had already done so in the same pass.
Site = tuple[tuple[str, ...], int]


class Meaning(IntEnum):
    """What one rank knows about a divisor."""

    CONSTANT = 0
    COUNT = 1
    TENSOR_SUM = 2
    """It equals a sum that the script took out of a tensor, as with `mask.sum().item()`."""
    MATCHES_A_SIZE = 3
    """Not known yet, but it equals a size of the share, such as `len(x)` or `x.numel()`."""
    MATCHES_NO_SIZE = 4
    AMBIGUOUS = 5
    """Not known yet. It equals the global batch size, and the script could also have computed it from its share."""


class Divisor(NamedTuple):
    """One rank's view of one division."""

    value: float
    meaning: Meaning
    samples: int


class AmbiguousDivisor(Exception):
    """Nothing shows what the divisor means, and the wrong choice would scale the gradient by the number of ranks."""


@dataclass
class DivisorHistory:
    """What has been seen of each division. It is saved in checkpoints, so that a resized trial can use it."""

    latest: dict[Site, tuple[int, float]] = field(default_factory=dict)
    """The number of samples and the divisor, when the division was last seen."""
    is_count: dict[Site, bool] = field(default_factory=dict)

    def observe(self, site: Site, value: float, samples: int) -> None:
        earlier_samples, earlier_value = self.latest.get(site, (samples, value))
        self.latest[site] = samples, value
        if samples != earlier_samples:
            if math.isclose(value / samples, earlier_value / earlier_samples):
                self.is_count[site] = True
            elif value == earlier_value:
                self.is_count.setdefault(site, False)

    def counts_samples(self, site: Site, ranks: Sequence[Divisor]) -> bool:
        """Whether the ranks' divisors must be added up. Every rank gets the same answer."""
        first, meanings = ranks[0], {each.meaning for each in ranks}
        if any(each.value != first.value for each in ranks):
            proportional = all(math.isclose(each.value * first.samples, first.value * each.samples) for each in ranks)
            # A whole number that differs between the ranks counts something of theirs, such as their tokens.
            if proportional or all(math.isclose(each.value, round(each.value, 0), rel_tol=1e-5) for each in ranks):
                self.is_count[site] = True
                return True
            return Meaning.COUNT in meanings or meanings <= {Meaning.TENSOR_SUM, Meaning.MATCHES_A_SIZE}
        if Meaning.COUNT in meanings or meanings == {Meaning.TENSOR_SUM}:
            return True
        if Meaning.CONSTANT in meanings or any(each.samples != first.samples for each in ranks):
            return self.is_count.setdefault(site, False)
        if Meaning.AMBIGUOUS in meanings:
            raise AmbiguousDivisor(
                f"At {site[0][0]}, a sum over the batch is divided by {first.value:g}. That is the global batch size, "
                f"but it could also be computed from a rank's {first.samples} samples, and the two give different "
                "gradients. Use a mean in place of the sum, or divide by a tensor such as torch.tensor(batch_size), "
                "or set spec.resources.perTrial.min to 1."
            )
        return Meaning.MATCHES_NO_SIZE not in meanings

    def state_dict(self) -> dict[str, object]:
        return dict(vars(self))

    def load_state_dict(self, state: dict[str, object]) -> None:
        vars(self).update(state)
