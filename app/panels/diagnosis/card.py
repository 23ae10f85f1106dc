"""One finding, with links to its evidence and buttons that try its fix."""

from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.state.diagnosis import Diagnosis
from app.widgets.basic import Link, Note, plain_tooltip
from workbench_core.diagnosis.finding import Finding

_MOST_LINKS = 2


class FindingCard(QWidget):
    """Its widgets stay while a live run's figures change, so a click never misses its button."""

    def __init__(self, diagnosis: Diagnosis, finding: Finding) -> None:
        super().__init__()
        self.finding = finding
        self.label = Note()
        self.title = Note(tone="question")
        self.message = Note(tone="")
        self.links = [Link("Show the evidence") for _ in range(_MOST_LINKS)]
        for index, link in enumerate(self.links):
            link.activated.connect(
                lambda index=index: diagnosis.show_evidence(self.finding.evidence[index])
            )
        self.suggestion = Note(tone="caution")
        self.try_fix = QPushButton("Try the fix")
        self.try_fix.clicked.connect(lambda: diagnosis.try_fix(self.finding))
        self.verdict = QPushButton("Verdict")
        self.verdict.setToolTip(
            plain_tooltip("Trains with and without the fix on several seeds, and compares them.")
        )
        self.verdict.clicked.connect(lambda: diagnosis.ask_for_verdict(self.finding))
        self.edit = QPushButton("Apply")
        self.edit.setToolTip(
            plain_tooltip("Puts this run's experiment into the forms, with the fix made.")
        )
        self.edit.clicked.connect(lambda: diagnosis.put_in_forms(self.finding))
        self.method = Note()
        buttons = QHBoxLayout()
        for button in (self.try_fix, self.verdict, self.edit):
            buttons.addWidget(button)
        buttons.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 10)
        column.setSpacing(4)
        for widget in (self.label, self.title, self.message, *self.links, self.suggestion):
            column.addWidget(widget)
        column.addLayout(buttons)
        column.addWidget(self.method)

    def show_finding(self, finding: Finding, is_training: bool) -> None:
        """`is_training` says that this window is training the run."""
        self.finding = finding
        is_cause = finding.caused_by is None
        self.label.say(finding.label, "error" if is_cause and finding.is_problem else "muted")
        self.title.say(finding.title)
        self.message.say(finding.message)
        texts = [f"→ Show {evidence.place}" for evidence in finding.evidence]
        for index, link in enumerate(self.links):
            link.say(texts[index] if index < len(texts) else "", "answer")
        self.suggestion.say(finding.suggestion if is_cause else "")
        has_fix = is_cause and bool(finding.fix)
        self.try_fix.setVisible(has_fix)
        self.edit.setVisible(has_fix)
        self.verdict.setVisible(has_fix and finding.branch_step is not None)
        self.method.say(_describe_trying(finding, is_training) if has_fix else "")


def _describe_trying(finding: Finding, is_training: bool) -> str:
    if finding.branch_step is None:
        return "This fix needs new runs, so trying it asks for a verdict on several seeds."
    start = f"step {finding.branch_step:,}" if finding.branch_step else "the same initial weights"
    stops = "stops this run and " if is_training else ""
    return f"Trying it {stops}trains a branch from {start}. This run is kept."
