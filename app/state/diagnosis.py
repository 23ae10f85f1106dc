"""Keeps the findings on the run on show up to date, and carries out their fixes."""

import sys
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from app.state.background import BackgroundTasks
from app.state.checks import Checks
from app.state.feed import RunFeed
from app.state.navigation import Navigation
from app.state.notices import Notice, NoticeAction, Notices
from app.state.run_commands import RunCommands
from app.state.runs import RunController
from app.state.studies import StudyController
from workbench_core.diagnosis.finding import (
    CurveEvidence,
    Evidence,
    Finding,
    LayerEvidence,
    first_problem,
)
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment.changes import differences
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.contents import RunContents

PANEL = "Diagnosis"
_LIVE_INTERVAL_MS = 2000
_TASK = "diagnosis"


def _diagnose(contents: RunContents, experiment: Experiment | None) -> list[Finding]:
    from workbench_core.diagnosis.diagnose import diagnose  # Late, so the window opens sooner.

    return diagnose(contents, experiment)


class Diagnosis(QObject):
    """Diagnoses all of the run on show, wherever the slider stands."""

    changed = Signal()
    layer_requested = Signal(str)
    """Select the node of the layer with this name, if the model on the canvas is the run's."""

    def __init__(
        self,
        runs: RunController,
        commands: RunCommands,
        studies: StudyController,
        checks: Checks,
        navigation: Navigation,
        notices: Notices,
        tasks: BackgroundTasks,
    ) -> None:
        super().__init__(runs)
        self.findings: list[Finding] = []
        self.step: int | None = None
        """The step that the findings go up to. None until the run has been looked at."""
        self.error = ""
        """Why the run could not be diagnosed, if it could not."""
        self._runs = runs
        self._commands = commands
        self._studies = studies
        self._checks = checks
        self._navigation = navigation
        self._notices = notices
        self._tasks = tasks
        self._feed: RunFeed | None = None
        self._examined: tuple[object, ...] = ()
        self._branch_when_stopped: Finding | None = None
        self._timer = QTimer(self, singleShot=True, interval=_LIVE_INTERVAL_MS)
        self._timer.timeout.connect(self._examine)
        runs.updated.connect(self._on_records)
        runs.ended.connect(self._on_end)

    @property
    def problem(self) -> Finding | None:
        """The first finding, if the run is broken."""
        return first_problem(self.findings)

    @property
    def notice(self) -> Notice | None:
        """What the banner says of a broken run. It has no figures, so it stays dismissed."""
        problem = self.problem
        if problem is None:
            return None
        actions = [NoticeAction("Show why", self.show_why)]
        if problem.fix:
            actions.append(NoticeAction("Try the fix", self._try_first_fix))
        return Notice(f"{problem.title}. {problem.suggestion}", actions=tuple(actions))

    def shut_down(self) -> None:
        self._timer.stop()

    # Pointing to the evidence.

    def show_why(self) -> None:
        self._navigation.show_panel(PANEL)
        if self.problem is not None and self.problem.evidence:
            self.show_evidence(self.problem.evidence[0])

    def show_evidence(self, evidence: Evidence) -> None:
        if isinstance(evidence, CurveEvidence):
            self._navigation.show_evidence(evidence.metric, evidence.first_step, evidence.last_step)
        elif isinstance(evidence, LayerEvidence):
            self._navigation.show_panel("Histograms")
            self.layer_requested.emit(evidence.layer)
            self._navigation.layer_selected.emit(evidence.layer)
        elif evidence.table == "timing":  # The status bar has the split; this races the loaders.
            self._navigation.show_panel("Loaders")
        else:
            self._navigation.show_evidence(evidence.table, evidence.first_step, evidence.last_step)

    # Measuring the advice.

    def try_fix(self, finding: Finding) -> None:
        """Branches from before the trouble. A fix that needs a new run gets a verdict instead."""
        training = self._runs.training
        if finding.branch_step is None:
            self.ask_for_verdict(finding)
        elif training is None:
            self._branch(finding)
        elif training is self._runs.shown:
            self._branch_when_stopped = finding
            self._runs.send("stop")
        else:
            self._notices.say("Another run is training. Wait for it, or stop it, and try again.")

    def ask_for_verdict(self, finding: Finding) -> None:
        """Compares whole runs with and without the fix, on several seeds."""
        if experiment := self._commands.read_shown_experiment():
            ended_with = _with_changes_made(experiment)
            self._studies.judge_values(ended_with, finding.fix, finding.fix_improves)

    def put_in_forms(self, finding: Finding) -> None:
        """Edits the run's experiment, which first becomes the one in the forms."""
        experiment = self._commands.read_shown_experiment()
        if experiment is None:
            return
        values = dict(finding.fix)
        if experiment.changes:  # Otherwise a change would undo the fix part-way.
            values = differences(experiment, _with_changes_made(experiment)) | values
            values["changes"] = []
        self._commands.edit_shown(values, "The fix")

    def _try_first_fix(self) -> None:
        if self.problem is not None:
            self.try_fix(self.problem)

    def _branch(self, finding: Finding) -> None:
        assert finding.branch_step is not None
        path = self._checks.trusted_run_path(reads_data=True, trains=True)
        experiment = self._commands.read_shown_experiment() if path else None
        if path is not None and experiment is not None:
            self._commands.branch(path, experiment.name, finding.branch_step, finding.fix)
            self._navigation.raise_panel("Curves")

    def _on_end(self, feed: RunFeed) -> None:
        finding, self._branch_when_stopped = self._branch_when_stopped, None
        if finding is not None and feed is self._runs.shown:
            self._branch(finding)

    # Following the run.

    def _on_records(self) -> None:
        feed = self._runs.shown
        if feed is None:
            return
        if feed is not self._feed:
            self._feed = feed
            self._examined = ()
            self._tasks.drop(_TASK)
            self.findings, self.step, self.error = [], None, ""
            self.changed.emit()
        if feed.status != "running" or not feed.live or not self._examined:
            self._examine()
        elif not self._timer.isActive():
            self._timer.start()

    def _examine(self) -> None:
        feed = self._runs.shown
        if feed is None or feed.status is None:
            return
        state = (feed.step, feed.status, feed.live)
        if state == self._examined:
            return
        self._examined = state
        snapshot = feed.contents.until(sys.maxsize)  # Records that come later do not show in it.
        snapshot.facts = dict(snapshot.facts)
        work = partial(_diagnose, snapshot, feed.experiment)
        self._tasks.submit(work, partial(self._on_findings, feed.step), key=_TASK)

    def _on_findings(self, step: int, findings: list[Finding] | TrickbenchError) -> None:
        self.step = step
        if isinstance(findings, TrickbenchError):
            self.findings, self.error = [], str(findings)
        else:
            self.findings, self.error = findings, ""
        self.changed.emit()


def _with_changes_made(experiment: Experiment) -> Experiment:
    """The settings that the run ended with, from the first step on."""
    return experiment.after(len(experiment.changes))
