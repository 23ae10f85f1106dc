"""The page that holds the lesson editor."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QStackedWidget

from app.state.navigation import LESSON_EDITOR
from app.state.workbench import Workbench

if TYPE_CHECKING:  # These are imported on first use, so that the window opens sooner.
    from app.panels.lessons.editor.editor import LessonEditor
    from workbench_core.lessons.lesson import Lesson


class EditorPage(QStackedWidget):
    """Answers the requests to write a lesson. The editor is built for the first of them."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        navigation = workbench.navigation
        navigation.edit_lesson_requested.connect(self._edit)
        navigation.save_as_lesson_requested.connect(self._start_from_comparison)
        navigation.add_round_requested.connect(self._add_comparison)
        navigation.switched.connect(self._on_switched)

    @cached_property
    def editor(self) -> "LessonEditor":
        from app.panels.lessons.editor.editor import LessonEditor

        editor = LessonEditor(self._workbench)
        self.addWidget(editor)
        self.setFocusProxy(editor)
        return editor

    def _edit(self, source: "Lesson | Path | None") -> None:
        if source is None:
            self.editor.writing.new()
        else:
            self.editor.writing.edit(source)

    def _start_from_comparison(self) -> None:
        self.editor.authoring.read_comparison(self.editor.writing.start_from_comparison)

    def _add_comparison(self) -> None:
        self.editor.authoring.read_comparison(self.editor.writing.add_comparison)

    def _on_switched(self, workspace: str) -> None:
        if workspace != LESSON_EDITOR:
            return
        if self._workbench.lesson_draft.draft is None:
            self.editor.writing.new()
        self.editor.setFocus()
