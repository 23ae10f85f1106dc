"""Checks the installation, and lists each finding with its fix as it comes."""

from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QDialogButtonBox,
    QVBoxLayout,
    QWidget,
)

from app.state.background import BackgroundTasks
from app.widgets.basic import Note, ScrollingPanel
from app.widgets.check_list import CheckList
from workbench_core.client.health import check_installation


class DoctorDialog(QDialog):
    """Runs the checks of `trickbench doctor` in the background."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Check the installation")
        self._list = CheckList()
        self.checks = self._list.checks
        self.summary = Note("Checking, with a few real training steps…", "plain")
        panel = ScrollingPanel()
        panel.column.addWidget(self._list)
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
        report = self._tasks.reporter(self._list.add)
        for check in check_installation(self._tasks.should_stop):
            report(check)

    def _show_summary(self, error: object) -> None:
        failed = self._list.failed
        if error or failed:
            self.summary.say(str(error or f"Needs fixing: {', '.join(failed)}."), "error")
        else:
            self.summary.say("Trickbench works on this machine.", "good")

    def _copy(self) -> None:
        lines = (
            f"{each.name}: {each.status}. {each.detail} {each.fix}".strip() for each in self.checks
        )
        QApplication.clipboard().setText("\n".join(lines))
