"""The names of the folders in a sweep's storage, such as `trial-7/attempt-12`."""

from hypersweep_operator.core.model.trial import Attempt, Trial


def trial_folder(trial: int) -> str:
    return f"trial-{trial}"


def output_folders(trial: Trial) -> tuple[str, ...]:
    """What ${outputDir} stands for in each fold."""
    folder = f"{trial_folder(trial.id)}/output"
    return (folder,) if len(trial.folds) == 1 else tuple(f"{folder}-fold-{fold.index}" for fold in trial.folds)


def attempt_folder(attempt: Attempt) -> str:
    return f"{trial_folder(attempt.trial)}/attempt-{attempt.id}"
