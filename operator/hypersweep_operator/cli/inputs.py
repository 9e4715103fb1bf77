"""Reads a file that is named on the command line."""

import sys
from pathlib import Path

from hypersweep_operator.api import limits
from hypersweep_operator.api.base import UserError


def read_input(file: Path) -> bytes:
    """The file, or standard input for `-`. One byte over the limit is read, so the parser sees a file too large."""
    try:
        if str(file) == "-":
            return sys.stdin.buffer.read(limits.FILE_BYTES + 1)
        with file.open("rb") as stream:
            return stream.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from None
