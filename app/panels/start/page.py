"""The start page: a first step, the user's own data and runs, the lessons and the templates."""

from collections.abc import Callable
from functools import partial
from typing import cast

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QFrame, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.panels.start.data_dialog import DataDialog
from app.panels.start.gallery import run_card, template_cards, template_time
from app.panels.start.lesson_column import LessonColumn
from app.state.workbench import Workbench
from app.widgets.basic import Note
from app.widgets.card_list import CardList
from app.widgets.theme import Theme, blend
from workbench_core.client.library import RunSummary
from workbench_core.errors import InputError

_MOST_RUNS = 20
_TAGLINE = "Switch a training trick on, press Train, and measure whether it helped."


class StartPage(QWidget):
    """The ways to begin: buttons and recent runs on the left, and two lists of cards."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._is_presented = False
        self.starter = _button("Train the starter", self._train_starter)
        self.starter.setObjectName("first")
        self.my_data = _button("Use my data…", self.ask_for_data)
        self.open = _button("Open…", workbench.files.choose_and_open)
        self.manual = _button("Manual", partial(workbench.navigation.switch, "Help"))
        self.runs = CardList("Recent runs")
        self.runs.chosen.connect(workbench.open_run)
        self.runs.hide()
        self._no_runs = Note("Your runs will be listed here.")
        self.at_start = QCheckBox("Begin with this page")
        self.at_start.setChecked(workbench.begins_with_start_page)
        self.at_start.toggled.connect(workbench.set_begins_with_start_page)
        self.lesson_column = LessonColumn(workbench)
        self.lessons = self.lesson_column.cards
        self.templates = CardList("Templates")
        self.templates.show_cards(template_cards())
        self.templates.setCurrentRow(0)
        self.templates.chosen.connect(workbench.files.new)
        for cards in (self.runs, self.lessons, self.templates):
            cards.left_sideways.connect(partial(self._move_sideways, cards))
        for button in (self.starter, self.my_data, self.manual):
            button.installEventFilter(self)
        self._explanations: list[Note] = []
        """The notes that make way for large type in a presentation."""
        self._first_step = QFrame()
        columns = QHBoxLayout(self)
        columns.setContentsMargins(24, 16, 12, 12)
        columns.setSpacing(16)
        columns.addLayout(self._make_side(), 5)
        columns.addSpacing(6)
        columns.addWidget(self.lesson_column, 8)
        note = "Experiments to change. Times are for two CPU cores."
        columns.addLayout(self._make_column(self.templates, note), 8)
        self.setFocusProxy(self.starter)
        workbench.library.listed.connect(self._show_runs)
        workbench.navigation.lesson_finished.connect(self._focus_lessons)

    def set_theme(self, theme: Theme) -> None:
        for part in (self.runs, self.lesson_column, self.templates):
            part.set_theme(theme)
        self._first_step.setStyleSheet(_first_step_style(theme))
        if bool(theme.points) != self._is_presented:
            self._is_presented = bool(theme.points)
            for note in self._explanations:
                note.setVisible(not self._is_presented)
            self.setFocusProxy(self.lessons if self._is_presented else self.starter)

    def eventFilter(self, button: QObject, event: QEvent) -> bool:
        """The right arrow leads from the buttons to the lessons."""
        if (
            event.type() == QEvent.Type.KeyPress
            and cast(QKeyEvent, event).key() == Qt.Key.Key_Right
        ):
            self.lessons.setFocus()
            return True
        return False

    def ask_for_data(self) -> None:
        dialog = DataDialog(self)
        try:
            if dialog.exec():
                self._workbench.data_commands.begin_with_data(dialog.experiment())
        except InputError as error:
            self._workbench.notices.say(str(error))
        dialog.deleteLater()

    def _explanation(self, text: str, tone: str = "muted") -> Note:
        self._explanations.append(Note(text, tone))
        return self._explanations[-1]

    def _make_side(self) -> QVBoxLayout:
        self._first_step.setObjectName("first_step")
        first_step = QVBoxLayout(self._first_step)
        first_step.setContentsMargins(14, 12, 14, 14)
        first_step.setSpacing(8)
        first_step.addWidget(Note("New here?", "question"))
        what = f"Watch a small network learn to name clothes, in {template_time('starter')}."
        first_step.addWidget(self._explanation(what, ""))
        first_step.addWidget(self.starter)
        others = QHBoxLayout()
        others.addWidget(self.open)
        others.addWidget(self.manual)
        side = QVBoxLayout()
        side.setSpacing(8)
        side.addWidget(Note("Trickbench", "title"))
        side.addWidget(self._explanation(_TAGLINE))
        side.addSpacing(2)
        side.addWidget(self._first_step)
        side.addSpacing(2)
        side.addWidget(self.my_data)
        side.addWidget(self._explanation("Or drop a folder or a file on this page."))
        side.addLayout(others)
        side.addSpacing(6)
        side.addWidget(Note("Recent runs", "question"))
        self._no_runs.setAlignment(Qt.AlignmentFlag.AlignTop)
        side.addWidget(self._no_runs, 1)
        side.addWidget(self.runs, 1)
        side.addWidget(self.at_start)
        return side

    def _make_column(self, cards: CardList, explanation: str) -> QVBoxLayout:
        column = QVBoxLayout()
        column.setSpacing(8)
        column.addWidget(Note(cards.accessibleName(), "title"))
        column.addWidget(self._explanation(explanation))
        column.addWidget(cards, 1)
        return column

    def _move_sideways(self, source: QWidget, direction: int) -> None:
        columns: list[QWidget] = [self.starter, self.lessons, self.templates]
        here = columns.index(source) if source in columns else 0
        columns[min(max(here + direction, 0), len(columns) - 1)].setFocus()

    def _train_starter(self) -> None:
        if self._workbench.files.new("starter"):
            self._workbench.train()

    def _show_runs(self, runs: list[RunSummary]) -> None:
        self.runs.show_cards([run_card(run) for run in runs[:_MOST_RUNS]])
        self.runs.setVisible(bool(runs))
        self._no_runs.setVisible(not runs)

    def _focus_lessons(self) -> None:
        self.setFocusProxy(self.lessons)


def _button(text: str, callback: Callable[[], object]) -> QPushButton:
    button = QPushButton(text, autoDefault=True)
    button.clicked.connect(lambda: callback())
    return button


def _first_step_style(theme: Theme) -> str:
    return f"""
        QFrame#first_step {{
            background: {blend(theme.base, theme.accent, 0.1).name()};
            border: 1px solid {blend(theme.base, theme.accent, 0.4).name()}; border-radius: 6px;
        }}
        QPushButton#first {{
            background: {theme.accent}; color: {theme.on_accent}; font-weight: bold; outline: none;
            border: 2px solid {theme.accent}; border-radius: 5px; padding: 7px;
        }}
        QPushButton#first:hover {{ background: {blend(theme.accent, theme.text, 0.2).name()}; }}
        QPushButton#first:focus {{ border-color: {theme.text}; }}
    """
