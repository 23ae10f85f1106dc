"""The dialog behind Lessons > Export as a handout."""

import re
from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QProgressBar,
    QVBoxLayout,
    QWidget,
)

from app.state.handout_export import HandoutExport
from app.state.workbench import Workbench
from app.widgets.basic import Note
from app.widgets.file_choice import choose_file
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.result import Result

_KINDS = "PDF, for printing (*.pdf);;One web page (*.html)"
_NOT_IN_FILE_NAMES = re.compile(r'[\\/:*?"<>|.\x00-\x1f]')


class HandoutDialog(QDialog):
    """Asks how to arrange the handout and where to save it, and then shows the progress."""

    def __init__(self, workbench: Workbench, parent: QWidget) -> None:
        super().__init__(parent)
        self._notices = workbench.notices
        self._lesson: Lesson | None = None
        self._results: Mapping[int, Result] = {}
        self.export = HandoutExport(workbench, self)
        self.setWindowTitle("Export as a handout")
        self.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
        about = Note(tone="plain")
        about.say(
            "The handout holds the lesson's texts, code, measured figures and conclusions, "
            "as a PDF or as one web page."
        )
        self.answers_last = QCheckBox("Put the &answers on separate last pages")
        self.status = Note()
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress")
        self.bar.setFixedHeight(6)
        policy = self.bar.sizePolicy()
        policy.setRetainSizeWhenHidden(True)  # Or it would take its room from the text above.
        self.bar.setSizePolicy(policy)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.save = buttons.addButton("&Export…", QDialogButtonBox.ButtonRole.AcceptRole)
        column = QVBoxLayout(self)
        column.setSpacing(10)
        column.addStrut(420)
        column.setSizeConstraint(QVBoxLayout.SizeConstraint.SetMinimumSize)
        for widget in (about, self.answers_last, self.status, self.bar, buttons):
            column.addWidget(widget)
        buttons.accepted.connect(self._choose_file)
        buttons.rejected.connect(self.reject)
        self.rejected.connect(self.export.cancel)
        self.export.progressed.connect(self._show_progress)
        self.export.failed.connect(self._on_failed)
        self.export.saved.connect(self._on_saved)

    def open_for(self, lesson: Lesson, results: Mapping[int, Result]) -> None:
        self._lesson = lesson
        self._results = results
        missing = len(self.export.missing_rounds(lesson, results))
        if missing == 0:
            self.status.say("Every round has its result.", "muted")
        elif missing == 1:
            self.status.say("One round has no result yet, and is raced first.", "muted")
        else:
            self.status.say(f"{missing} rounds have no result yet, and are raced first.", "muted")
        self._show_busy(False)
        self.open()

    def _choose_file(self) -> None:
        assert self._lesson is not None
        name = " ".join(_NOT_IN_FILE_NAMES.sub(" ", self._lesson.title).split())[:60]
        if path := choose_file(self, _KINDS, name):
            self.export.start(self._lesson, self._results, path, self.answers_last.isChecked())

    def _show_busy(self, is_busy: bool) -> None:
        self.bar.setVisible(is_busy)
        self.save.setEnabled(not is_busy)
        self.answers_last.setEnabled(not is_busy)

    def _show_progress(self, doing: str, done: int, total: int) -> None:
        self._show_busy(True)
        self.status.say(f"{doing}…", "muted")
        self.bar.setRange(0, total)
        self.bar.setValue(done)

    def _on_failed(self, reason: str) -> None:
        self._show_busy(False)
        self.status.say(reason, "error")

    def _on_saved(self, path: Path, warnings: list[str]) -> None:
        self.accept()
        if warnings:
            self._notices.say(" ".join([f"Saved {path}.", *warnings[:3]]))
        else:
            self._notices.confirm(f"Saved {path}.")
