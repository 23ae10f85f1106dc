"""The buttons that fill in an arm's settings, or the shared ones, from somewhere else."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from app.panels.lessons.editor.fields import attach_menu, flat_button
from app.state.lesson_writing import LessonWriting, Owner
from app.widgets.actions import add_action
from workbench_core.locations import user_folder
from workbench_core.spec.catalog import bundled


class ExperimentTools:
    """`owner` says whose settings they are at the moment, since one form serves every round."""

    def __init__(self, writing: LessonWriting, owner: Callable[[], Owner]) -> None:
        self._writing = writing
        self._owner = owner
        self.take = flat_button("Take from", "Take the settings from an experiment or a run")
        self.menu = attach_menu(self.take)
        self.current = add_action(
            self.menu, "The current experiment", lambda: writing.take_current(owner())
        )
        self.run = add_action(self.menu, "A run…", self._take_run)
        self.templates = self.menu.addMenu("A template")
        for name in bundled.templates():
            self._add_template(name)
        self.edit = flat_button("Edit…", "Edit these settings as an experiment, in all the panels")
        self.edit.clicked.connect(lambda: writing.open_as_experiment(owner()))
        self.buttons = [self.take, self.edit]

    def _add_template(self, name: str) -> None:
        add_action(self.templates, name, lambda: self._writing.take_template(self._owner(), name))

    def _take_run(self) -> None:
        if path := choose_run(self.take, "Take the settings of a run"):
            self._writing.take_run(self._owner(), path)


def choose_run(parent: QWidget, title: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, str(user_folder("runs")), "Runs (*.h5)")
    return Path(name) if name else None
