"""The Verdicts panel: the question, the progress of its study, and the result on show."""

from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton

from app.panels.studies.question_form import QuestionForm
from app.panels.studies.result_view import ResultView
from app.state.workbench import Workbench
from app.widgets.basic import Note, ScrollingPanel, plain_tooltip
from app.widgets.progress import ProgressRow
from app.widgets.theme import Theme
from workbench_core.studies.saved.study import Study, UnreadableStudy

_HINT = (
    "Press 'Does it help?' beside a trick, or try any change here. The experiment runs with and "
    "without it, and the answer comes with 95% intervals. Every study is saved, and listed under "
    "'Saved studies'."
)


class VerdictPanel(ScrollingPanel):
    """The controls of `Workbench.studies`, above the saved study that is on show."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._studies = studies = workbench.studies
        self._saved = workbench.saved_studies
        self.form = QuestionForm(workbench)
        self.problem = Note(tone="error")
        self.progress = ProgressRow(studies.cancel)
        self.progress.cancel.setText("Stop")
        self.progress.cancel.setToolTip(plain_tooltip("What is finished is kept, to be continued."))
        self.cost = Note()
        self.approve = QPushButton("Start")
        self.approve.clicked.connect(studies.approve)
        self.decline = QPushButton("Not now")
        self.decline.clicked.connect(studies.cancel)
        self.hint = Note(_HINT)
        self.result = ResultView(workbench)
        cost_line = QHBoxLayout()
        cost_line.addWidget(self.cost, 1)
        cost_line.addWidget(self.approve)
        cost_line.addWidget(self.decline)
        rule = QFrame()
        rule.setObjectName("rule")
        for widget in (self.form, self.problem, self.progress):
            self.column.addWidget(widget)
        self.column.addLayout(cost_line)
        self.column.addWidget(rule)
        self.column.addWidget(self.hint)
        self.column.addWidget(self.result, 1)
        self.column.addStretch()
        studies.asked.connect(lambda: self.verticalScrollBar().setValue(0))
        studies.changed.connect(self._show_work)
        for signal in (studies.changed, self._saved.changed, workbench.document.changed):
            signal.connect(self._show_result)
        self._show_work()
        self._show_result()

    def set_theme(self, theme: Theme) -> None:
        self.result.set_theme(theme)

    def _show_work(self) -> None:
        studies = self._studies
        self.problem.say(studies.problem)
        if studies.question is None or studies.awaits_approval:
            self.progress.end()
        else:
            doing, done, total = studies.progress
            self.progress.report(f"{studies.question.title}: {doing}", done, total)
            self.progress.show()
        cost = studies.cost.describe() if studies.cost else ""
        if studies.awaits_approval:
            self.cost.say(f"{cost} Start it?", "question")
        else:
            self.cost.say(cost, "muted")
        for button in (self.approve, self.decline):
            button.setVisible(studies.awaits_approval)

    def _show_result(self) -> None:
        study = self._saved.shown
        has_result = isinstance(study, Study) and study.question.kind != "sweep"
        self.result.setVisible(has_result)
        if isinstance(study, UnreadableStudy):
            self.hint.say(study.problem, "error")
        elif study is not None and has_result:
            self.hint.say("")
            self.result.show_study(study, self._saved.shown_row)
        else:
            self.hint.say(_HINT, "muted")
