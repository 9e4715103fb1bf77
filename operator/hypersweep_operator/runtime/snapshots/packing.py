"""Packs the trials that are at rest into compressed blocks, and unpacks one when the core asks for it."""

import asyncio
import hashlib
import zlib
from collections.abc import Callable
from functools import lru_cache

from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.core.model.trial import Trial
from hypersweep_operator.runtime.snapshots import values

PART_BYTES = 384 * 1024
_BLOCK_TRIALS = 32
_BEHIND_FOR_ANOTHER_BLOCK = 1000
_LONGEST_TEXT = 2**29

Block = tuple[int, int, int]
"""The part that holds it, and where it begins and ends there."""


def name_of(part: bytes) -> str:
    return hashlib.sha256(part).hexdigest()[:16]


def inflate(packed: bytes) -> bytes:
    unzip = zlib.decompressobj()
    text = unzip.decompress(packed, _LONGEST_TEXT)
    if not unzip.eof:
        raise ValueError("the compressed data is cut short")
    return text


class PackedTrials:
    """Blocks are appended to the open part. A part that is full never changes, so it is stored only once."""

    def __init__(self, fetch: Callable[[str], bytes] | None = None) -> None:
        self.parts: list[str] = []
        self.open_part = bytearray()
        self.blocks: list[Block] = []
        self.block_of: list[int] = []
        """By trial, its newest block, or -1."""
        self._fetch = fetch
        self._contents: dict[str, bytes] = {}
        self._unpacked_from: dict[int, int] = {}
        self._lines = lru_cache(maxsize=8)(self._read_block)

    def content(self, name: str) -> bytes:
        if name not in self._contents:
            if self._fetch is None or name_of(content := self._fetch(name)) != name:
                raise ValueError(f"part {name} of the snapshot is damaged")
            self._contents[name] = content
        return self._contents[name]

    def unpack(self, id: int) -> Trial:
        line = self._lines(self.block_of[id])[id]
        self._unpacked_from[id] = hash(line)
        trial: Trial = values.loads(line)
        return trial

    async def pack(self, state: SweepState) -> None:
        """Lets others run in between, so the state may change meanwhile.

        The further behind it is, the more it packs at a time. A sweep that ends unpacks all its paused trials quickly.
        """
        state.trials.unpack = self.unpack
        candidates = [id for id in state.trials.unpacked if id not in state.active]
        in_a_row = 0
        for start in range(0, len(candidates) - _BLOCK_TRIALS + 1, _BLOCK_TRIALS):
            self._pack_block(state, candidates[start : start + _BLOCK_TRIALS])
            in_a_row += 1
            if in_a_row > (len(state.trials.unpacked) - len(state.active)) // _BEHIND_FOR_ANOTHER_BLOCK:
                in_a_row = 0
                await asyncio.sleep(0)

    def _pack_block(self, state: SweepState, ids: list[int]) -> None:
        self.block_of += [-1] * (len(state.trials) - len(self.block_of))
        resting = [each for id in ids if (each := state.trials.unpacked.get(id)) and _is_at_rest(state, each)]
        lines = {trial.id: values.dumps(values.Encoder().encode(trial)) for trial in resting}
        # A trial that was only read is still in its old block.
        changed = {id: line for id, line in lines.items() if self._unpacked_from.pop(id, None) != hash(line)}
        if changed:
            self._add(zlib.compress(b"\n".join(b"%d %s" % each for each in changed.items())))
        for id in changed:
            self.block_of[id] = len(self.blocks) - 1
        for id in lines:
            del state.trials.unpacked[id]

    def _add(self, block: bytes) -> None:
        self.blocks.append((len(self.parts), len(self.open_part), len(self.open_part) + len(block)))
        self.open_part += block
        if len(self.open_part) >= PART_BYTES // 4:
            self.parts.append(name := name_of(content := bytes(self.open_part)))
            self._contents[name], self.open_part = content, bytearray()

    def _read_block(self, number: int) -> dict[int, bytes]:
        part, start, end = self.blocks[number]
        content = self.open_part if part == len(self.parts) else self.content(self.parts[part])
        lines = (line.partition(b" ") for line in inflate(bytes(content[start:end])).split(b"\n"))
        return {int(id): text for id, _, text in lines}


def _is_at_rest(state: SweepState, trial: Trial) -> bool:
    is_referred_to = trial.outcome == "running" or trial.id in state.unsampled
    return not is_referred_to and not any(fold.attempt or fold.move for fold in trial.folds)
