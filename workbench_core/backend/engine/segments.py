"""Takes a run from change to change. Each leg is assembled afresh, with the last one's state."""

from dataclasses import replace
from typing import Any

from workbench_core.backend.data.listing import Progress, silent
from workbench_core.backend.engine.control import Control
from workbench_core.backend.engine.loop import Loop
from workbench_core.backend.engine.recorder import Recorder, Unrecorded
from workbench_core.backend.engine.setup import Position, Setup, assemble
from workbench_core.backend.engine.snapshot import capture, restore
from workbench_core.errors import InputError
from workbench_core.spec.experiment.changes import Change
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import parse_experiment
from workbench_core.spec.experiment.records import Fact, Status


class Segments:
    def __init__(
        self,
        experiment: Experiment,
        recorder: Recorder,
        progress: Progress,
        state: dict[str, Any] | None,
    ) -> None:
        """For a resumed run, `experiment` has its choices pinned."""
        self._experiment, self._recorder = experiment, recorder
        self.position = Position(**state["position"]) if state else Position()
        if self.position.changes < len(experiment.changes):  # Refuse now what would fail then.
            last = experiment.after(len(experiment.changes))
            assemble(last, Unrecorded(), progress, recorder.ranks, fresh=False).close()
        self.setup = self._assemble(progress, state)

    def run(self, control: Control, facts: dict[str, Any]) -> Status:
        """`facts` are the run's, as it stands."""
        self._experiment = self._experiment.with_values(facts["plan"]["choices"])
        stated, plan = facts["experiment"], facts["plan"]
        while True:
            ahead = self._experiment.changes[self.position.changes :]
            loop = Loop(self.setup, self.position, self._recorder, control)
            if status := loop.run(until=ahead[0].step if ahead else None):
                for change in ahead if status == "finished" else ():
                    self._recorder.warn(f"The run ended before its change {change.describe()}.")
                return status
            for values in control.take_changes():
                stated = self._add(Change(self.position.step, values), stated)
            changes = self._experiment.changes
            due = [c for c in changes[self.position.changes :] if c.step <= self.position.step]
            if due:
                state = self._recorder.ranks.broadcast(capture(self.setup, self.position))
                self.position.changes, self.position.total = self.position.changes + len(due), 0
                self.close()
                self.setup = self._assemble(silent, state)
                self._recorder.emit(Fact("plan", plan | {"total_steps": self.setup.total_steps}))
                for change in due:
                    self._recorder.note("change", change.describe())

    def close(self) -> None:
        self.setup.close()

    def _add(self, change: Change, stated: str) -> str:
        """A change that the user has just made. Returns the run's experiment, with it."""
        try:
            self._experiment = self._experiment.with_change(change)
        except InputError as error:
            self._recorder.warn(f"The change was not made. {error}")
            return stated
        whole = parse_experiment(stated, copies=self._experiment.copies)
        stated = replace(whole, changes=self._experiment.changes).to_toml()
        self._recorder.emit(Fact("experiment", stated))
        return stated

    def _assemble(self, progress: Progress, state: dict[str, Any] | None) -> Setup:
        experiment, recorder = self._experiment.after(self.position.changes), self._recorder
        setup = assemble(
            experiment, recorder, progress, recorder.ranks, state is None, self.position
        )
        self.position.total = setup.total_steps
        if state is not None:
            restore(setup, state)
        return setup
