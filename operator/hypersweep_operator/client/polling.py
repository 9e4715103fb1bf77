"""Polls a sweep, for `hypersweep watch` and `Sweep.wait`."""

import time
from collections.abc import Iterator
from dataclasses import replace

from hypersweep_operator.api.base import UserError
from hypersweep_operator.client.source import Snapshot, Source

_POLL_SECONDS = 1.0
_FAILURES = 10


def follow(source: Source) -> Iterator[Snapshot]:
    """Yields a snapshot every second, for ever. A few reads in a row may fail, as when the API server restarts."""
    snapshot, failures = source.read(), 0
    while True:
        yield snapshot
        time.sleep(_POLL_SECONDS)
        try:
            snapshot, failures = source.read(), 0
        except UserError as error:
            if (failures := failures + 1) == _FAILURES:
                raise
            snapshot = replace(snapshot, notes=(f"{error} Trying again.",))
