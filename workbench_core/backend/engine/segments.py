"""Trains a run as a series of segments, with a change to its experiment between each two.

Most runs have no changes, and so a single segment. After a change, everything is assembled again
and restored from a checkpoint in memory, exactly as a resumed run would be.
"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from workbench_core.backend.engine.checkpoints import capture, restore
from workbench_core.backend.engine.control import Control
from workbench_core.backend.engine.loop import Loop
from workbench_core.backend.engine.position import Position
from workbench_core.backend.engine.recorder import NullRecorder, Recorder
from workbench_core.backend.engine.setup import Setup, assemble
from workbench_core.backend.engine.training_clock import TrainingClock
from workbench_core.errors import InputError
from workbench_core.spec.experiment.changes import Change
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import parse_experiment
from workbench_core.spec.experiment.own_code.copies import original_of
from workbench_core.spec.experiment.records import Fact, Status
from workbench_core.spec.protocol.base import Progress, ignore_progress
from workbench_core.spec.protocol.checkpoint import CheckpointState
from workbench_core.spec.protocol.plan import Plan


class Segments:
    """Holds the current segment's `setup`, and replaces it at each change."""

    def __init__(
        self,
        experiment: Experiment,
        recorder: Recorder,
        progress: Progress,
        checkpoint: CheckpointState | None,
    ) -> None:
        """A resumed run passes its `checkpoint`, and an `experiment` with its choices pinned."""
        self._experiment = experiment
        self._recorder = recorder
        self.position = Position(**checkpoint["position"]) if checkpoint else Position()
        if self._changes_ahead():
            # Try the last segment now, so that a bad change is refused before any training.
            last = experiment.after(len(experiment.changes))
            assemble(last, NullRecorder(), progress, recorder.ranks, fresh=False).close()
        self.setup = self._assemble(progress, checkpoint)

    def run(self, control: Control, plan: Plan, recorded_toml: str) -> Status:
        """Train to the end. `plan` and `recorded_toml` are what the run file holds so far."""
        self._experiment = self._experiment.with_values(plan.choices)
        self._record_plan(plan)
        clock = TrainingClock(self.setup, self.position)
        while True:
            ahead = self._changes_ahead()
            loop = Loop(self.setup, self.position, self._recorder, control, clock)
            status = loop.run(next_change=ahead[0].step if ahead else None)
            if status == "finished":
                for change in ahead:
                    self._recorder.warn(f"The run ended before its change {change.describe()}.")
            if status is not None:
                return status
            for values in control.take_changes():
                recorded_toml = self._add_change(Change(self.position.step, values), recorded_toml)
            self._make_due_changes(plan)

    def close(self) -> None:
        self.setup.close()

    def _changes_ahead(self) -> tuple[Change, ...]:
        return self._experiment.changes[self.position.changes :]

    def _add_change(self, change: Change, recorded_toml: str) -> str:
        """Add a change that the user has just asked for, and return the run's new TOML text."""
        try:
            self._experiment = self._experiment.with_change(change)
        except InputError as error:
            self._recorder.warn(f"The change was not made. {error}")
            return recorded_toml
        # Start from the recorded text, in which each "auto" is still as the user wrote it.
        copies = {
            str(original_of(Path(file))): text for file, text in self._experiment.copies.items()
        }
        recorded = parse_experiment(recorded_toml, copies=copies)
        text = replace(recorded, changes=self._experiment.changes).to_toml()
        self._recorder.emit(Fact("experiment", text))
        return text

    def _make_due_changes(self, plan: Plan) -> None:
        due = [change for change in self._changes_ahead() if change.step <= self.position.step]
        if not due:
            return
        checkpoint = self._recorder.ranks.broadcast(capture(self.setup, self.position))
        optimizer = self.setup.experiment.train.optimizer
        self.position.changes += len(due)
        # Another optimizer starts afresh: the old one's state would mean something else to it.
        same_optimizer = self._experiment.after(self.position.changes).train.optimizer == optimizer
        self.position.total = 0  # The run's length is worked out again.
        self.close()
        self.setup = self._assemble(ignore_progress, checkpoint, same_optimizer)
        self._record_plan(plan)
        for change in due:
            self._recorder.note("change", change.describe())

    def _record_plan(self, plan: Plan) -> None:
        """Bring the plan up to date with what each segment decides afresh."""
        loader = self.setup.loader
        plan = plan.with_total_steps(self.setup.total_steps)
        plan = plan.with_placement(loader.is_on_device, loader.placement)
        self._recorder.emit(Fact("plan", plan.to_json()))

    def _assemble(
        self, progress: Progress, checkpoint: CheckpointState | None, same_optimizer: bool = True
    ) -> Setup:
        setup = assemble(
            self._experiment.after(self.position.changes),
            self._recorder,
            progress,
            self._recorder.ranks,
            fresh=checkpoint is None,
            position=self.position,
        )
        self.position.total = setup.total_steps
        if checkpoint is not None:
            with ExitStack() as on_failure:
                on_failure.callback(setup.close)
                restore(setup, checkpoint, same_optimizer)
                on_failure.pop_all()
        return setup
