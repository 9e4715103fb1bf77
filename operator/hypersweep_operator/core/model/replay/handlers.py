"""A table from the type of a record to the function that applies it."""

from collections.abc import Callable
from typing import Any, get_type_hints

from hypersweep_operator.core.model.records import Record
from hypersweep_operator.core.model.state import SweepState

Handler = Callable[[SweepState, Any], None]


def by_record(*handlers: Handler) -> dict[type[Record], Handler]:
    return {get_type_hints(handler)["record"]: handler for handler in handlers}
