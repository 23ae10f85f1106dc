"""The audit: class counts, sizes, statistics, and every problem by name."""

from PySide6.QtWidgets import QHBoxLayout, QPlainTextEdit, QVBoxLayout

from app.panels.data.request_panel import DataRequestPanel
from app.state.workbench import Workbench
from app.widgets.bar_chart import Bar
from app.widgets.long_note import LongNote
from workbench_core.spec.protocol.audit_text import conclusion, describe_audit, describe_problems
from workbench_core.spec.protocol.data import AuditReport, AuditRequest

_HINT = "Reads every sample, and finds unreadable files, leaks between splits and imbalance."
_MOST_PROBLEMS = 5000


class AuditPanel(DataRequestPanel[AuditReport]):
    """The audit's findings, beside a bar for each class."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench, workbench.audit_service, AuditRequest, "Check the data", _HINT)
        self.warnings = LongNote("warnings", "caution")
        self.problems = QPlainTextEdit(readOnly=True)
        self.problems.setAccessibleName("Problems")
        self.problems.setAcceptDrops(False)
        self.problems.setMinimumHeight(70)
        self.problems.setMaximumHeight(320)
        self.problems.hide()
        findings = QVBoxLayout()
        findings.addWidget(self.message)
        findings.addWidget(self.warnings)
        findings.addWidget(self.problems, 9)
        counts = QVBoxLayout()
        counts.addWidget(self.chart)
        both = QHBoxLayout()
        both.setSpacing(16)
        for half, stretch in ((findings, 3), (counts, 2)):
            half.setSpacing(6)
            half.addStretch()
            both.addLayout(half, stretch)
        self.column.addLayout(both, 1)
        self.button.clicked.connect(workbench.data_commands.check_data)
        workbench.data_commands.audit_requested.connect(self.send_request)
        workbench.reading.changed.connect(self._repeat_after_refusal)

    def _repeat_after_refusal(self) -> None:
        """The user asked for an audit, and has now corrected what stood in its way."""
        if self.is_owed and self._workbench.reading.summary is not None:
            self.send_request()

    def show_reply(self, report: AuditReport) -> None:
        bars = []
        for index, name in enumerate(report.classes):
            parts = tuple(counts[index] for counts in report.counts.values())
            bars.append(Bar(name, parts, f"{sum(parts):,}"))
        self.chart.show_bars(bars, tuple(report.counts))
        summary = [conclusion(report), *describe_audit(report)]
        problems = describe_problems(report)
        if len(problems) > _MOST_PROBLEMS:
            problems[_MOST_PROBLEMS:] = ["… 'trickbench check-data --json' lists them all."]
        self.message.say("\n".join(summary), "plain")
        self.warnings.show_lines(report.warnings)
        self._show_problems(problems)

    def show_stale(self, is_stale: bool) -> None:
        super().show_stale(is_stale)
        self.warnings.note.setEnabled(not is_stale)

    def clear(self) -> None:
        super().clear()
        self.warnings.show_lines([])
        self._show_problems([])

    def _show_problems(self, lines: list[str]) -> None:
        self.problems.setPlainText("\n".join(lines))
        self.problems.setVisible(bool(lines))
