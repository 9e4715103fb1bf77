"""The search space as users write it."""

from functools import cached_property
from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from hypersweep_operator.api import limits
from hypersweep_operator.api.base import FieldError, Model

Params = dict[str, JsonValue]


class Parameter(Model):
    """A range (type, min, max), a choice (values) or a constant (value)."""

    type: Literal["float", "int"] | None = None
    """Required for a range. On values or value, it gives every number that type, quoted or not."""
    min: float | None = None
    """The lowest value of a range, included."""
    max: float | None = None
    """The highest value of a range, included."""
    log: bool = False
    """Search the range on a log scale."""
    step: float | None = Field(default=None, gt=0)
    """Only min, min + step, and so on are tried. Without min, only multiples of step."""
    distribution: Literal["uniform", "normal", "beta"] = "uniform"
    """How a range is sampled. A normal is cut at min and max, which it may leave out."""
    mean: float | None = None
    """The centre of a normal distribution; with log, the mean of the natural logarithm."""
    stddev: float | None = Field(default=None, gt=0)
    """The spread of a normal distribution; with log, that of the natural logarithm."""
    alpha: float | None = Field(default=None, gt=0)
    """The first shape parameter of a beta distribution, which is stretched from min to max."""
    beta: float | None = Field(default=None, gt=0)
    """The second shape parameter of a beta distribution."""
    values: list[JsonValue] | None = Field(default=None, min_length=1, max_length=limits.CHOICES)
    """The choices. Each may be any JSON value, a list included."""
    weights: list[float] | None = Field(default=None, max_length=limits.CHOICES)
    """The relative probability of each of the values. By default all are equally likely."""
    value: JsonValue = None
    """A constant that every trial gets."""
    when: dict[str, list[JsonValue]] | None = Field(default=None, max_length=limits.PARAMETERS)
    """The parameter exists only in trials where each parameter named here has one of the listed values."""

    @cached_property
    def choices(self) -> list[JsonValue] | None:
        """The typed values of a choice or a constant; None for a range."""
        listed = self.values if self.value is None else [self.value]
        return None if listed is None else [self.cast(value) for value in listed]

    def cast(self, value: JsonValue) -> JsonValue:
        """The value as a trial gets it."""
        if self.type is None:
            return _with_sorted_keys(value)
        if isinstance(value, list):
            return [self.cast(item) for item in value]
        if value is None:
            return None
        number = _number(value)
        if self.type == "float":
            return float(number)
        if number != int(number):
            raise ValueError(f"{value!r} is not a whole number")
        return int(number)

    @model_validator(mode="after")
    def _check(self) -> Self:
        is_range = self.min is not None or self.max is not None or self.distribution != "uniform"
        if is_range + (self.values is not None) + (self.value is not None) != 1:
            raise FieldError("", "needs exactly one of: a range (type, min and max), values, or value.")
        if is_range:
            self._check_range()
            self._check_shape()
        else:
            self._check_choices()
        return self

    def _check_range(self) -> None:
        if self.type is None:
            raise FieldError("type", "is missing: a range needs type float or int.")
        if self.weights is not None:
            raise FieldError("weights", "applies only to values: remove it.")
        for name, bound in (("min", self.min), ("max", self.max)):
            if bound is None and self.distribution != "normal":
                raise FieldError(name, "is missing: a range needs both min and max.")
            if bound is not None and self.log and bound <= 0:
                raise FieldError(name, f"is {bound:g}, but a log scale needs a positive bound.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise FieldError("min", f"is {self.min:g}, which is above max ({self.max:g}): swap them.")
        for name, number in (("min", self.min), ("max", self.max), ("step", self.step)):
            if self.type == "int" and number is not None and not number.is_integer():
                raise FieldError(name, f"is {number:g}, but type int needs a whole number: round it, or use float.")

    def _check_shape(self) -> None:
        for name, owner in (("mean", "normal"), ("stddev", "normal"), ("alpha", "beta"), ("beta", "beta")):
            given = getattr(self, name) is not None
            if given and self.distribution != owner:
                raise FieldError(name, f"applies only to distribution {owner}: set that, or remove it.")
            if not given and self.distribution == owner:
                raise FieldError(name, f"is missing: distribution {owner} needs it.")

    def _check_choices(self) -> None:
        for name in ("log", "step", "mean", "stddev", "alpha", "beta"):
            if getattr(self, name) is not None and getattr(self, name) is not False:
                raise FieldError(name, "applies only to a range: remove it, or give min and max.")
        try:
            count = len(self.choices or ())
        except (ValueError, OverflowError) as error:
            field = "values" if self.value is None else "value"
            raise FieldError(field, f"does not fit type {self.type} ({error}): mend it, or remove type.") from None
        weights = self.weights
        if weights is not None and (len(weights) != count or min(weights) < 0 or sum(weights) <= 0):
            raise FieldError("weights", f"needs {count} numbers, one for each value, none negative and not all 0.")


def _number(value: JsonValue) -> int | float:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError(f"{value!r} is not a number")
    number = float(value) if isinstance(value, str) else value
    if number - number != 0:
        raise ValueError(f"{value!r} is not finite")
    return number


def _with_sorted_keys(value: JsonValue) -> JsonValue:
    """The API server sorts a mapping's keys, and a local run must give its trials the same."""
    if isinstance(value, list):
        return [_with_sorted_keys(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_sorted_keys(value[key]) for key in sorted(value)}
    return value
