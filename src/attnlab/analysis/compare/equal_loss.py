"""Training time to an equal validation loss. Tokens/s alone would flatter a model that learns less from each token."""

from dataclasses import dataclass

from attnlab.analysis.records.history import read_series
from attnlab.runs.stored_run import StoredRun

RIVALS = ("model.architecture", "optimizer.name")  # runs are timed against each other where one of these differs

Curve = list[list[float]]  # points: seconds of training, validation loss


@dataclass(frozen=True)
class EqualLoss:
    loss: float  # the lowest that every run reached
    seconds: dict[str, float]  # by run id


def time_to_equal_loss(runs: list[StoredRun]) -> EqualLoss | None:
    """For finished runs of one machine. None unless their losses compare and each has its curve."""
    are_rivals = any(len({run.config.get(key) for run in runs}) > 1 for key in RIVALS)
    if not are_rivals or len({run.evaluation("loss") for run in runs}) > 1:
        return None
    curves = {run.id: read_series(run.folder, "seconds", "validation_loss").T.tolist() for run in runs}
    if any(len(curve) < 2 for curve in curves.values()):
        return None
    goal = max(min(loss for _, loss in curve) for curve in curves.values())
    if any(curve[0][1] < goal for curve in curves.values()):  # passed before the first validation: no one knows when
        return None
    return EqualLoss(goal, {id: _first_reached(curve, goal) for id, curve in curves.items()})


def _first_reached(curve: Curve, goal: float) -> float:
    """On the straight line between two validations."""
    at = next(index for index, (_, loss) in enumerate(curve) if loss <= goal)
    if at == 0:
        return curve[0][0]
    (start, above), (end, below) = curve[at - 1 : at + 1]
    return start + (end - start) * (above - goal) / (above - below)
