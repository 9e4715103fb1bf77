"""Makes `model.ckpt` hold the weights that were validated, whatever happened to the model afterwards."""

from __future__ import annotations

from typing import Any

import torch


def copy_weights(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    tensors = ((name, each) for name, each in module.state_dict().items() if isinstance(each, torch.Tensor))
    return {name: each.detach().to("cpu", copy=True) for name, each in tensors}


def swap_in(checkpoint: dict[str, Any], weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Puts the weights in the checkpoint, and returns those that they replaced.

    They differ if training went on after validation, or if a callback validates an average of the weights.
    """
    saved = checkpoint["state_dict"]
    differing = [name for name in weights if name in saved and not torch.equal(saved[name].cpu(), weights[name].cpu())]
    replaced = {name: saved[name] for name in differing}
    saved.update({name: weights[name] for name in differing})
    return replaced
