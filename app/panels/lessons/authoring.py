"""Saves comparisons as lessons, and attaches runs to the lesson that is open."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox

from app.panels.lessons.lesson_dialog import LessonDialog
from app.panels.lessons.player import Player
from app.state.background import Errands
from app.widgets.saving import choose_and_save
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.lessons import making
from workbench_core.lessons.files import SUFFIX, describe_files, files_needed, save_lesson
from workbench_core.lessons.lesson import Lesson
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.store.contents import RunContents
from workbench_core.store.run import read_contents

if TYPE_CHECKING:
    from app.shell.window import MainWindow

_MOST_LISTED = 5000


class Authoring(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._errands = window, Errands(self)

    def save_comparison(self) -> None:
        """The two selected runs, where their table is on show; else the latest verdict."""
        bench = self._window.bench
        if len(paths := bench.table.paths) == 2 and bench.table.isVisible():
            self._errands.do("read", partial(_read, paths[::-1]), self._describe)
        elif pair := bench.verdicts.compared:
            self._describe((*pair, []))
        else:
            self._window.banner.say(
                "First select two runs in the Compare workspace, or get a verdict on a change."
            )

    def attach(self, player: Player, side: int) -> None:
        folder = str(self._window.runs.folder)
        if name := QFileDialog.getOpenFileName(self._window, "Attach a run", folder, "Runs (*.h5)")[
            0
        ]:
            lesson, number = player.lesson, player.number
            self._errands.do(
                "attach",
                lambda: making.attach(lesson, number, side, read_contents(Path(name))),
                partial(self._attached, player, number),
            )

    def save(self, lesson: Lesson) -> None:
        self._window.banner.say("Gathering what the lesson needs…")
        self._errands.do("gather", partial(files_needed, lesson), partial(self._write, lesson))

    def _write(self, lesson: Lesson, files: Any) -> None:
        def write(path: Path) -> None:
            self._window.banner.say(f"Saving {path}…")
            work = partial(save_lesson, lesson, path, True, files)
            self._errands.do(path, work, partial(self._saved, path))

        self._window.banner.say(str(files) if isinstance(files, TrickbenchError) else "")
        if isinstance(files, list) and (not files or self._may_include(files)):
            choose_and_save(self._window, f"Lessons (*{SUFFIX})", write)

    def _may_include(self, files: list[Path]) -> bool:
        text = f"Whoever gets this lesson also gets {describe_files(files)}.\n\nPut them in?"
        box = QMessageBox(QMessageBox.Icon.Question, "Your files", text, parent=self._window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setStandardButtons(QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No)
        box.setDetailedText("\n".join(map(str, files[:_MOST_LISTED])))
        answer = box.exec()
        box.deleteLater()
        return answer == QMessageBox.StandardButton.Yes

    def shut_down(self) -> None:
        self._errands.shut_down()

    def _describe(self, found: Any) -> None:
        if isinstance(found, TrickbenchError):
            self._window.banner.say(str(found))
            return
        dialog = LessonDialog(self._window, *found)
        try:
            if dialog.exec():
                self.save(dialog.lesson())
        except InputError as error:
            self._window.banner.say(str(error))
        dialog.deleteLater()

    def _attached(self, player: Player, number: int, lesson: Any) -> None:
        if isinstance(lesson, TrickbenchError):
            self._window.banner.say(str(lesson))
        else:
            player.open(lesson, number)
            player.switch_view()
            self.save(lesson)

    def _saved(self, path: Path, files: Any) -> None:
        failed = isinstance(files, TrickbenchError)
        self._window.banner.say(str(files) if failed else f"Saved {path}. File > Open plays it.")


def _read(paths: list[Path]) -> tuple[Experiment, Experiment, list[RunContents]]:
    a, b = runs = [read_contents(path) for path in paths]
    return experiment_of(a.facts), experiment_of(b.facts), runs
