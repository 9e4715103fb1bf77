"""Copies files out of a local run's storage. A name that leads outside the storage is refused."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from hypersweep._trial.storage import StorageError, open_storage
from hypersweep_operator.api.base import UserError
from hypersweep_operator.api.wording import plain

LOG = re.compile(r"output-(\d+)\.log")


def copy(root: str, folders: Sequence[str], into: Path, *, logs_only: bool) -> None:
    """From a folder or a bucket, with this machine's credentials."""
    try:
        storage = open_storage(root)
        for folder in folders:
            for file in storage.files(folder):
                if not logs_only or LOG.fullmatch(os.path.basename(file)):
                    storage.download(f"{folder}/{file}", into / folder / file)
    except StorageError as error:
        if isinstance(error.__cause__, ImportError):
            raise UserError(f"Reading {plain(root, 200)} needs its driver here (for S3: pip install s3fs).") from None
        raise UserError(f"Cannot read the sweep's storage: {plain(str(error), 400)}") from None
