"""How far a run has come, and how many steps it will take in all."""

from dataclasses import dataclass, field

from workbench_core.spec.experiment.batch_plan import BatchPlan
from workbench_core.spec.experiment.sections import TrainOptions
from workbench_core.spec.protocol.checkpoint import SavedPosition


@dataclass
class Position:
    """A point between two steps of a run."""

    step: int = 0
    epoch: int = 0
    consumed: int = 0
    """How many samples of this epoch all ranks together have used."""
    changes: int = 0
    """How many of the experiment's changes have been made."""
    total: int = 0
    """The run's length in steps, as worked out at its start or its last change. 0 until then."""
    grouped_by: int = 0
    """The step size by which this epoch's samples were grouped by length, or 0 if they were not.

    It holds until the epoch ends, so a change of the batch size neither repeats nor skips a sample.
    """
    seconds: float = field(default=0, compare=False)
    """The training time so far. Only a run that records a timed curve counts it."""

    def saved(self) -> SavedPosition:
        saved = SavedPosition(
            step=self.step,
            epoch=self.epoch,
            consumed=self.consumed,
            changes=self.changes,
            total=self.total,
        )
        if self.grouped_by:
            saved["grouped_by"] = self.grouped_by
        if self.seconds:
            saved["seconds"] = self.seconds
        return saved


def run_length(train: TrainOptions, batch_plan: BatchPlan, samples: int, position: Position) -> int:
    """The number of the run's last step, if it goes on from `position` with this batch plan."""
    if position.total:
        return position.total
    if train.steps != "auto":
        return train.steps
    steps = position.step
    if position.epoch < train.epochs:
        later_epochs = train.epochs - position.epoch - 1
        steps += len(batch_plan.step_ends(samples - position.consumed))
        steps += later_epochs * len(batch_plan.step_ends(samples))
    return max(steps, 1)
