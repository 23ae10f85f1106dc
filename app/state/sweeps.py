"""Starts sweeps, explains the one on show, and confirms a winner once its last job has ended."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Signal

from app.state.background import BackgroundTasks
from app.state.queue import QueueController
from workbench_core.errors import TrickbenchError
from workbench_core.studies.conduct import resume
from workbench_core.studies.listener import Listener
from workbench_core.studies.saved.files import load_study
from workbench_core.studies.saved.study import Study
from workbench_core.studies.sweeps.charts import Charts, lay_out
from workbench_core.studies.sweeps.explanation import Explanation
from workbench_core.studies.sweeps.study import explain_sweep, note_end_of_jobs


@dataclass(frozen=True)
class ShownSweep:
    """A saved sweep, with all that a view draws of it."""

    study: Study
    explanation: Explanation
    charts: Charts


def _load(study_id: str) -> ShownSweep:
    study = load_study(study_id)
    explanation = explain_sweep(study)
    return ShownSweep(study, explanation, lay_out(explanation))


class SweepController(QObject):
    """The sweep on show, which follows the queue, and the confirmations that are under way."""

    changed = Signal()
    """`shown`, `problem` or `confirming` has changed."""
    saved = Signal()
    """A sweep's saved study has changed."""
    progressed = Signal(str, int, int)

    def __init__(
        self, queue: QueueController, can_train: Callable[[], bool], parent: QObject
    ) -> None:
        super().__init__(parent)
        self.shown: ShownSweep | None = None
        self.confirming: set[str] = set()
        """The ids of the sweeps whose winners are training on new seeds, or waiting to."""
        self._queue = queue
        self._can_train = can_train
        self._shown_id = ""
        self._problems: dict[str, str] = {}
        self._unfinished: set[str] = set()
        self._reading = BackgroundTasks(self)
        self._training = BackgroundTasks(self)
        queue.sweep_started.connect(self._on_started)
        queue.advanced.connect(self._follow_queue)
        queue.listed.connect(self._look_for_confirmation)

    @property
    def problem(self) -> str:
        """Why the sweep that was asked for could not be read or confirmed."""
        return self._problems.get(self._shown_id, "")

    def show(self, study_id: str) -> None:
        self._shown_id = study_id
        self._problems.pop(study_id, None)
        self.reload()

    def forget(self, study_id: str) -> None:
        """Stop showing a sweep that has been deleted."""
        if study_id == self._shown_id:
            self._shown_id = ""
            self.shown = None
            self.changed.emit()

    def reload(self) -> None:
        if self._shown_id:
            self._reading.submit(partial(_load, self._shown_id), self._on_loaded, key="shown")

    def confirm(self, study_id: str) -> None:
        if study_id in self.confirming:
            return
        self.confirming.add(study_id)
        self._problems.pop(study_id, None)
        progress = self._training.reporter(self.progressed.emit)
        work = partial(resume, study_id, Listener(progress, self._training.should_stop))
        self._training.submit(work, partial(self._on_confirmed, study_id))
        self.changed.emit()

    def cancel(self) -> None:
        self._training.cancel_all()

    def _on_started(self, study_id: str) -> None:
        self._unfinished.add(study_id)
        self.show(study_id)
        self.saved.emit()

    def _follow_queue(self) -> None:
        unfinished = {row.study for row in self._queue.rows if row.study and row.is_open}
        for study_id in self._unfinished - unfinished:
            on_done = partial(self._on_last_job_ended, study_id)
            self._reading.submit(partial(note_end_of_jobs, study_id), on_done)
        if unfinished != self._unfinished:
            self.saved.emit()
        self._unfinished = unfinished
        self.reload()

    def _look_for_confirmation(self) -> None:
        """A command may confirm the winner, which changes nothing in the queue."""
        if self.shown and self.shown.explanation.awaits_confirmation:
            self.reload()

    def _on_last_job_ended(self, study_id: str, is_ready: bool | TrickbenchError) -> None:
        """While timings are taken, the winner stays unconfirmed, and its view offers a button."""
        if is_ready is True and self._can_train():
            self.confirm(study_id)
        self.saved.emit()

    def _on_loaded(self, sweep: ShownSweep | TrickbenchError) -> None:
        if isinstance(sweep, TrickbenchError):
            self._problems[self._shown_id] = str(sweep)
            self.shown = None
        else:
            self.shown = sweep
            if sweep.explanation.confirmation:
                self._problems.pop(self._shown_id, None)
        self.changed.emit()

    def _on_confirmed(self, study_id: str, result: Study | TrickbenchError) -> None:
        self.confirming.discard(study_id)
        if isinstance(result, TrickbenchError):
            self._problems[study_id] = str(result)
        self.changed.emit()
        self.saved.emit()
        self.reload()
