"""Tells cheaply whether a value of the script has changed, and puts a saved one back."""

from __future__ import annotations

import collections
import itertools
import numbers
import random
import sys
from typing import Any

import torch

SEQUENCES = (list, tuple, set, collections.deque)
MAPPINGS = (dict, collections.defaultdict, collections.OrderedDict, collections.Counter)
# A data set may be among the script's variables, so only a sample of a large value is looked at.
_ITEMS, _ELEMENTS, _DEPTH = 512, 4096, 5


class NotData(Exception):
    """The value is, or holds, something other than numbers, text, tensors and arrays."""


def is_scalar(value: Any) -> bool:
    return value is None or isinstance(value, (numbers.Number, str, bytes))


def fingerprint(value: Any, depth: int = 0) -> Any:
    """Something that can be compared with `==`. It raises NotData for a file, a logger and the like."""
    if is_scalar(value):
        return repr(value) if isinstance(value, float) else value
    if isinstance(value, torch.Tensor):
        return _of_tensor(value)
    if _is_numpy(value, "ndarray") and value.dtype != object:
        return value.shape, value.flat[:: 1 + value.size // _ELEMENTS].tobytes()
    if depth < _DEPTH and type(value) in SEQUENCES + MAPPINGS:
        items = value.items() if type(value) in MAPPINGS else value
        return len(value), [fingerprint(each, depth + 1) for each in itertools.islice(items, _ITEMS)]
    raise NotData


def put_back(current: Any, saved: Any) -> bool:
    """Changes `current` itself, so that its other names see it too. Returns whether that was possible."""
    if isinstance(current, torch.Tensor) and isinstance(saved, torch.Tensor) and current.shape == saved.shape:
        current.data.copy_(saved)
    elif _is_numpy(current, "ndarray") and current.shape == getattr(saved, "shape", None):
        current[...] = saved
    elif type(current) is type(saved) and type(current) in (*MAPPINGS, set):
        current.clear()
        current.update(saved)
    elif type(current) is type(saved) and type(current) in (list, collections.deque):
        current.clear()
        current.extend(saved)
    else:
        return False
    return True


class RandomGenerator:
    """Gives a random generator of Python, NumPy or torch the two methods of everything else that is saved."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator

    @staticmethod
    def fits(value: Any) -> bool:
        numpy = sys.modules.get("numpy.random")
        return type(value) in (torch.Generator, random.Random, *((numpy.Generator, numpy.RandomState) if numpy else ()))

    def state_dict(self) -> Any:
        generator = self._generator
        if hasattr(generator, "bit_generator"):
            return generator.bit_generator.state
        return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()

    def load_state_dict(self, state: Any) -> None:
        generator = self._generator
        if hasattr(generator, "bit_generator"):
            generator.bit_generator.state = state
        else:
            (generator.setstate if isinstance(generator, random.Random) else generator.set_state)(state)


def _of_tensor(tensor: torch.Tensor) -> Any:
    if tensor.layout != torch.strided or tensor.is_meta or tensor.is_quantized or torch.nn.parameter.is_lazy(tensor):
        return id(tensor)
    # The version alone would miss a change that is made through `.data`, as moving averages often are.
    version = 0 if tensor.is_inference() else tensor._version
    sample = tensor.detach().reshape(-1)[:: 1 + tensor.numel() // _ELEMENTS]
    return tensor.shape, version, repr(sample.sum().item())


def _is_numpy(value: Any, name: str) -> bool:
    return "numpy" in sys.modules and type(value) is getattr(sys.modules["numpy"], name)
