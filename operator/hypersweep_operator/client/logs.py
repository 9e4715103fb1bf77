"""A trial's output, attempt by attempt."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hypersweep_operator.api.base import UserError
from hypersweep_operator.client.source import Source
from hypersweep_operator.client.storage import LOG
from hypersweep_operator.core.model.folders import attempt_folder


@dataclass(frozen=True, slots=True)
class Log:
    attempt: int
    member: int
    """Which of the attempt's workers wrote it; 0 unless it had several."""
    text: str
    """As the script wrote it, with any terminal escapes."""


def logs(source: Source, id: int, only: int | None) -> Iterator[Log]:
    attempts = source.read().trial(id).attempts
    if only is not None and only not in (known := [each.id for each in attempts]):
        raise UserError(f"Trial {id} has no attempt {only}: it has {', '.join(map(str, known)) or 'none yet'}.")
    # Only the attempts' folders are fetched, because the trial's also holds ${outputDir}, which may be large.
    folders = {attempt_folder(each): each.id for each in attempts if only in (None, each.id)}
    with tempfile.TemporaryDirectory(prefix="hypersweep-") as scratch:
        if folders:
            source.fetch(list(folders), Path(scratch), logs_only=True)
        for folder, attempt in folders.items():
            found = {
                int(name[1]): path for path in Path(scratch, folder).glob("*") if (name := LOG.fullmatch(path.name))
            }
            for member, path in sorted(found.items()):
                yield Log(attempt, member, path.read_bytes().decode(errors="replace"))
