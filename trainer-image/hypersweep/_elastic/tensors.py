"""Finds and transforms the tensors inside nested tuples, lists and dictionaries, such as a batch or a state_dict."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

import torch


def map_tensors(function: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, MutableMapping):
        # A copy keeps the type, and the version numbers that torch attaches to a state_dict.
        mapped = copy.copy(value)
        mapped.update({key: map_tensors(function, each) for key, each in value.items()})
        return mapped
    if isinstance(value, (tuple, list)):
        parts = [map_tensors(function, each) for each in value]
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    return value


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (tuple, list, Mapping)):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(each)


def to_device(value: Any, device: torch.device) -> Any:
    return map_tensors(lambda tensor: tensor.to(device, non_blocking=device.type == "cuda"), value)
