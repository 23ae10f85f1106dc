"""The start page: the user's own data, recent runs, the templates and the lessons."""

from pathlib import Path

from PySide6.QtCore import QSettings, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from app.panels.runs.run_list import describe_run
from app.widgets.basic import Note, plain_tooltip
from workbench_core.client.library import RunSummary
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.tasks import TASKS

_MOST_RUNS = 20
_PITCH = "Switch a training trick on, press Train, and measure whether it helped."


class Shelf(QListWidget):
    """A list in which one click, or Enter, opens."""

    chosen = Signal(object)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSpacing(3)
        self.setWordWrap(True)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.keys: list[object] = []
        self.itemClicked.connect(lambda item: self.chosen.emit(self.keys[self.row(item)]))

    def add(self, key: object, text: str, tip: str = "") -> None:
        self.keys.append(key)
        QListWidgetItem(text, self).setToolTip(plain_tooltip(tip or text))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentRow() >= 0:
            self.chosen.emit(self.keys[self.currentRow()])
        else:
            super().keyPressEvent(event)


class StartPage(QWidget):
    def __init__(self, settings: QSettings) -> None:
        super().__init__()
        self.setProperty("presented", True)
        self.setProperty("page", True)
        self.starter = QPushButton("Train the starter", autoDefault=True)
        self.my_data = QPushButton("Use my data…", autoDefault=True)
        self.open = QPushButton("Open…", autoDefault=True)
        self.lessons, self.templates = Shelf("Lessons"), Shelf("Templates")
        self.runs, self._no_runs = Shelf("Recent runs"), Note("Your runs will be listed here.")
        self.at_start = QCheckBox("Begin with this page")
        self.at_start.setChecked(settings.value("start_page", True, bool) is True)
        self.at_start.toggled.connect(lambda on: settings.setValue("start_page", on))
        for number, (path, title) in enumerate(bundled.lesson_titles().items(), 1):
            self.lessons.add(path, f"{number}.  {title}")
        titles, order = bundled.template_titles(), [entry.name for entry in TASKS]
        for name in sorted(titles, key=lambda n: (n != "starter", order.index(titles[n][1]))):
            title, task = titles[name][0], TASKS.get(titles[name][1])
            kind = f"  ·  {task.title.lower()}" * (task.name == "classification")
            self.templates.add(name, title + kind, f"With your data: {task.takes}")
        self.lessons.setCurrentRow(0)
        self._lay_out()
        self.setFocusProxy(self.lessons)

    def _lay_out(self) -> None:
        buttons, grid = QHBoxLayout(), QGridLayout()
        for button in (self.starter, self.my_data, self.open):
            button.setObjectName("choice")
            buttons.addWidget(button)
        buttons.addStretch()
        buttons.addWidget(self.at_start)
        grid.setHorizontalSpacing(20)
        for place, shelf in enumerate((self.lessons, self.templates, self.runs)):
            grid.addWidget(Note(shelf.accessibleName(), "heading"), 0, place)
            grid.addWidget(shelf, 1, place)
            grid.setColumnStretch(place, (6, 4, 4)[place])
        self._no_runs.setAlignment(Qt.AlignmentFlag.AlignCenter)
        grid.addWidget(self._no_runs, 1, 2)
        column = QVBoxLayout(self)
        column.setContentsMargins(28, 16, 28, 16)
        column.setSpacing(10)
        column.addWidget(Note("Trickbench", "title"))
        column.addWidget(Note(_PITCH))
        column.addLayout(buttons)
        column.addLayout(grid, 1)

    def show_runs(self, runs: list[RunSummary]) -> None:
        self.runs.clear()
        self.runs.keys.clear()
        self._no_runs.setVisible(not runs)
        for run in runs[:_MOST_RUNS]:
            self.runs.add(run.path, describe_run(run), str(run.path))

    def offer_lesson_after(self, path: Path | None) -> None:
        if path in self.lessons.keys[:-1]:
            self.lessons.setCurrentRow(self.lessons.keys.index(path) + 1)
