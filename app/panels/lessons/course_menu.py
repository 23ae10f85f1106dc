"""The menu that opens any lesson, with a submenu for each level."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu

from app.state.workbench import Workbench
from app.widgets.actions import add_action
from app.widgets.basic import escape_mnemonics
from workbench_core.lessons.course import levels


class CourseMenu(QMenu):
    """A tick marks each lesson that is done."""

    def __init__(self, workbench: Workbench, parent: QMenu) -> None:
        super().__init__("&Open a lesson", parent)
        self._workbench = workbench
        self._submenus: list[QMenu] = []
        self._fill()
        self.aboutToShow.connect(self._fill)

    def _fill(self) -> None:
        self.clear()
        for submenu in self._submenus:
            submenu.deleteLater()
        self._submenus = []
        course = self._workbench.course
        done = course.done
        if course.handed_out:
            submenu = self._add_submenu("&Handed out to you")
            for copy in course.handed_out:
                self._add_lesson(submenu, copy.about.title, copy.path, copy.about.identity in done)
        for level in levels():
            submenu = self._add_submenu(f"Level &{level.number}: {level.title}")
            for lesson in level.lessons:
                self._add_lesson(submenu, lesson.title, lesson.path, lesson.name in done)

    def _add_submenu(self, title: str) -> QMenu:
        self._submenus.append(self.addMenu(title))
        return self._submenus[-1]

    def _add_lesson(self, menu: QMenu, title: str, path: Path, is_done: bool) -> None:
        text = escape_mnemonics(" ".join(title.split()))
        if is_done:
            text += "  ✓"
        add_action(menu, text, partial(self._workbench.navigation.lesson_requested.emit, path))
