"""The audit: class counts, sizes, statistics, and every problem by name."""

from typing import Any

from PySide6.QtWidgets import QHBoxLayout, QPlainTextEdit, QSizePolicy, QVBoxLayout

from app.panels.data.report_panel import Inquiry
from app.state.document import Document
from app.state.service import ServiceThread
from app.widgets.bar_chart import Bar
from app.widgets.basic import Note
from workbench_core.spec.experiment.formatting import describe_audit, describe_problems

_MOST_LINES = 5000


class AuditPanel(Inquiry):
    def __init__(self, document: Document, service: ServiceThread) -> None:
        hint = "Reads every sample, and finds unreadable files, leaks between splits and imbalance."
        super().__init__(document, service, "audit", "Check the data", hint)
        self.warnings = Note(tone="error")
        self.problems = QPlainTextEdit(readOnly=True)
        self.problems.setAccessibleName("Problems")
        self.problems.setAcceptDrops(False)
        self.problems.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.problems.setMinimumHeight(70)
        self.problems.setMaximumHeight(320)
        self.problems.hide()
        findings, counts, both = QVBoxLayout(), QVBoxLayout(), QHBoxLayout()
        for widget in (self.message, self.warnings):
            findings.addWidget(widget)
        findings.addWidget(self.problems, 9)
        counts.addWidget(self.chart)
        both.setSpacing(16)
        for half, stretch in ((findings, 3), (counts, 2)):
            half.setSpacing(6)
            half.addStretch()
            both.addLayout(half, stretch)
        self.column.addLayout(both, 1)

    def show_answer(self, answer: Any) -> None:
        bars, lines, counts = [], [], answer["counts"] if answer else {}
        if answer:
            for i, name in enumerate(answer["classes"]):
                parts = tuple(column[i] for column in counts.values())
                bars.append(Bar(name, parts, f"{sum(parts):,}"))
            lines = describe_problems(answer)
            verdict = [] if lines or answer["warnings"] else ["No problems found."]
            self.message.say("\n".join(describe_audit(answer) + verdict), "plain")
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = ["… 'trickbench check-data --json' lists them all."]
        self.chart.show_bars(bars, tuple(counts))
        self.warnings.say("\n".join(answer["warnings"][:8]) if answer else "")
        self.problems.setPlainText("\n".join(lines))
        self.problems.setVisible(bool(lines))
