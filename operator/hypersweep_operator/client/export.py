"""A sweep's results, and the model that earned its best score, in a folder of the user's."""

import shutil
import tempfile
from pathlib import Path

from hypersweep._checkpoint import MANIFEST, Damaged, Manifest, NewerFormat
from hypersweep_operator.api.base import UserError
from hypersweep_operator.api.documents import write_document
from hypersweep_operator.api.status import Best
from hypersweep_operator.api.wording import plain
from hypersweep_operator.client import formats
from hypersweep_operator.client.source import Source
from hypersweep_operator.core import summary
from hypersweep_operator.core.state import SweepState

_CHECKPOINT = "checkpoint"
_WRITTEN = (_CHECKPOINT, "best.json", "params.json", "params.yaml", "trials.csv", "curves.csv")


def export(source: Source, folder: Path, *, checkpoint: bool, overwrite: bool) -> Best | None:
    """Nothing in `folder` changes until every file is here and checked."""
    state = source.read().started()
    if folder.is_file():
        raise UserError(f"{folder} is a file, but an export needs a folder: choose another name.")
    taken = [folder / name for name in _WRITTEN if (folder / name).exists()]
    if taken and not overwrite:
        raise UserError(f"{taken[0]} exists already: choose another folder, or overwrite it (--overwrite).")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".hypersweep-", dir=folder) as scratch:
        draft = Path(scratch)
        best = summary.best(state)
        if best is not None:
            has_model = checkpoint and _fetch_model(source, state, draft)
            best = best.model_copy(update={"checkpoint": str(folder.resolve() / _CHECKPOINT) if has_model else None})
            portable = best.model_dump() | {"checkpoint": _CHECKPOINT if has_model else None}
            (draft / "best.json").write_text(formats.as_json(portable))
            (draft / "params.json").write_text(formats.as_json(best.params))
            (draft / "params.yaml").write_text(write_document(best.params))
        with (draft / "trials.csv").open("w", encoding="utf-8", newline="") as file:
            formats.write_trials(file, [summary.trial_row(state, trial) for trial in state.trials])
        with (draft / "curves.csv").open("w", encoding="utf-8", newline="") as file:
            formats.write_curves(file, state)
        # Every older file goes, or one trial's parameters could end up beside another's model.
        for path in taken:
            path.rename(draft / f"old-{path.name}")
        for name in _WRITTEN:
            if (draft / name).exists():
                (draft / name).rename(folder / name)
    return best


def _fetch_model(source: Source, state: SweepState, draft: Path) -> bool:
    leader = state.leader
    assert leader is not None
    if state.spec.folds > 1:
        wanted = {fold.checkpoints[-1].name: f"fold-{fold.index}" for fold in leader.folds if fold.checkpoints}
    else:
        wanted = {leader.score_checkpoint.name: "."} if leader.score_checkpoint else {}
    if wanted:
        source.fetch(list(wanted), draft / "fetched")
    for name, place in wanted.items():
        _verify(draft / "fetched" / name, name)
        (draft / _CHECKPOINT / place).parent.mkdir(exist_ok=True)
        shutil.move(draft / "fetched" / name, draft / _CHECKPOINT / place)
    return bool(wanted)


def _verify(folder: Path, name: str) -> None:
    mend = "If the sweep is running, try again. --no-checkpoint exports the rest."
    try:
        Manifest.parse((folder / MANIFEST).read_bytes(), name).verify(folder)
    except FileNotFoundError as error:
        missing = plain(Path(error.filename).name)
        raise UserError(f"The checkpoint {name} is not whole: {missing} is missing. {mend}") from None
    except Damaged as error:
        raise UserError(f"The checkpoint {name} is damaged: {plain(str(error), 200)}. {mend}") from None
    except NewerFormat as error:
        raise UserError(str(error)) from None
