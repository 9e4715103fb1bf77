"""The points of a finite search space, counted and indexed without listing them."""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction

from pydantic import JsonValue

from hypersweep_operator.api import limits
from hypersweep_operator.api.base import FieldError
from hypersweep_operator.api.conditions import is_active, parents_first, value_key
from hypersweep_operator.api.parameters import Parameter, Params

__all__ = ["Axis", "Grid", "axis_of", "grid_size", "is_active", "parents_first"]


class _Listed:
    def __init__(self, values: list[JsonValue]) -> None:
        distinct = {value_key(value): value for value in values}
        self._values = list(distinct.values())
        self._places = {key: place for place, key in enumerate(distinct)}
        self.size = len(distinct)

    def at(self, place: int) -> JsonValue:
        return self._values[place]

    def find(self, value: JsonValue) -> int | None:
        return self._places.get(value_key(value))


class _Stepped:
    def __init__(self, low: float, high: float, step: float, whole: bool) -> None:
        # Decimal arithmetic on the numbers as typed, so that 0.1 to 0.3 by 0.1 ends on 0.3.
        self._low, self._step, self._whole = Fraction(str(low)), Fraction(str(step)), whole
        self.size = (Fraction(str(high)) - self._low) // self._step + 1

    def at(self, place: int) -> JsonValue:
        value = self._low + place * self._step
        return int(value) if self._whole else float(value)

    def find(self, value: JsonValue) -> int | None:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        place = round((Fraction(str(value)) - self._low) / self._step)
        return place if 0 <= place < self.size and self.at(place) == value else None


Axis = _Listed | _Stepped


def axis_of(parameter: Parameter) -> Axis | None:
    """The distinct values that a parameter can have, or None if they are endless."""
    if (choices := parameter.choices) is not None:
        weights = parameter.weights or [1.0] * len(choices)
        return _Listed([value for value, weight in zip(choices, weights, strict=True) if weight > 0])
    low, high, whole = parameter.min, parameter.max, parameter.type == "int"
    if low is None or high is None or not (parameter.step or whole or low == high):
        return None
    return _Stepped(low, high, parameter.step or 1, whole)


class Grid:
    """Raises FieldError, with a path under `parameters`, for a space that is endless or above the limit.

    Parameters are decided in order. An earlier one affects later ones only by switching some of them off, through
    `when`. That set is a bit mask, so points are counted once for each mask and never listed one by one.
    """

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self._names = _children_close(parameters)
        self._axes = [_finite_axis(name, parameters[name]) for name in self._names]
        self._conditions: list[dict[int, list[JsonValue]]] = [{} for _ in self._names]
        for child, name in enumerate(self._names):
            for parent, wanted in (parameters[name].when or {}).items():
                self._conditions[self._names.index(parent)][child] = wanted
        self._children = [sum(1 << child for child in each) for each in self._conditions]
        self._runs = [_runs(axis, each) for axis, each in zip(self._axes, self._conditions, strict=True)]
        self._completions = self._count()
        self.size = self._completions[0][0]

    def point(self, index: int) -> Params:
        if not 0 <= index < self.size:
            raise IndexError(f"the grid has {self.size} points, so there is no point {index}")
        params: Params = {}
        off = 0
        for level, name in enumerate(self._names):
            place = 0
            for length, after in self._branches(level, off):
                each = self._completions[level + 1][after]
                if index < length * each:
                    if not off >> level & 1:
                        params[name] = self._axes[level].at(place + index // each)
                    index, off = index % each, after
                    break
                index, place = index - length * each, place + length
        return params

    def _branches(self, level: int, off: int) -> list[tuple[int, int]]:
        if off >> level & 1:
            return [(1, off ^ (1 << level) | self._children[level])]
        return [(length, off | switched) for length, switched in self._runs[level]]

    def _count(self) -> list[dict[int, int]]:
        """For each level and mask, the number of ways to decide the remaining parameters."""
        reached = [Counter({0: 1})]
        for level in range(len(self._names)):
            following: Counter[int] = Counter()
            total = 0
            for off, ways in reached[-1].items():
                for length, after in self._branches(level, off):
                    following[after] += ways * length
                    total += ways * length
                if total > limits.GRID_POINTS:
                    mend = "use fewer values, or another search.algorithm with a budget"
                    raise FieldError("", f"make a grid of more than {limits.GRID_POINTS:,} points: {mend}.")
            reached.append(following)
            if sum(map(len, reached)) > limits.GRID_POINTS:
                raise FieldError(
                    "", "have conditions that are too tangled to count as a grid: name fewer in each when."
                )
        counts = [{0: 1}]
        for level in reversed(range(len(self._names))):
            later = counts[-1]
            counts.append(
                {off: sum(n * later[after] for n, after in self._branches(level, off)) for off in reached[level]}
            )
        return counts[::-1]


def grid_size(parameters: Mapping[str, Parameter]) -> int:
    return Grid(parameters).size


def _children_close(parameters: Mapping[str, Parameter]) -> list[str]:
    """Orders each conditional parameter right after its last parent, which keeps the number of masks small."""
    lineage: dict[str, tuple[int, ...]] = {}
    for place, name in enumerate(parents_first(parameters)):
        lineage[name] = (*max((lineage[parent] for parent in parameters[name].when or ()), default=()), place)
    return sorted(lineage, key=lineage.__getitem__)


def _finite_axis(name: str, parameter: Parameter) -> Axis:
    axis = axis_of(parameter)
    if axis is None:
        raise FieldError(name, "has endless values, which a grid cannot list: give it min, max and step, or values.")
    return axis


def _runs(axis: Axis, conditions: dict[int, list[JsonValue]]) -> list[tuple[int, int]]:
    """An axis as stretches of values that switch off the same children: (length, mask)."""
    everyone = sum(1 << child for child in conditions)
    special: dict[int, int] = {}
    for child, wanted in conditions.items():
        for place in map(axis.find, wanted):
            if place is not None:
                special[place] = special.get(place, everyone) & ~(1 << child)
    runs, start = [], 0
    for place in sorted(special):
        runs += [(place - start, everyone), (1, special[place])]
        start = place + 1
    return [run for run in (*runs, (axis.size - start, everyone)) if run[0]]
