"""Lists the pods or journal pages of many sweeps in one request.

To answer a label selector, the API server may decode every object of the namespace. After a restart all sweeps ask
at once, and one listing for each would take time quadratic in the number of sweeps.
"""

import asyncio
from dataclasses import dataclass
from functools import partial

from hypersweep_operator.kube import names
from hypersweep_operator.kube.client import Api, Json
from hypersweep_operator.kube.names import SweepRef

_MOST_SWEEPS = 100
_PAGES_AT_ONCE = 32

_Found = dict[str, list[Json]]


@dataclass(frozen=True, slots=True)
class _Batch:
    values: set[str]
    """Emptied when the request is made, after which nobody may join it."""
    answer: asyncio.Task[_Found]


class Listings:
    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], _Batch] = {}

    async def of(self, api: Api, plural: str, sweep: SweepRef) -> list[Json]:
        """The sweep's objects, from a consistent listing that began after this call did. Raises ApiError."""
        return await self._labelled(api, names.path(plural, sweep.namespace), names.UID_LABEL, sweep.uid)

    async def pages_of(self, api: Api, sweep: SweepRef, first: int) -> list[Json]:
        """Like `of`, for the journal's pages from `first` on."""
        # Only sweeps that leave out the same pages can share a request.
        left_out = first - first % _PAGES_AT_ONCE
        also = f",{names.PAGE_LABEL}>{left_out - 1}" if left_out else ""
        found = await self._labelled(
            api, names.path("sweepjournals", sweep.namespace), names.UID_LABEL, sweep.uid, also
        )
        numbers = (each["metadata"]["labels"].get(names.PAGE_LABEL, "") for each in found)
        return [
            each for each, number in zip(found, numbers, strict=True) if number.isdecimal() and int(number) >= first
        ]

    async def of_name(self, api: Api, plural: str, sweep: SweepRef) -> list[Json]:
        """Like `of`, with the objects of any earlier sweep of the same name."""
        return await self._labelled(api, names.path(plural, sweep.namespace), names.SWEEP_LABEL, sweep.name)

    async def _labelled(self, api: Api, path: str, label: str, value: str, also: str = "") -> list[Json]:
        key = path, label + also
        batch = self._latest.get(key)
        if batch is None or not 0 < len(batch.values) < _MOST_SWEEPS:
            values: set[str] = set()
            answer = asyncio.create_task(_answer(api, path, label, also, values, batch))
            answer.add_done_callback(partial(self._forget, key))
            batch = self._latest[key] = _Batch(values, answer)
        batch.values.add(value)
        return (await asyncio.shield(batch.answer))[value]

    def _forget(self, key: tuple[str, str], answer: asyncio.Task[_Found]) -> None:
        if key in self._latest and self._latest[key].answer is answer:
            del self._latest[key]


async def _answer(api: Api, path: str, label: str, also: str, values: set[str], before: _Batch | None) -> _Found:
    """Waits for the request before it, so that all who come meanwhile share the next."""
    if before is not None:
        await asyncio.wait([before.answer])
    found: _Found = {value: [] for value in sorted(values)}
    values.clear()
    async for item in api.items(path, f"{label} in ({','.join(found)}){also}"):
        found[item["metadata"]["labels"][label]].append(item)
    return found
