"""Runs one study at a time on the document: a verdict, an ablation or the tuner."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from app.state.background import BackgroundTasks
from app.state.document import Document
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import parse_settings
from workbench_core.spec.experiment.formatting import describe_progress
from workbench_core.spec.protocol.tuning import Tuned
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.spec.protocol.verdicts import AblationRow
from workbench_core.studies.conduct import conduct
from workbench_core.studies.listener import Listener
from workbench_core.studies.saved.question import Question
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.tuning.memory import make_it_fit, parse_budget
from workbench_core.studies.tuning.speed import make_it_fast
from workbench_core.studies.verdicts.wording import describe_verdict

StudyResult = list[AblationRow] | Tuned
_Study = Callable[[TrialRunner, Experiment], StudyResult]


class StudyController(QObject):
    """Starts and cancels studies, and remembers the verdict on each trick."""

    progressed = Signal(str, int, int)
    """What is being done, how much of it is done, and the total."""
    finished = Signal(object)
    """A `StudyResult` or a `TrickbenchError`."""
    trick_status_changed = Signal(str, str, str)
    """A trick's name, a text to show beside its toggle, and the tone of that text."""

    def __init__(self, document: Document, may_start: Callable[[], bool], parent: QObject) -> None:
        super().__init__(parent)
        self.busy = False
        self.settings = VerdictSettings()
        self.compared: tuple[Experiment, Experiment] | None = None
        """The old and the new arm of the latest verdict."""
        self._document = document
        self._may_start = may_start
        self._tasks = BackgroundTasks(self)
        self._judged_trick = ""
        self._trick_verdicts: dict[str, tuple[Experiment, AblationRow]] = {}
        document.changed.connect(self._publish_trick_verdicts)

    def judge_trick(self, name: str, quick: bool) -> None:
        settings = self.settings.changed(quick=quick)

        def study(runner: TrialRunner, experiment: Experiment) -> StudyResult:
            return conduct(
                Question(kind="verdict", experiment=experiment, trick=name, settings=settings)
            ).rows

        self._start(study, name)

    def judge_change(self, text: str) -> None:
        """`text` holds settings such as `train.lr=0.1`, separated by semicolons."""
        settings = self.settings

        def study(runner: TrialRunner, experiment: Experiment) -> StudyResult:
            tried = parse_settings(text.split(";"))
            return conduct(
                Question(kind="verdict", experiment=experiment, tried=tried, settings=settings)
            ).rows

        self._start(study)

    def ablate(self) -> None:
        self._start(
            lambda _, experiment: (
                conduct(
                    Question(kind="ablation", experiment=experiment, settings=self.settings)
                ).rows
            )
        )

    def make_it_fast(self) -> None:
        self._start(make_it_fast)

    def make_it_fit(self, budget: str) -> None:
        """`budget` is an amount of memory such as `2GiB`, or empty for the tuner's default."""

        def study(runner: TrialRunner, experiment: Experiment) -> StudyResult:
            return make_it_fit(runner, experiment, parse_budget(budget) if budget else None)

        self._start(study)

    def cancel(self) -> None:
        self._tasks.cancel_all()

    def _start(self, study: _Study, trick: str = "") -> None:
        if self.busy or not self._may_start():
            return
        experiment = self._document.experiment
        progress = self._tasks.reporter(self._on_progress)

        def work() -> StudyResult:
            with TrialRunner(Listener(progress, self._tasks.should_stop)) as runner:
                result = study(runner, experiment)
                return result

        self.busy = True
        self._judged_trick = trick
        self._on_progress("Starting", 0, 0)
        self._tasks.submit(work, partial(self._on_result, experiment))

    def _on_progress(self, doing: str, done: int, total: int) -> None:
        self.progressed.emit(doing, done, total)
        text = describe_progress(doing, done, total) + "…"
        self.trick_status_changed.emit(self._judged_trick, text, "muted")

    def _on_result(self, experiment: Experiment, result: StudyResult | TrickbenchError) -> None:
        self.busy = False
        if isinstance(result, TrickbenchError):
            self.trick_status_changed.emit(self._judged_trick, str(result), "error")
        elif isinstance(result, list):
            for verdict in result:
                if verdict.trick is not None:
                    self._trick_verdicts[verdict.trick] = (experiment, verdict)
            self._publish_trick_verdicts()
        self.finished.emit(result)

    def _publish_trick_verdicts(self) -> None:
        """A verdict is shown only while the document is the experiment that it measured."""
        for name, (experiment, verdict) in self._trick_verdicts.items():
            text = ""
            if experiment == self._document.experiment:
                text = " ".join(describe_verdict(verdict))
            self.trick_status_changed.emit(name, text, "answer")
