"""How reports become a trial's curve, its rung scores and its place on the leaderboard."""

from bisect import bisect_left, bisect_right, insort

from hypersweep_operator.core.state import DIVERGED, SweepState, Trial


def extend_curve(state: SweepState, trial: Trial, attempt: int | None) -> None:
    """Add the steps that every fold has now reached, or ended short of."""
    if len(trial.folds) == 1 and (only := trial.folds[0]).step > trial.step:
        _add_point(state, trial, only.steps[-1], only.scores[-1], attempt)
        return
    if not all(fold.steps for fold in trial.folds):
        return
    unfinished = [fold.step for fold in trial.folds if not fold.done]
    reached = min(unfinished) if unfinished else max(fold.step for fold in trial.folds)
    steps: set[int] = set()
    for fold in trial.folds:
        steps.update(fold.steps[bisect_right(fold.steps, trial.step) : bisect_right(fold.steps, reached)])
    for step in sorted(steps):
        scores = [fold.scores[min(bisect_left(fold.steps, step), len(fold.steps) - 1)] for fold in trial.folds]
        _add_point(state, trial, step, sum(score / len(scores) for score in scores), attempt)


def raise_point(state: SweepState, trial: Trial, step: int, score: float, attempt: int) -> None:
    """A repeated step has set the trial's best. Its scores at rungs stand, as decisions rest on them."""
    for curve in (trial, trial.folds[0]):
        place = slice(bisect_left(curve.steps, step), bisect_right(curve.steps, step))
        curve.steps[place], curve.scores[place] = [step], [score]
    _set_score(state, trial, step, score, attempt)


def _set_score(state: SweepState, trial: Trial, step: int, score: float, attempt: int | None) -> None:
    unrank(state, trial)
    trial.score, trial.score_step, trial.score_attempt, trial.score_checkpoint = score, step, attempt, None
    rank(state, trial)


def _add_point(state: SweepState, trial: Trial, step: int, score: float, attempt: int | None) -> None:
    trial.steps.append(step)
    trial.scores.append(score)
    if trial.score is None or score > trial.score or state.spec.objective.scoring == "last":
        _set_score(state, trial, step, score, attempt)
    if not trial.is_alive:
        return  # It ran on until its order arrived, and must not move the cut-offs of rungs that it had not earned.
    bracket = state.brackets[trial.bracket]
    while (index := len(trial.rung_scores)) < len(bracket.rungs) and bracket.rungs[index].step <= step:
        if state.spec.scheduler.algorithm == "median" and score != DIVERGED:
            # The median rule compares running averages.
            finite = [each for each in trial.scores if each != DIVERGED]
            trial.rung_scores.append(sum(each / len(finite) for each in finite))
        else:
            trial.rung_scores.append(score)
        bracket.rungs[index].add(trial.entry(index))
        bracket.short_of[index] -= 1
        bracket.short_of[index + 1] += 1


def _standing(state: SweepState, trial: Trial) -> tuple[bool, float, int] | None:
    by_last = state.spec.objective.scoring == "last"
    if trial.score is None or trial.score == DIVERGED or (by_last and trial.outcome == "failed"):
        return None
    # A last value is final only once the trial has completed, so those trials rank first.
    return (by_last and trial.outcome != "completed", -trial.score, trial.id)


def unrank(state: SweepState, trial: Trial) -> None:
    if (standing := _standing(state, trial)) is not None:
        del state.leaderboard[bisect_left(state.leaderboard, standing)]


def rank(state: SweepState, trial: Trial) -> None:
    if (standing := _standing(state, trial)) is not None:
        insort(state.leaderboard, standing)
