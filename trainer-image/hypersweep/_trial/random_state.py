"""Carries the global random generators of a plain script across a pause. The adapters keep their own."""

from __future__ import annotations

import base64
import hashlib
import random
import struct
import sys
from typing import Any


class RandomState:
    """A pause saves each rank's generators. Other saves hold rank 0's, which a rank takes if it was seeded alike."""

    def __init__(self, saved: dict[str, Any] | None) -> None:
        self._saved = saved or {"states": {}}
        self._seeding: dict[str, str] = {}
        self._other_ranks: dict[str, Any] = {}

    def begin_loop(self, rank: int) -> None:
        """Not at `restore`, so that the script's set-up, such as a random split, draws what it drew the first time."""
        self._seeding = self._seeding or fingerprints()
        for name, state in self._saved["states"].items():
            if rank == 0 or self._seeding.get(name) == self._saved["seeding"].get(name):
                _set(name, state)
        for name, state in self._saved.get("ranks", {}).get(str(rank), {}).items():
            _set(name, state)

    def add_other_ranks(self, captured: list[dict[str, Any] | None]) -> bool:
        """Takes what each rank has captured, and says whether any differs from rank 0."""
        self._other_ranks = {
            str(rank): each["states"] for rank, each in enumerate(captured) if each and each != captured[0]
        }
        return bool(self._other_ranks)

    def capture(self) -> dict[str, Any] | None:
        """For a checkpoint's manifest: the generators that the loop has drawn from."""
        states = {name: state for name, state in _get().items() if _fingerprint(state) != self._seeding.get(name)}
        if not states and not self._other_ranks:
            return None
        return {
            "seeding": {name: self._seeding.get(name) for name in states},
            "states": states,
            "ranks": self._other_ranks,
        }


def fingerprints() -> dict[str, str]:
    return {name: _fingerprint(state) for name, state in _get().items()}


def _fingerprint(state: Any) -> str:
    return hashlib.sha256(repr(state).encode()).hexdigest()[:16]


def _get() -> dict[str, Any]:
    version, words, spare = random.getstate()
    states: dict[str, Any] = {"python": [version, _pack(words), spare]}
    # NumPy's generator can be swapped for another kind, whose state is a dictionary.
    if (numpy := sys.modules.get("numpy.random")) and isinstance(state := numpy.get_state(), tuple):
        states["numpy"] = [state[0], _pack(state[1].tolist()), *state[2:]]
    if torch := sys.modules.get("torch"):
        states["torch"] = _text(bytes(torch.get_rng_state().tolist()))
        if torch.cuda.is_initialized():
            states["cuda"] = _text(bytes(torch.cuda.get_rng_state().tolist()))
    return states


def _set(name: str, state: Any) -> None:
    torch = sys.modules.get("torch")
    if name == "python":
        random.setstate((state[0], _unpack(state[1]), state[2]))
    elif name == "numpy" and "numpy" in sys.modules:
        sys.modules["numpy"].random.set_state((state[0], _unpack(state[1]), *state[2:]))
    elif torch is not None and (name == "torch" or (name == "cuda" and torch.cuda.is_available())):
        tensor = torch.tensor(list(base64.b64decode(state)), dtype=torch.uint8, device="cpu")
        (torch if name == "torch" else torch.cuda).set_rng_state(tensor)


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _pack(words: tuple[int, ...]) -> str:
    return _text(struct.pack(f"<{len(words)}I", *words))


def _unpack(text: str) -> tuple[int, ...]:
    content = base64.b64decode(text)
    return struct.unpack(f"<{len(content) // 4}I", content)
