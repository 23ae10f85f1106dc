"""Checks the installation, and lists each finding with its fix as it comes."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QVBoxLayout,
    QWidget,
)

from app.state.background import BackgroundTasks
from app.widgets.basic import Note, ScrollingPanel
from workbench_core.client.health import Check, check_installation

_MARKS = {"ok": ("✓", "good"), "warning": ("!", "answer"), "failed": ("✗", "error")}


class DoctorDialog(QDialog):
    """Runs the checks of `trickbench doctor` in the background."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Check the installation")
        self.checks: list[Check] = []
        self.summary = Note("Checking, with a few real training steps…", "plain")
        panel = ScrollingPanel()
        self._grid = QGridLayout()
        self._grid.setColumnStretch(1, 1)
        self._grid.setSpacing(8)
        panel.column.addLayout(self._grid)
        panel.column.addStretch()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        copy = buttons.addButton("Copy", QDialogButtonBox.ButtonRole.ActionRole)
        copy.clicked.connect(self._copy)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        for widget in (self.summary, panel, buttons):
            column.addWidget(widget)
        self.resize(760, min(parent.height() - 80, 540))
        self._tasks = BackgroundTasks(self)
        self._tasks.submit(self._run_checks, self._show_summary)
        self.finished.connect(self._tasks.shut_down)

    def _run_checks(self) -> None:
        report = self._tasks.reporter(self._add)
        for check in check_installation(self._tasks.should_stop):
            report(check)

    def _add(self, check: Check) -> None:
        mark, tone = _MARKS[check.status]
        name = Note(f"{mark}  {check.name}", tone)
        name.setWordWrap(False)
        name.setMinimumWidth(name.sizeHint().width())
        self._grid.addWidget(name, len(self.checks), 0, Qt.AlignmentFlag.AlignTop)
        self._grid.addWidget(
            Note(f"{check.detail} {check.fix}".strip(), "plain"), len(self.checks), 1
        )
        self.checks.append(check)

    def _show_summary(self, error: object) -> None:
        failed = [check.name for check in self.checks if check.status == "failed"]
        if error or failed:
            self.summary.say(str(error or f"Needs fixing: {', '.join(failed)}."), "error")
        else:
            self.summary.say("Trickbench works on this machine.", "good")

    def _copy(self) -> None:
        lines = (
            f"{each.name}: {each.status}. {each.detail} {each.fix}".strip() for each in self.checks
        )
        QApplication.clipboard().setText("\n".join(lines))
