"""Plain values of the script, such as counters and running sums: noticing changes, saving and restoring."""

from __future__ import annotations

import collections
import io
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


def is_data(value: Any) -> bool:
    """Whether it holds nothing but numbers, text, tensors and arrays."""
    if isinstance(value, dict):
        return is_data(list(value.items()))
    if isinstance(value, SEQUENCES):
        return all(map(is_data, value))
    return is_scalar(value) or type(value) is torch.Tensor or _is_array(value) or _is_numpy_scalar(value)


def fingerprint(value: Any, depth: int = 0) -> Any:
    """A summary of the content, to compare with `==`. It raises NotData for a file, a logger and the like."""
    if is_scalar(value):
        return repr(value) if isinstance(value, float) else value
    if isinstance(value, torch.Tensor):
        return _of_tensor(value)
    if _is_array(value) and value.dtype != object:
        return _of_array(value)
    if depth < _DEPTH and type(value) in SEQUENCES + MAPPINGS:
        items = value.items() if type(value) in MAPPINGS else value
        return len(value), [fingerprint(each, depth + 1) for each in itertools.islice(items, _ITEMS)]
    raise NotData


def version_of(value: Any, depth: int = 0) -> object:
    """Like `fingerprint`, but it takes any value and never waits for a GPU, so it can be used for every batch.

    It differs from an earlier one if the value was replaced, even by an equal tensor, or changed in place.
    """
    if is_scalar(value) or _is_numpy_scalar(value):
        return [value]  # In a list, a NaN equals itself.
    if isinstance(value, torch.Tensor):
        return _Identity(value), _changes(value)
    if _is_array(value):
        return _Identity(value), _of_array(value)
    if depth < _DEPTH and isinstance(value, (dict, *SEQUENCES)):
        items = value.values() if isinstance(value, dict) else value
        return len(value), [version_of(each, depth + 1) for each in itertools.islice(items, _ITEMS)]
    return _Identity(value)


def packed(value: Any) -> bytes:
    """The value as bytes, which can be stored or sent to another rank without touching its device."""
    content = io.BytesIO()
    torch.save(value, content)
    return content.getvalue()


def unpacked(content: bytes, device: torch.device) -> Any:
    """Tensors that were on an accelerator go to `device`, and the others stay on the CPU."""

    def place(storage: Any, location: str) -> Any:
        return storage if "cpu" in (location, device.type) else storage.to(device=device)

    return torch.load(io.BytesIO(content), map_location=place, weights_only=False)


def put_back(current: Any, saved: Any) -> bool:
    """Restores `current` in place, so that every variable that refers to it sees that. Returns whether it could."""
    if isinstance(current, torch.Tensor) and isinstance(saved, torch.Tensor) and current.shape == saved.shape:
        current.data.copy_(saved)
    elif _is_array(current) and current.shape == getattr(saved, "shape", None):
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
    """Gives a random generator of Python, NumPy or torch the `state_dict` and `load_state_dict` methods."""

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


class _Identity:
    """Unlike `id`, it keeps the object alive, so that no later one can be mistaken for it."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other._value is self._value

    def __hash__(self) -> int:
        return id(self._value)


def _of_tensor(tensor: torch.Tensor) -> Any:
    if tensor.layout != torch.strided or tensor.is_meta or tensor.is_quantized or torch.nn.parameter.is_lazy(tensor):
        return id(tensor)
    # torch's count of changes would miss a change that is made through `.data`, as moving averages often are.
    sample = tensor.detach().reshape(-1)[:: 1 + tensor.numel() // _ELEMENTS]
    return tensor.shape, _changes(tensor), repr(sample.sum().item())


def _changes(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def _of_array(array: Any) -> Any:
    return array.shape, array.flat[:: 1 + array.size // _ELEMENTS].tobytes()


def _is_numpy_scalar(value: Any) -> bool:
    return "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].generic)


def _is_array(value: Any) -> bool:
    return "numpy" in sys.modules and type(value) is sys.modules["numpy"].ndarray
