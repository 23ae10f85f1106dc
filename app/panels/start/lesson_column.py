"""The start page's column of lessons: the levels, the marks, and what comes next."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import (
    QHBoxLayout,
    QMenu,
    QMessageBox,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app.panels.start.gallery import handed_out_cards, lesson_cards, race_time
from app.state.workbench import Workbench
from app.widgets.actions import add_action
from app.widgets.basic import Link, Note, plain_tooltip
from app.widgets.card_list import CardList
from app.widgets.theme import Theme
from workbench_core.lessons.course import Level, course_lesson_at, levels
from workbench_core.lessons.handed_out import HandedOut


class LessonColumn(QWidget):
    """The cards of all lessons, below a button for each level. A digit goes to its level, too."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._course = workbench.course
        self.cards = CardList("Lessons")
        self.cards.chosen.connect(workbench.navigation.lesson_requested)
        self.cards.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.cards.customContextMenuRequested.connect(self._show_menu)
        self.cards.digit_pressed.connect(self._go_to_level_numbered)
        self.cards.delete_pressed.connect(self._ask_to_remove)
        self.progress = Note()
        self.progress.setWordWrap(False)
        self.up_next = Link("Open the next lesson")
        self.up_next.activated.connect(self._open_next)
        self.save_answers = Link("Save your guesses and results as a file for your teacher")
        self.save_answers.setWordWrap(False)
        self.save_answers.activated.connect(self._course.save_answers_requested)
        self.level_buttons = [self._make_level_button(level) for level in levels()]
        self._lay_out()
        self._show_lessons()
        self.cards.setCurrentRow(0)
        if self._course.done:
            self._select_what_is_next()
        self._course.changed.connect(self._show_lessons)
        workbench.navigation.lesson_finished.connect(self._select_lesson_after)

    def set_theme(self, theme: Theme) -> None:
        self.cards.set_theme(theme)
        self._overview.setVisible(not theme.points)  # A presentation needs the room.

    def menu_of(self, path: Path) -> QMenu:
        """What can be done with a lesson's card."""
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        add_action(menu, "&Open", partial(self._workbench.navigation.lesson_requested.emit, path))
        is_done = self.cards.cards[self.cards.keys.index(path)].is_done
        text = "&Mark as not done" if is_done else "&Mark as done"
        add_action(menu, text, partial(self._course.mark, path, not is_done))
        if self._course.copy_at(path):
            add_action(menu, "&Remove from this page…", partial(self._ask_to_remove, path))
        return menu

    def _make_level_button(self, level: Level) -> QToolButton:
        button = QToolButton()
        button.setAccessibleName(level.heading)
        button.setToolTip(plain_tooltip(f"{level.heading}\n{level.summary}"))
        button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        button.clicked.connect(lambda: self._go_to_level_numbered(level.number))
        return button

    def _lay_out(self) -> None:
        head = QHBoxLayout()
        head.addWidget(Note("Lessons", "title"), 1)
        head.addWidget(self.progress, 0, Qt.AlignmentFlag.AlignBottom)
        head.addSpacing(6)
        buttons = QHBoxLayout()
        buttons.setSpacing(4)
        for button in self.level_buttons:
            buttons.addWidget(button, 1)
        self._overview = QWidget()
        overview = QVBoxLayout(self._overview)
        overview.setContentsMargins(0, 0, 6, 0)
        overview.addWidget(Note(f"Guess, then measure. A race takes {race_time()}."))
        overview.addLayout(buttons)
        links = QHBoxLayout()
        links.addWidget(self.up_next, 1)
        links.addWidget(self.save_answers, 0, Qt.AlignmentFlag.AlignRight)
        overview.addLayout(links)
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(8)
        self._column.addLayout(head)
        self._column.addWidget(self._overview)
        self._column.addWidget(self.cards, 1)

    def _show_lessons(self) -> None:
        done, up_next = self._course.done, self._course.up_next
        copies = self._course.handed_out
        self.cards.show_cards(handed_out_cards(copies, done) + lesson_cards(done, up_next))
        self.save_answers.say("Save my answers…" if done or copies else "", "answer")
        counts = [sum(each.name in done for each in level.lessons) for level in levels()]
        for level, count, button in zip(levels(), counts, self.level_buttons, strict=True):
            button.setText(f"Level {level.number}\n{count} of {len(level.lessons)}")
        total = sum(len(level.lessons) for level in levels())
        self.progress.say(f"{sum(counts)} of {total} done")
        self.up_next.say(f"Next: {up_next.title}" if up_next and sum(counts) else "", "answer")

    def _go_to_level_numbered(self, number: int) -> None:
        if 1 <= number <= len(levels()):
            self.cards.select(levels()[number - 1].lessons[0].path)
            self.cards.setFocus()

    def _open_next(self) -> None:
        if self._course.up_next is not None:
            self._workbench.navigation.lesson_requested.emit(self._course.up_next.path)

    def _select_lesson_after(self, path: Path | None) -> None:
        """After a lesson of the course comes the course's next, whatever else is waiting."""
        if path and course_lesson_at(path) and self._course.up_next:
            self.cards.select(self._course.up_next.path)
        elif self._course.handed_out and not self._waiting():
            self.cards.select(self._course.handed_out[0].path)  # Their marks stay in view.
        else:
            self._select_what_is_next()

    def _waiting(self) -> list[HandedOut]:
        """The lessons that were handed out, and are not done yet."""
        done = self._course.done
        return [copy for copy in self._course.handed_out if copy.about.identity not in done]

    def _select_what_is_next(self) -> None:
        if waiting := self._waiting():
            self.cards.select(waiting[0].path)
        elif self._course.up_next:
            self.cards.select(self._course.up_next.path)

    def _ask_to_remove(self, path: Path) -> None:
        copy = self._course.copy_at(path)
        if copy is not None and self._may_remove(copy):
            self._course.remove(copy)
            if self.cards.currentRow() < 0:
                self.cards.setCurrentRow(0)

    def _may_remove(self, copy: HandedOut) -> bool:
        text = (
            f"Remove '{copy.about.title}' from this page?\n\nYour answers stay. To play it again, "
            f"you will need the file {copy.about.file_name}."
        )
        box = QMessageBox(QMessageBox.Icon.Question, "Remove the lesson", text, parent=self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setStandardButtons(QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No)
        answer = box.exec()
        box.deleteLater()
        return answer == QMessageBox.StandardButton.Yes

    def _show_menu(self, place: QPoint) -> None:
        row = self.cards.indexAt(place).row()
        if row >= 0:
            path = self.cards.keys[row]
            assert isinstance(path, Path)
            self.menu_of(path).popup(self.cards.viewport().mapToGlobal(place))
