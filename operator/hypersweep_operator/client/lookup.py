"""Decides whether the argument SWEEP means a run folder or a sweep in the cluster."""

import os
import re
from pathlib import Path

from hypersweep_operator.api.base import UserError
from hypersweep_operator.api.wording import plain
from hypersweep_operator.client.folder import FolderSource, is_run_folder
from hypersweep_operator.client.source import Source

RUNS = Path("runs")


def find_source(sweep: str | os.PathLike[str], namespace: str | None, context: str | None) -> Source:
    """A bare name is a sweep in the cluster, unless a run folder here has it and no cluster was asked for."""
    text = os.fspath(sweep)
    is_name = isinstance(sweep, str) and re.fullmatch(r"[a-z0-9][a-z0-9.-]*", text)
    if namespace is None and context is None and (not is_name or is_run_folder(Path(text))):
        return FolderSource(Path(text).expanduser())
    if not is_name:
        raise UserError(f"{plain(text)} is not a sweep's name. For a run folder, leave out the namespace and context.")
    from hypersweep_operator.client.cluster import Namespace

    try:
        source = Namespace(namespace, context).source(text)
        source.status()
    except UserError as error:
        if is_run_folder(RUNS / text):
            raise UserError(f"{error} For the local run, give its folder: {RUNS / text}.") from None
        if namespace is None and context is None and os.path.exists(text):
            raise UserError(f"{text} here is not a run folder, so the cluster was asked. {error}") from None
        raise
    return source
