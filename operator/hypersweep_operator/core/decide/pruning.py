"""Which checkpoints are worth their space: those that a trial may resume from, and those of the best few."""

from hypersweep_operator.core import records
from hypersweep_operator.core.decide.turn import Turn
from hypersweep_operator.core.state import Trial

# The one before the newest is kept in case the newest is damaged.
_RESUMABLE = 2


def prune(turn: Turn) -> None:
    state = turn.state
    count = state.spec.storage.keep_best
    best = {standing[2] for standing in state.leaderboard[:count]}
    # Each trial that changed can have pushed one other out of the best few.
    displaced = {standing[2] for standing in state.leaderboard[count : count + len(turn.touched)]}
    for id in sorted(turn.touched | displaced):
        trial = state.trials[id]
        wanted = _wanted(trial, among_best=id in best)
        names = tuple(each.name for fold in trial.folds for each in fold.checkpoints if each.name not in wanted)
        if names:
            turn.emit(records.CheckpointsDropped(turn.now, id, names))


def _wanted(trial: Trial, *, among_best: bool) -> set[str]:
    latest = _RESUMABLE if trial.is_alive else int(among_best and trial.score_checkpoint is None)
    names = {each.name for fold in trial.folds for each in fold.checkpoints[::-1][:latest]}
    if among_best and trial.score_checkpoint is not None:
        names.add(trial.score_checkpoint.name)
    return names
