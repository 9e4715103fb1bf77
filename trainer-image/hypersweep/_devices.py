"""What the framework adapters need to know about the hardware that the sweep granted."""

from __future__ import annotations

import os

from hypersweep._session import Session


def warn_if_gpus_are_unused(session: Session, *, cuda: bool) -> None:
    assignment = session.assignment
    if not cuda and assignment.resource not in (None, "cpu") and os.environ.get("HYPERSWEEP_CPU_STANDS_IN") != "1":
        session.warn(
            "NoCudaDevice",
            f"The trial holds {assignment.size:g} of {assignment.resource}, but torch finds no CUDA device, so it "
            "trains on the CPU. Check that the image has a CUDA build of torch that fits the node's driver.",
        )


def ranks_follow_size(session: Session) -> bool:
    """Whether a larger size would be used: a process that was started alone cannot use a second GPU."""
    return session.assignment.resource == "cpu" or "WORLD_SIZE" in os.environ
