"""The student's way through the lessons: which are done, and which comes next."""

from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal

from workbench_core.lessons.course import CourseLesson, course_lesson_at, next_lesson

_DONE = "lessons/done"
_LAST_DONE = "lessons/last_done"


class CourseProgress(QObject):
    """Keeps the marks by a lesson's name, so that they outlast any change to its text or place."""

    changed = Signal()

    def __init__(self, settings: QSettings, parent: QObject) -> None:
        super().__init__(parent)
        self._settings = settings

    @property
    def done(self) -> set[str]:
        """The names of the lessons that are done."""
        stored = self._settings.value(_DONE) or []
        if isinstance(stored, str):  # QSettings reads a list of one back as its item.
            return {stored}
        return set(stored)

    @property
    def up_next(self) -> CourseLesson | None:
        """The lesson to go on with, or None once all are done."""
        return next_lesson(self.done, after=str(self._settings.value(_LAST_DONE, "")))

    def mark(self, path: Path | None, done: bool = True) -> None:
        """Set or clear the mark of the lesson in that file."""
        lesson = course_lesson_at(path) if path else None
        if lesson is None:
            return
        self._settings.sync()  # Another window may have set marks meanwhile.
        if done:
            self._settings.setValue(_DONE, sorted(self.done | {lesson.name}))
            self._settings.setValue(_LAST_DONE, lesson.name)
        else:
            self._settings.setValue(_DONE, sorted(self.done - {lesson.name}))
        self.changed.emit()
