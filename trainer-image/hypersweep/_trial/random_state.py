"""Saves and restores the global random generators for a script that uses `checkpoint_with`.

`Elastic` and the callbacks keep that state in their own files.
"""

from __future__ import annotations

import base64
import hashlib
import struct
import sys
from typing import Any

from hypersweep._trial import generators

# Each generator's name in a manifest, and in `generators.capture`.
_KEYS = {"python": "python", "numpy": "numpy", "torch": "cpu", "cuda": "cuda"}
# The state of these is a tuple whose second item is a long list of 32-bit words.
_WORD_LISTS = ("python", "numpy")


class RandomState:
    """A save for a pause holds the generators of every rank.

    Any other save holds only rank 0's, which another rank restores if it had been seeded like rank 0.
    """

    def __init__(self, saved: dict[str, Any] | None) -> None:
        self._saved = saved or {"states": {}}
        self._seeding: dict[str, str] = {}
        self._other_ranks: dict[str, Any] = {}

    def begin_loop(self, rank: int) -> None:
        """Restores the generators. Doing it sooner would change what the set-up draws, such as a random split."""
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
    """The generators' states in a compact form that JSON can hold."""
    torch = sys.modules.get("torch")
    found = generators.capture(cuda=torch is not None and torch.cuda.is_initialized())
    return {name: _encoded(name, found[key]) for name, key in _KEYS.items() if found[key] is not None}


def _set(name: str, encoded: Any) -> None:
    if name in _WORD_LISTS:
        generators.reinstate({name: (encoded[0], _unpack(encoded[1]), *encoded[2:])}, cuda=False)
    elif (torch := sys.modules.get("torch")) and name in _KEYS:
        state = torch.tensor(list(base64.b64decode(encoded)), dtype=torch.uint8, device="cpu")
        generators.reinstate({_KEYS[name]: state}, cuda=name == "cuda" and torch.cuda.is_available())


def _encoded(name: str, state: Any) -> Any:
    return [state[0], _pack(state[1]), *state[2:]] if name in _WORD_LISTS else _text(bytes(state.tolist()))


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _pack(words: tuple[int, ...]) -> str:
    return _text(struct.pack(f"<{len(words)}I", *words))


def _unpack(text: str) -> tuple[int, ...]:
    content = base64.b64decode(text)
    return struct.unpack(f"<{len(content) // 4}I", content)
