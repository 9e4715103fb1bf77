"""Takes a sweep's snapshots while it runs, and brings a state up to date with the journal."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Set
from typing import Any, Protocol

from hypersweep_operator.core.model.records import Record
from hypersweep_operator.core.model.replay import apply, replay
from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.runtime.runner import Commit, Runner, RunnerClosed
from hypersweep_operator.runtime.snapshots import format
from hypersweep_operator.runtime.snapshots.packing import PackedTrials

FEWEST_RECORDS = 400
"""Replaying fewer takes no longer than reading a snapshot."""
_BETWEEN_SECONDS, _AFTER_FAILURE_SECONDS = 20.0, 120.0
_RECORDS_AT_ONCE = 200
_PACK_EVERY = 20_000

_log = logging.getLogger(__name__)


class Store(Protocol):
    @property
    def parts(self) -> Set[str]:
        """The names of those that are stored."""

    async def put_part(self, name: str, content: bytes) -> None: ...

    async def put_root(self, content: bytes) -> None:
        """Replaces the root in one step."""

    async def delete_part(self, name: str) -> None: ...


async def caught_up(state: SweepState | None, records: Iterable[Record], packed: PackedTrials) -> SweepState | None:
    """Applies the records, and lets others run in between. None if there is neither a state nor a record."""
    for count, record in enumerate(records, 1):
        if state is None:
            state = replay([record])
        else:
            apply(state, record)
        if count % _RECORDS_AT_ONCE == 0:
            await (packed.pack(state) if count % _PACK_EVERY == 0 else asyncio.sleep(0))
    return state


class Snapshots:
    def __init__(
        self,
        runner: Runner,
        store: Store,
        position: Callable[[], dict[str, Any]],
        packed: PackedTrials | None = None,
        *,
        revision: int = 0,
        fewest_records: int = FEWEST_RECORDS,
    ) -> None:
        """`position` gives the end of the journal, and `revision` is that of the stored snapshot."""
        self._runner, self._store, self._position = runner, store, position
        self._packed, self._revision, self._fewest = packed or PackedTrials(), revision, fewest_records
        self._packed_revision = revision
        self._due, self._crowded = asyncio.Event(), asyncio.Event()
        self._writing = asyncio.Lock()
        runner.listeners.append(self._committed)

    async def keep(self) -> None:
        """Until cancelled, or the runner ends."""
        packing = asyncio.create_task(self._keep_packing())
        try:
            while await self._due.wait():
                await asyncio.sleep(_BETWEEN_SECONDS if await self.write_if_due() else _AFTER_FAILURE_SECONDS)
        except RunnerClosed:
            pass
        finally:
            packing.cancel()

    async def write_if_due(self) -> bool:
        """False if that failed."""
        async with self._writing:
            if not self._due.is_set():
                return True
            try:
                await self._write()
            except RunnerClosed:
                raise
            except Exception as error:  # The sweep can do without.
                _log.warning("No snapshot of %s could be stored: %r", self._runner.state.name, error)
                return False
            finally:
                self._due.clear()
                self._note(self._runner.state)
        return True

    def _committed(self, commit: Commit) -> None:
        self._note(commit.state)

    def _note(self, state: SweepState) -> None:
        # A head grows with the trials, so a large sweep's snapshots are further apart. Its last one is due sooner.
        if state.revision - self._revision >= max(self._fewest, 0 if state.finished else len(state.trials) // 4):
            self._due.set()
        if state.revision - self._packed_revision >= max(self._fewest, _RECORDS_AT_ONCE * 10):
            self._crowded.set()

    async def _keep_packing(self) -> None:
        """Apart from the writes, so that slow ones do not let the memory grow."""
        while await self._crowded.wait():
            self._packed_revision = self._runner.state.revision
            self._crowded.clear()
            await self._packed.pack(self._runner.state)

    async def _write(self) -> None:
        store, packed = self._store, self._packed
        await packed.pack(self._runner.state)
        # These never change, and storing them first keeps the snapshot from being old once it is whole.
        for name in [each for each in packed.parts if each not in store.parts]:
            await store.put_part(name, packed.content(name))
        taken, position = await self._runner.capture(lambda state: format.take(state, packed), self._position)
        root, head = await asyncio.to_thread(format.written, taken, position)
        for name in (*taken.parts, *head):
            if name not in store.parts:
                await store.put_part(name, head.get(name) or packed.content(name))
        await store.put_root(root)
        self._revision = taken.revision
        for name in store.parts - {*taken.parts, *head}:
            await store.delete_part(name)
