"""The student's lessons: those handed out, which are done, and which comes next."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSettings, Signal

from app.state.background import BackgroundTasks
from app.state.notices import Notices
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.lessons.course import CourseLesson, course_lesson_at, next_lesson
from workbench_core.lessons.handed_out import HandedOut, handed_out_lessons

if TYPE_CHECKING:  # These are imported on first use, so that the window opens sooner.
    from workbench_core.lessons.keeping import Kept
    from workbench_core.lessons.lesson import Lesson

_DONE = "lessons/done"
_LAST_DONE = "lessons/last_done"


class CourseProgress(QObject):
    """Marks a bundled lesson by its name, so that the mark outlasts any change to the lesson.

    A lesson that was handed out is marked by its identity, so new questions are to be done anew.
    """

    changed = Signal()
    save_answers_requested = Signal()
    """Lead the student through saving their answers."""
    tally_requested = Signal()
    """Ask for a folder of answers, and show its tally."""

    def __init__(self, settings: QSettings, notices: Notices, parent: QObject) -> None:
        super().__init__(parent)
        self._settings = settings
        self._notices = notices
        self._tasks = BackgroundTasks(self)
        self._opened_identities: dict[Path, str] = {}
        self.handed_out = handed_out_lessons()

    @property
    def done(self) -> set[str]:
        """The names and identities of the lessons that are done."""
        stored = self._settings.value(_DONE) or []
        if isinstance(stored, str):  # QSettings reads a list of one back as its item.
            return {stored}
        return set(stored)

    @property
    def up_next(self) -> CourseLesson | None:
        """The lesson of the course to go on with, or None once all are done."""
        return next_lesson(self.done, after=str(self._settings.value(_LAST_DONE, "")))

    def copy_at(self, path: Path) -> HandedOut | None:
        return next((each for each in self.handed_out if each.path == path), None)

    def mark(self, path: Path | None, done: bool = True) -> None:
        """Set or clear the mark of the lesson in that file."""
        if path is None:
            return
        if lesson := course_lesson_at(path):
            key = lesson.name
            if done:
                self._settings.setValue(_LAST_DONE, key)
        elif copy := self.copy_at(path):
            key = copy.about.identity
        elif path in self._opened_identities:
            key = self._opened_identities[path]
        else:
            return
        self._settings.sync()  # Another window may have set marks meanwhile.
        self._settings.setValue(_DONE, sorted(self.done | {key} if done else self.done - {key}))
        self.changed.emit()

    def keep(self, path: Path, lesson: "Lesson") -> None:
        """Put a lesson that has been opened on the start page, unless it came from there."""
        from workbench_core.lessons.identity import lesson_identity
        from workbench_core.lessons.keeping import keep_lesson

        if course_lesson_at(path) or self.copy_at(path):
            return
        self._opened_identities[path] = lesson_identity(lesson)
        self._tasks.submit(partial(keep_lesson, path, lesson), self._on_kept)

    def remove(self, copy: HandedOut) -> None:
        """Take a lesson off the start page. Its answers and its mark stay."""
        try:
            copy.remove()
        except InputError as error:
            self._notices.say(str(error))
        self._list_copies()

    def _on_kept(self, outcome: "Kept | TrickbenchError") -> None:
        from workbench_core.lessons.keeping import Kept

        if isinstance(outcome, TrickbenchError):
            self._notices.say(f"This lesson could not be put on your start page. {outcome}")
        elif outcome is Kept.REPLACED:
            self._notices.confirm("This version replaces the earlier one on your start page.")
        elif outcome is Kept.OLDER:
            self._notices.inform(
                "Your start page has a newer version of this lesson, and keeps it."
            )
        self._list_copies()

    def _list_copies(self) -> None:
        self.handed_out = handed_out_lessons()
        self.changed.emit()
