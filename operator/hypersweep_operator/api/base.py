"""The base class of the resource's models, the errors that users see, and the duration and time types."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

GROUP = "hypersweep.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

DURATION_PATTERN = r"^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$"
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PROBLEMS_SHOWN = 20


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        allow_inf_nan=False,
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        validate_by_name=True,
    )

    def to_json(self) -> dict[str, Any]:
        """The object as it is written in a manifest."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class UserError(Exception):
    """An error that the user can fix. They are shown its text and no traceback."""


class ManifestError(UserError):
    """A manifest that cannot be used. Its text has one line for each problem."""

    def __init__(self, *problems: str) -> None:
        self.problems = problems
        super().__init__(
            "\n".join([*problems[:_PROBLEMS_SHOWN], *["... and more."] * (len(problems) > _PROBLEMS_SHOWN)])
        )


class FieldError(ValueError):
    """Raised by a validator. `field` is relative to the model, and `problem` is the rest of the sentence."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field} {problem}".strip())
        self.field = field
        self.problem = problem


@lru_cache(maxsize=256)
def seconds(duration: str) -> float:
    return sum(float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(r"([0-9.]+)(ms|s|m|h|d)", duration))


def _check_duration(text: str) -> str:
    if not re.fullmatch(DURATION_PATTERN, text):
        raise FieldError("", f"is {text!r}, but a duration needs units, such as 90s, 30m or 1h30m.")
    return text


def _read_time(value: object) -> object:
    """As strict as the API server. pydantic alone would also take a count of seconds."""
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)", value):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    raise FieldError("", f"is {value!r}, but must be a time with its zone, such as 2030-01-31T08:00:00Z.")


Time = Annotated[AwareDatetime, BeforeValidator(_read_time)]
Duration = Annotated[
    str, Field(max_length=32, json_schema_extra={"pattern": DURATION_PATTERN}), AfterValidator(_check_duration)
]
