"""Says why a process failed, from its exit code and its last output."""

from __future__ import annotations

import re
import signal

from hypersweep._lazy_regex import lazy_regex
from hypersweep.agent.output.split_lines import plain_text

MESSAGE_LENGTH = 2000
_LINES = 20
_OUT_OF_MEMORY = lazy_regex(
    r"OutOfMemoryError|\bMemoryError\b|ArrayMemoryError|(?:CUDA|HIP|XPU|MPS backend)(?: error:)? out of memory"
    r"|CUBLAS_STATUS_ALLOC_FAILED|CUDNN_STATUS_ALLOC_FAILED|cudaErrorMemoryAllocation|can't allocate memory"
    r"|Cannot allocate memory|std::bad_alloc|ResourceExhaustedError|RESOURCE_EXHAUSTED: Out of memory"
)
_EXCEPTION = lazy_regex(r"^(?:\[rank\d+\]: )?(?![\w.]*ChildFailedError)[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)
_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


def memory_kills() -> int:
    """How many processes the kernel has killed in this container for want of memory."""
    for path in _COUNTERS:
        try:
            with open(path) as counters:
                return sum(int(line.split()[1]) for line in counters if line.startswith("oom_kill "))
        except OSError:
            continue
    return 0


def explain(exit_code: int, tail: bytes, heading: str, *, memory_was_short: bool) -> tuple[str, str]:
    """The cause and the message of an `ended` event."""
    # A progress bar shows only as it was last drawn.
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in plain_text(tail).split("\n")]
    text = "\n".join(line for line in lines if line.strip())
    exceptions = list(_EXCEPTION.finditer(text))
    # Running out of memory and recovering, as a search for the batch size does, is not what ended the script.
    ending = text[exceptions[-1].start() :] if exceptions else "\n".join(text.split("\n")[-3:])
    # The count is the container's, which other attempts may share.
    was_killed = exit_code in (-signal.SIGKILL, 128 + signal.SIGKILL) or re.search("SIGKILL|Killed", text) is not None
    killed_for_memory = memory_was_short and was_killed
    if killed_for_memory:
        heading += "The kernel killed a process for want of memory: raise the container's memory limit.\n"
    elif exit_code < 0:
        heading += f"Ended by signal {-exit_code} ({signal.strsignal(-exit_code)}).\n"
    if exceptions and "ChildFailedError" in ending:
        # torchrun follows a rank's error with a page of its own.
        text = text[: exceptions[-1].end()]
    last_lines = "\n".join(text.split("\n")[-_LINES:])[len(heading) - MESSAGE_LENGTH :]
    cause = "outOfMemory" if killed_for_memory or _OUT_OF_MEMORY.search(ending) else "crashed"
    return cause, (heading + last_lines).strip() or f"Exited with code {exit_code} and no output."
