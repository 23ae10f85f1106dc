"""The start page: the user's own data, recent runs, the templates and the lessons."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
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

from app.panels.start.data_dialog import DataDialog
from app.state.library import describe_run
from app.state.workbench import Workbench
from app.widgets.basic import Note, plain_tooltip
from workbench_core.client.library import RunSummary
from workbench_core.errors import InputError
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.sources import DOWNLOADS
from workbench_core.spec.catalog.tasks import TASKS

_MOST_RUNS = 20
_TAGLINE = "Switch a training trick on, press Train, and measure whether it helped."


class LinkList(QListWidget):
    """A list whose items open with one click, or with Enter."""

    chosen = Signal(object)
    """The key of the item."""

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
    """The ways to begin, as buttons and three lists."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self.starter = QPushButton("Train the starter", autoDefault=True)
        self.starter.clicked.connect(self._train_starter)
        self.my_data = QPushButton("Use my data…", autoDefault=True)
        self.my_data.clicked.connect(self.ask_for_data)
        self.open = QPushButton("Open…", autoDefault=True)
        self.open.clicked.connect(workbench.files.choose_and_open)
        self.at_start = QCheckBox("Begin with this page")
        self.at_start.setChecked(workbench.begins_with_start_page)
        self.at_start.toggled.connect(workbench.set_begins_with_start_page)
        self.lessons = LinkList("Lessons")
        self.lessons.chosen.connect(workbench.navigation.lesson_requested)
        for number, (path, title) in enumerate(bundled.lesson_titles().items(), 1):
            self.lessons.add(path, f"{number}.  {title}")
        self.lessons.setCurrentRow(0)
        self.templates = LinkList("Templates")
        self.templates.chosen.connect(workbench.files.new)
        self._list_templates()
        self.runs = LinkList("Recent runs")
        self.runs.chosen.connect(workbench.open_run)
        self._no_runs = Note("Your runs will be listed here.")
        self._lay_out()
        self.setFocusProxy(self.lessons)
        workbench.library.listed.connect(self._show_runs)
        workbench.navigation.lesson_finished.connect(self._select_lesson_after)

    def _list_templates(self) -> None:
        """They follow the order of their tasks, with the starter first and downloads last."""
        templates = bundled.template_titles()
        downloading = {name for name in templates if bundled.template_source(name) in DOWNLOADS}
        names = sorted(templates, key=lambda name: (name != "starter", name in downloading))
        for task in TASKS:
            for name in names:
                title, task_name = templates[name]
                if task_name != task.name:
                    continue
                if name in downloading:
                    title += "  ·  downloads data"
                elif name != task.name:  # A template that is named after its task need not say it.
                    title += f"  ·  {task.title.lower()}"
                self.templates.add(name, title, f"With your data: {task.takes}")

    def _lay_out(self) -> None:
        buttons = QHBoxLayout()
        for button in (self.starter, self.my_data, self.open):
            button.setObjectName("choice")
            buttons.addWidget(button)
        buttons.addSpacing(8)
        buttons.addWidget(Note("Or drop your data here, as a folder or a file."), 1)
        buttons.addWidget(self.at_start)
        grid = QGridLayout()
        grid.setHorizontalSpacing(20)
        for index, links in enumerate((self.lessons, self.templates, self.runs)):
            grid.addWidget(Note(links.accessibleName(), "heading"), 0, index)
            grid.addWidget(links, 1, index)
            grid.setColumnStretch(index, 6 if links is self.lessons else 4)
        self._no_runs.setAlignment(Qt.AlignmentFlag.AlignCenter)
        grid.addWidget(self._no_runs, 1, 2)
        column = QVBoxLayout(self)
        column.setContentsMargins(28, 16, 28, 16)
        column.setSpacing(10)
        column.addWidget(Note("Trickbench", "title"))
        column.addWidget(Note(_TAGLINE))
        column.addLayout(buttons)
        column.addLayout(grid, 1)

    def ask_for_data(self) -> None:
        dialog = DataDialog(self)
        try:
            if dialog.exec():
                self._workbench.data_commands.begin_with_data(dialog.experiment())
        except InputError as error:
            self._workbench.notices.say(str(error))
        dialog.deleteLater()

    def _train_starter(self) -> None:
        if self._workbench.files.new("starter"):
            self._workbench.train()

    def _show_runs(self, runs: list[RunSummary]) -> None:
        self.runs.clear()
        self.runs.keys.clear()
        self._no_runs.setVisible(not runs)
        for run in runs[:_MOST_RUNS]:
            self.runs.add(run.path, describe_run(run), str(run.path))

    def _select_lesson_after(self, path: Path) -> None:
        if path in self.lessons.keys[:-1]:
            self.lessons.setCurrentRow(self.lessons.keys.index(path) + 1)
