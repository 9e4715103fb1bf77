"""What an unquoted scalar means to each tool whose files are imported."""

from contextlib import suppress
from typing import Any

import yaml

from hypersweep_operator.api.documents import Unquoted, kubectl_scalar
from hypersweep_operator.api.wording import Location

_TYPED = tuple(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null"))


def katib_scalar(text: Unquoted, location: Location) -> Any:
    """Katib's choices, arguments and variables are always text, so 1.10 and 010 stay as they were typed."""
    match location:
        case (*_, "list" | "command" | "args", int()) | (*_, "env", int(), "value") if text:
            return str(text)
    return str(text) if text in ("y", "Y", "n", "N") else kubectl_scalar(text)


def wandb_scalar(text: Unquoted, location: Location) -> Any:
    """W&B reads its files with PyYAML, to which y, 09 and 1e-4 are text."""
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    if tag in _TYPED:
        with suppress(ValueError, OverflowError):
            return yaml.constructor.SafeConstructor().construct_object(yaml.ScalarNode(tag, str(text)))
    # Among the parameters, only a number can be meant by 1e-4.
    number = kubectl_scalar(text)
    return (
        number if location[:1] == ("parameters",) and "e" in text.lower() and isinstance(number, float) else str(text)
    )
