"""Gives each sample the dropout mask and the noise that it would get on one rank."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.nn import functional

_MASKS = (functional.dropout, functional.dropout1d, functional.dropout2d, functional.dropout3d)
_FILLS = (torch.Tensor.bernoulli_, torch.Tensor.uniform_, torch.Tensor.normal_)
_FROM_TENSOR = frozenset((*_MASKS, *_FILLS, torch.rand_like, torch.randn_like))
_FROM_SHAPE = frozenset((torch.rand, torch.randn, torch.randint))
DRAWING = _FROM_TENSOR | _FROM_SHAPE
# Each rank draws for the whole batch. Above this many values, that would cost more time and memory than it is worth.
MOST_VALUES = 1 << 22


class RandomDraws:
    """Handles the random numbers of one pass. The ranks' generators must be in the same state, and are left so.

    For the functions in DRAWING, every rank draws for the whole batch from that common state, and keeps its own rows.
    Any other draw, such as the dropout inside an LSTM, uses a state of the rank's own, so that two ranks never give
    different samples the same numbers.
    """

    def __init__(self, own: range, total: int, seed: int, device: torch.device) -> None:
        self._own, self._total = own or range(1), total
        self._generators = [torch.default_generator]
        if device.type == "cuda":
            self._generators.append(torch.cuda.default_generators[device.index])
        self._common = self._states()
        self._drawn: dict[int, list[torch.Tensor]] = {}
        for generator in self._generators:
            generator.manual_seed(seed)

    def close(self) -> None:
        self._set_states(self._common)

    def covers(self, function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
        """Whether `draw` can give this call the numbers that it would get on one rank."""
        if function not in DRAWING or not arguments:
            return False
        if options.get("generator") or not options.get("training", True) or options.get("p") == 0 or "size" in options:
            return False
        if any(isinstance(each, torch.Tensor) for each in (*arguments[1:], *options.values())):
            return False
        shape = _shape(function, arguments)
        per_sample = shape[:1] == (len(self._own),) and math.prod(shape[1:]) * self._total <= MOST_VALUES
        return per_sample or _is_for_whole_batch(function, shape)

    def draw(self, function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        shape = _shape(function, arguments)
        whole = (self._total, *shape[1:])
        with self._common_state():
            if _is_for_whole_batch(function, shape):
                return function(*arguments, **options)
            if function in _FROM_SHAPE:
                drawn = function(*(arguments[:-1] if function is torch.randint else ()), whole, **options)
            else:
                drawn = function(arguments[0].new_ones(whole), *arguments[1:], **options)
        own = drawn[self._own.start : self._own.stop].clone()
        if function in _MASKS:
            return arguments[0].mul_(own) if options["inplace"] else arguments[0] * own
        return arguments[0].copy_(own) if function in _FILLS else own

    @contextlib.contextmanager
    def _common_state(self) -> Iterator[None]:
        # Activation checkpointing repeats a draw by rewinding the rank's own generator. A key from that generator
        # comes out the same again then, which shows that the earlier common state must be used.
        key = int(torch.randint(1 << 62, (), device="cpu"))
        own, repeated = self._states(), key in self._drawn
        self._set_states(self._drawn.setdefault(key, self._common))
        try:
            yield
        finally:
            if not repeated:
                self._common = self._states()
            self._set_states(own)

    def _states(self) -> list[torch.Tensor]:
        return [generator.get_state() for generator in self._generators]

    def _set_states(self, states: list[torch.Tensor]) -> None:
        for generator, state in zip(self._generators, states):
            generator.set_state(state)


def _shape(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[int, ...]:
    if function in _FROM_TENSOR:
        return tuple(arguments[0].shape)
    return tuple(arguments[-1] if isinstance(arguments[-1], Sequence) else arguments)


def _is_for_whole_batch(function: Callable[..., Any], shape: tuple[int, ...]) -> bool:
    """A single number, as in `if torch.rand(1) < 0.5`, makes a choice that must be the same on all ranks."""
    return function in _FROM_SHAPE and shape in ((), (1,))
