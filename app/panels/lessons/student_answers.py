"""Keeps the student's answers as they play, and leads them through saving those."""

import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QLineEdit,
    QMessageBox,
    QVBoxLayout,
    QWidget,
)

from app.panels.lessons.player import Player
from app.state.notices import Notice, NoticeAction
from app.state.workbench import Workbench
from app.widgets.basic import Note, escape_mnemonics
from app.widgets.file_choice import choose_file
from workbench_core.errors import InputError
from workbench_core.lessons.answer_book import AnswerBook
from workbench_core.lessons.answer_words import ANSWER_WORDS
from workbench_core.lessons.answers import SUFFIX
from workbench_core.lessons.course import course_lesson_at
from workbench_core.lessons.identity import lesson_identity
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.result import Result
from workbench_core.lessons.words import Words

P = ParamSpec("P")
_NOT_IN_FILE_NAMES = re.compile(r'[\\/:*?"<>|\x00-\x1f]')


def _telling_of_faults(
    method: Callable[Concatenate["StudentAnswers", P], None],
) -> Callable[Concatenate["StudentAnswers", P], None]:
    """A full disk must not stop the lesson, so it becomes a notice."""

    @wraps(method)
    def guarded(self: "StudentAnswers", /, *arguments: P.args, **keywords: P.kwargs) -> None:
        try:
            method(self, *arguments, **keywords)
        except InputError as error:
            self._workbench.notices.say(str(error))

    return guarded


class StudentAnswers(QObject):
    """Follows the player. It ignores a lesson that came from no file, such as a preview."""

    def __init__(self, workbench: Workbench, dialog_parent: QWidget) -> None:
        super().__init__(dialog_parent)
        self._workbench = workbench
        self._dialog_parent = dialog_parent
        self._book = AnswerBook()
        self._player: Player | None = None
        self._path: Path | None = None
        self._lesson: Lesson | None = None
        workbench.navigation.lesson_finished.connect(self._offer_saving)

    def follow(self, player: Player, path: Path | None, lesson: Lesson) -> None:
        """Call it whenever the player is given another lesson."""
        if self._player is None:
            self._player = player
            player.race_started.connect(self._note_guess)
            player.round_concluded.connect(self._note_result)
            player.knob_tried.connect(self._note_knob_try)
        self._path = path
        self._lesson = lesson
        if path is not None:
            self._workbench.course.keep(path, lesson)

    @_telling_of_faults
    def save(self) -> None:
        sheet = self._book.read()
        if not sheet.lessons:
            self._workbench.notices.inform(self._words.say("answers_none"))
            return
        if sheet.name is None and not self._ask_for_name():
            return
        name = _NOT_IN_FILE_NAMES.sub(" ", self._book.read().name or "").strip(". ")[:60]
        kinds = f"{self._words.say('answers_kind')} (*{SUFFIX})"
        if path := choose_file(self._dialog_parent, kinds, f"{name or 'my'}{SUFFIX}"):
            self._book.save_copy(path, replace=True)
            self._workbench.notices.confirm(self._words.say("answers_saved", file=path))

    @_telling_of_faults
    def change_name(self) -> None:
        self._ask_for_name()

    @_telling_of_faults
    def forget(self) -> None:
        text = self._words.say("answers_forget")
        box = QMessageBox(QMessageBox.Icon.Question, "Trickbench", text, parent=self._dialog_parent)
        box.setTextFormat(Qt.TextFormat.PlainText)
        buttons = QMessageBox.StandardButton
        box.setStandardButtons(buttons.Yes | buttons.Cancel)
        box.setDefaultButton(buttons.Cancel)
        box.button(buttons.Yes).setText(escape_mnemonics(self._words.say("answers_continue")))
        box.button(buttons.Cancel).setText(escape_mnemonics(self._words.say("answers_cancel")))
        answer = box.exec()
        box.deleteLater()
        if answer == buttons.Yes:
            self._book.forget()

    @property
    def _words(self) -> Words:
        """Those of the lesson that was played last."""
        return (self._lesson.words if self._lesson else Words()).with_english(ANSWER_WORDS)

    @property
    def _followed(self) -> Lesson | None:
        """The lesson in the player, if that is the one whose file was opened."""
        if self._player is None or self._lesson is None or self._path is None:
            return None
        lesson = self._player.lesson
        if lesson is self._lesson or lesson_identity(lesson) == lesson_identity(self._lesson):
            return lesson
        return None

    @_telling_of_faults
    def _note_guess(self, round_index: int) -> None:
        if self._player and (lesson := self._followed):
            self._book.note_guess(lesson, round_index, self._player.guesses.get(round_index))

    @_telling_of_faults
    def _note_result(self, round_index: int) -> None:
        if self._player and (lesson := self._followed):
            self._book.note_result(lesson, round_index, self._player.results[round_index])
            if self._book.has_finished(lesson):  # The student may close the window right here.
                self._workbench.course.mark(self._path)

    @_telling_of_faults
    def _note_knob_try(self, round_index: int, value: str, result: Result) -> None:
        if lesson := self._followed:
            self._book.note_knob_try(lesson, round_index, value, result)

    def _offer_saving(self, path: Path | None) -> None:
        """Someone is waiting for the answers to a lesson that was handed out."""
        if path is not None and course_lesson_at(path) is None:
            action = NoticeAction(self._words.say("answers_save"), self.save)
            text = self._words.say("answers_finished")
            self._workbench.notices.post(Notice(text, tone="success", actions=(action,)))

    def _ask_for_name(self) -> bool:
        dialog = NameDialog(self._dialog_parent, self._words, self._book.read().name or "")
        if self._player is not None:
            dialog.setLayoutDirection(self._player.layoutDirection())
        is_accepted = bool(dialog.exec())
        dialog.deleteLater()
        if is_accepted:
            self._book.set_name(dialog.name.text())
        return is_accepted


class NameDialog(QDialog):
    """Asks for the student's name, and says what the answers file holds."""

    def __init__(self, parent: QWidget, words: Words, name: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(words.say("answers_save"))
        self.setMinimumWidth(440)
        self.name = QLineEdit(name)
        self.name.setMaxLength(200)
        self.name.setAccessibleName(words.say("answers_ask_name"))
        buttons = QDialogButtonBox()
        roles = QDialogButtonBox.ButtonRole
        buttons.addButton(escape_mnemonics(words.say("answers_continue")), roles.AcceptRole)
        buttons.addButton(escape_mnemonics(words.say("answers_cancel")), roles.RejectRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.setSpacing(10)
        column.addWidget(Note(words.say("answers_ask_name"), "plain"))
        column.addWidget(self.name)
        column.addWidget(Note(words.say("answers_contents")))
        column.addWidget(buttons)
