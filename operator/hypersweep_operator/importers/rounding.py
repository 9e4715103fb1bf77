"""The range of a sampler that rounds each draw to the nearest multiple of a step."""

import math
from fractions import Fraction


def nearest_multiples(low: float, high: float, step: float, *, log: bool) -> tuple[float, float]:
    """The lowest and the highest value that such a sampler can give, which may lie outside the bounds."""
    start, end, unit = (Fraction(str(number)) for number in (low, high, step))
    first = math.floor(start / unit + Fraction(1, 2))
    first = max(first, 1) if log else first
    last = max(first, math.ceil(end / unit - Fraction(1, 2)))
    kind = int if isinstance(step, int) else float
    return kind(first * unit), kind(last * unit)
