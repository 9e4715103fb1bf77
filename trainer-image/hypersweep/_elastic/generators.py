"""The state of the global random generators."""

from __future__ import annotations

import contextlib
import hashlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import torch


def derived_seed(*keys: object) -> int:
    """Unlike a sum of the keys, it does not give trial 1's second epoch the order of trial 2's first."""
    return int.from_bytes(hashlib.sha256(repr(keys).encode()).digest()[:4], "big")


def capture(*, cuda: bool) -> dict[str, Any]:
    """Tensors and plain values only, which `torch.load` reads with `weights_only`."""
    numpy = None
    if "numpy.random" in sys.modules:
        name, keys, *rest = sys.modules["numpy.random"].get_state()
        numpy = (name, keys.tolist(), *rest)
    return {
        "python": random.getstate(),
        "numpy": numpy,
        "cpu": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state() if cuda else None,
    }


def reinstate(state: dict[str, Any], *, cuda: bool) -> None:
    random.setstate(state["python"])
    if state["numpy"] is not None and "numpy" in sys.modules:
        sys.modules["numpy"].random.set_state(state["numpy"])
    torch.set_rng_state(state["cpu"])
    if state["cuda"] is not None and cuda:
        torch.cuda.set_rng_state(state["cuda"])


def seed_all(seed: int) -> None:
    """Seeds the generators on the CPU."""
    random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Inside, every rank draws the same on the CPU. Afterwards the generators go on as if nothing had been drawn."""
    before = capture(cuda=False)
    seed_all(seed)
    try:
        yield
    finally:
        reinstate(before, cuda=False)
