"""Shows a tally: the rounds of one lesson, its students, and what became of each file."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QFrame,
    QHBoxLayout,
    QPlainTextEdit,
    QPushButton,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from app.panels.tally.round_chart import RoundChart
from app.state.workbench import Workbench
from app.widgets.basic import Choice, Note, ScrollingPanel
from app.widgets.saving import choose_and_save
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme
from workbench_core.lessons.tally import wording
from workbench_core.lessons.tally.counts import LessonTally, Tally
from workbench_core.lessons.tally.tables import answers_table, students_table
from workbench_core.store.tables import save_table

_HIDES_NAMES = "tally/hides_names"
_FILES_TAB = 2


class TallyView(QWidget):
    """Its first tab names no student, so it is always safe to project."""

    reading_requested = Signal(object)
    """Read the folder at this path again."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._theme = LIGHT
        self.tally: Tally | None = None
        self.summary = Note()
        self.lessons = Choice("Lesson")
        self.lessons.activated.connect(self._show_lesson)
        self.hide_names = QCheckBox("Hide names")
        self.hide_names.setChecked(workbench.settings.value(_HIDES_NAMES, False, bool) is True)
        self.hide_names.toggled.connect(self._on_hiding_switched)
        self.another_folder = QPushButton("Open a folder…", autoDefault=True)
        self.read_again = QPushButton("Read again", autoDefault=True)
        self.read_again.clicked.connect(self._read_again)
        self.save = QPushButton("Save as CSV…", autoDefault=True)
        self.save.clicked.connect(lambda: choose_and_save(self, "CSV (*.csv)", self._save_csv))
        self.close_button = QPushButton("Close", autoDefault=True)
        self.close_button.clicked.connect(lambda: workbench.navigation.switch("Start"))
        self.charts: list[RoundChart] = []
        self.rounds = ScrollingPanel()
        self.rounds.column.setSpacing(22)
        self.rounds.column.addStretch()
        self.students = TableView("Students", "Each student's guesses will be listed here.")
        self.files = QPlainTextEdit(readOnly=True)
        self.files.setAccessibleName("Notes on the files")
        self.files.setFrameShape(QFrame.Shape.NoFrame)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.rounds, "Rounds")
        self.tabs.addTab(self.students, "Students")
        self.tabs.addTab(self.files, "Files")
        self.tabs.currentChanged.connect(self._fit_table)
        self.setFocusProxy(self.rounds)
        self._lay_out()

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        for chart in self.charts:
            chart.set_theme(theme)
        self._fit_table()

    def show_tally(self, tally: Tally) -> None:
        chosen = self.lessons.currentData()
        self.tally = tally
        self.summary.say(wording.describe_folder(tally))
        self.lessons.clear()
        for lesson in tally.lessons:
            students = wording.count(len(lesson.students), "student")
            self.lessons.addItem(f"{lesson.label} ({students})", lesson.identity)
        self.lessons.setCurrentIndex(max(self.lessons.findData(chosen), 0))
        self.save.setEnabled(bool(tally.lessons))
        self._show_lesson()
        if not tally.lessons:
            self.tabs.setCurrentIndex(_FILES_TAB)

    @property
    def _lesson(self) -> LessonTally | None:
        if self.tally is None or not self.tally.lessons:
            return None
        return self.tally.lessons[self.lessons.currentIndex()]

    def _lay_out(self) -> None:
        head = QHBoxLayout()
        head.setSpacing(14)
        head.addWidget(Note("Tally", "title"))
        head.addWidget(self.lessons, 1)
        head.addWidget(self.hide_names)
        foot = QHBoxLayout()
        foot.addWidget(self.summary, 1)
        for button in (self.another_folder, self.read_again, self.save, self.close_button):
            foot.addWidget(button)
        column = QVBoxLayout(self)
        column.setContentsMargins(20, 10, 20, 10)
        column.setSpacing(10)
        column.addLayout(head)
        column.addWidget(self.tabs, 1)
        column.addLayout(foot)

    def _show_lesson(self) -> None:
        for chart in self.charts:
            chart.hide()
            chart.deleteLater()
        self.charts = [RoundChart(round) for round in (self._lesson.rounds if self._lesson else ())]
        for index, chart in enumerate(self.charts):
            chart.set_theme(self._theme)
            self.rounds.column.insertWidget(index, chart)
        self._show_names()

    def _show_names(self) -> None:
        """Fill the parts that name students."""
        if self.tally is None:
            return
        hidden = self.hide_names.isChecked()
        header, *rows = students_table(self._lesson, hidden) if self._lesson else [[]]
        self.students.show_rows(list(map(str, header)), rows)
        self._fit_table()
        notes = wording.notes_on(self.tally, hidden)
        self.tabs.setTabText(_FILES_TAB, f"Files ({len(notes)})" if notes else "Files")
        paragraphs = [f"The folder: {self.tally.folder}"] if not hidden else []
        paragraphs += notes or ["No file was skipped, and none was handed in twice."]
        self.files.setPlainText("\n\n".join([*paragraphs, wording.LIMITS]))

    def _fit_table(self) -> None:
        """A presentation changes the size of the type."""
        self.students.ensurePolished()
        metrics = self.students.fontMetrics()
        self.students.verticalHeader().setDefaultSectionSize(metrics.height() + 8)
        self.students.resizeColumnsToContents()
        header = self.students.horizontalHeader()
        for column in range(header.count()):
            width = header.sectionSize(column) + 2 * metrics.height()
            header.resizeSection(column, min(width, 20 * metrics.height()))

    def _on_hiding_switched(self, hidden: bool) -> None:
        self._workbench.settings.setValue(_HIDES_NAMES, hidden)
        self._show_names()

    def _read_again(self) -> None:
        if self.tally is not None:
            self.reading_requested.emit(self.tally.folder)

    def _save_csv(self, path: Path) -> None:
        if self.tally is not None:
            table = answers_table(self.tally, self.hide_names.isChecked())
            write = partial(save_table, path, table, replace=True)
            self._workbench.tasks.submit(write, partial(self._on_saved, path))

    def _on_saved(self, path: Path, error: Exception | None) -> None:
        if error is None:
            self._workbench.notices.confirm(f"Saved {path}.")
        else:
            self._workbench.notices.say(str(error))
