"""The doctor's findings, each with its fix."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from app.widgets.basic import Note
from workbench_core.client.machine_checks import Check

_MARKS = {"ok": ("✓", "good"), "warning": ("!", "answer"), "failed": ("✗", "error")}


class CheckList(QWidget):
    """One row for each check: its mark and name, and what was found."""

    def __init__(self) -> None:
        super().__init__()
        self.checks: list[Check] = []
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setColumnStretch(1, 1)
        self._grid.setSpacing(8)

    @property
    def failed(self) -> list[str]:
        return [check.name for check in self.checks if check.status == "failed"]

    def add(self, check: Check) -> None:
        mark, tone = _MARKS[check.status]
        name = Note(f"{mark}  {check.name}", tone)
        name.setWordWrap(False)
        name.setMinimumWidth(name.sizeHint().width())
        row = len(self.checks)
        self._grid.addWidget(name, row, 0, Qt.AlignmentFlag.AlignTop)
        self._grid.addWidget(Note(f"{check.detail} {check.fix}".strip(), "plain"), row, 1)
        self.checks.append(check)

    def show_checks(self, checks: list[Check]) -> None:
        if checks == self.checks:
            return
        self.checks.clear()
        for note in self.findChildren(Note):
            self._grid.removeWidget(note)
            note.hide()
            note.deleteLater()
        for check in checks:
            self.add(check)
