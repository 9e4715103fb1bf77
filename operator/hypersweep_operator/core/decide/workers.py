"""What backends see of workers."""

from hypersweep_operator.core import observations, records
from hypersweep_operator.core.decide.attempts import end_attempt
from hypersweep_operator.core.decide.turn import Turn
from hypersweep_operator.core.records import Why
from hypersweep_operator.core.state import Worker

Sighting = (
    observations.WorkerSeen
    | observations.Connected
    | observations.ResizeRefused
    | observations.WorkerLeaving
    | observations.WorkerEnded
    | observations.WorkerVanished
)


def take_sighting(turn: Turn, sighting: Sighting) -> None:
    worker = turn.state.workers.get(sighting.worker)
    if worker is None:
        return
    match sighting:
        case observations.WorkerSeen():
            _note_placed(turn, worker)
            if worker.resizing and sighting.size == worker.size:
                turn.emit(records.WorkerResized(turn.now, worker.id))
        case observations.Connected():
            _note_placed(turn, worker)
            if worker.address is None:
                turn.emit(records.WorkerConnected(turn.now, worker.id, sighting.address))
        case observations.ResizeRefused():
            for attempt in worker.attempts.values():
                if worker.resizing and not attempt.in_place_refused:
                    why = Why("Infeasible", sighting.message)
                    turn.emit(records.InPlaceResizeRefused(turn.now, attempt.trial, attempt.id, why))
        case observations.WorkerLeaving():
            turn.release(worker)
        case observations.WorkerEnded():
            if worker.role == "pruner" and not worker.released and sighting.exit_code != 0:
                why = Why("CleanUpFailed", f"Unwanted checkpoints could not be deleted. {sighting.message}".strip())
                turn.emit(records.CleanUpFailed(turn.now, worker.id, why))
            for attempt in list(worker.attempts.values()):
                end_attempt(turn, attempt, sighting.cause, sighting.message, sighting.exit_code)
            turn.release(worker)
        case observations.WorkerVanished():
            for attempt in list(worker.attempts.values()):
                end_attempt(turn, attempt, "interrupted", "Its worker vanished.")
            turn.release(worker)
            turn.emit(records.WorkerGone(turn.now, worker.id))


def _note_placed(turn: Turn, worker: Worker) -> None:
    if worker.placed_at is None:
        turn.emit(records.WorkerPlaced(turn.now, worker.id))
