"""The Diagnosis panel: each finding on the run on show, and how a branch did against its parent."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton

from app.panels.diagnosis.card import FindingCard
from app.state.feed import RunFeed
from app.state.workbench import Workbench
from app.widgets.basic import Note, ScrollingPanel, plain_tooltip
from workbench_core.client.library import Curves
from workbench_core.spec.experiment.formatting import describe_metric

_HINT = (
    "If something goes wrong in a run, such as a loss that explodes or a model that overfits, "
    "this panel says what, shows the evidence, and offers a fix."
)


class DiagnosisPanel(ScrollingPanel):
    """It scrolls, so a finding that appears moves no other panel."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._diagnosis = workbench.diagnosis
        self._runs = workbench.runs
        self._playback = workbench.playback
        self.cards: list[FindingCard] = []
        self.outcome = Note(tone="measured")
        self.keep = QPushButton("Keep this change")
        self.keep.setToolTip(
            plain_tooltip("Puts the settings that this branch ended with into the forms.")
        )
        self.keep.clicked.connect(workbench.commands.keep_changes_of_shown)
        self.summary = Note(_HINT)
        self.column.addWidget(self.outcome)
        self.column.addWidget(self.keep, alignment=Qt.AlignmentFlag.AlignLeft)
        self.keep.hide()
        self.column.addWidget(self.summary)
        self.column.addStretch()
        workbench.diagnosis.changed.connect(self._redraw)
        workbench.playback.parent_changed.connect(self._redraw)
        self._redraw()

    def _redraw(self) -> None:
        feed, findings = self._runs.shown, self._diagnosis.findings
        if feed is None:
            return
        self.outcome.say(_compare_with_parent(feed, self._playback.parent_curves))
        has_changes = feed.experiment is not None and bool(feed.experiment.changes)
        self.keep.setVisible(has_changes and bool(self.outcome.text()))
        self.summary.say(*self._summarise(feed))
        while len(self.cards) > len(findings):
            card = self.cards.pop()
            card.hide()
            card.deleteLater()
        for finding in findings[len(self.cards) :]:
            self.cards.append(FindingCard(self._diagnosis, finding))
            self.column.insertWidget(self.column.count() - 1, self.cards[-1])
        for card, finding in zip(self.cards, findings, strict=True):
            card.show_finding(finding, is_training=feed is self._runs.training)

    def _summarise(self, feed: RunFeed) -> tuple[str, str]:
        """The text above the findings, and its tone."""
        diagnosis = self._diagnosis
        if diagnosis.error:
            return f"This run could not be diagnosed. {diagnosis.error}", "error"
        if diagnosis.problem is not None:
            return "", "muted"
        if not diagnosis.step:
            return _HINT, "muted"
        if feed.live and feed.status == "running":
            return f"Nothing is wrong so far, after {diagnosis.step:,} steps.", "muted"
        if feed.status == "failed":
            return "The run failed, for a reason that its curves do not show.", "muted"
        if diagnosis.findings:
            return "Nothing is broken, but the run could do better.", "muted"
        text = "Nothing wrong was found."
        if not feed.contents.under("histograms"):
            text += " The run has no histograms, so its layers were not checked."
        return text, "good"


def _compare_with_parent(feed: RunFeed, parent: Curves | None) -> str:
    """Whether the change that a finished branch made has helped. Empty for any other run."""
    if parent is None or feed.status != "finished":
        return ""
    metric = feed.contents.facts["plan"]["main_metric"]
    table = feed.contents.tables.get(f"metrics/{metric}")
    if table is None:
        return ""
    text = f"This branch ended with {metric} at {describe_metric(metric, table['value'][-1])}"
    if metric not in parent.metrics:
        return f"{text}. Its parent never reached a validation."
    steps, values = parent.metrics[metric]
    text += f", against its parent's {describe_metric(metric, values[-1])}"
    if steps[-1] != feed.step:
        return f"{text} at step {steps[-1]:,}."
    seconds = feed.contents.facts["progress"].get("seconds", 0)
    return f"{text}. It took {seconds:,.1f} s, against {parent.clock['seconds'][-1]:,.1f} s."
