"""What a training script uses inside a sweep. See `trial`."""

from __future__ import annotations

# Every agent imports this package first, so it loads nothing, not even `typing`, until it is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from hypersweep._trial.trial import Trial
else:

    def __getattr__(name: str) -> object:
        if name != "Trial":
            raise AttributeError(f"module 'hypersweep' has no attribute {name!r}")
        from hypersweep._trial.trial import Trial

        return Trial


__all__ = ["Trial", "trial"]


def trial(defaults: Mapping[str, Any] | None = None) -> Trial:
    """The trial that this process runs. Outside a sweep it has the default parameters, and changes nothing."""
    import sys

    from hypersweep._trial.session import current_session
    from hypersweep._trial.trial import Trial

    session = current_session()
    session.reads.script = sys._getframe(1).f_code.co_filename
    return Trial(session, {} if defaults is None else defaults)
