"""Reads comparisons for the editor, saves lessons, and attaches runs to the one in the player."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from app.state.background import BackgroundTasks
from app.state.workbench import Workbench
from app.widgets.file_choice import choose_file
from workbench_core.errors import TrickbenchError
from workbench_core.lessons.authoring import Comparison, attach
from workbench_core.lessons.files import SUFFIX, describe_files, files_needed, save_lesson
from workbench_core.lessons.lesson import Lesson
from workbench_core.spec.protocol.verdicts import Verdict
from workbench_core.store.places import Places
from workbench_core.store.run import read_contents
from workbench_core.studies.saved.study import Study
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.verdicts.planning import comparisons_of

if TYPE_CHECKING:  # The editor needs no player, which is slow to import.
    from app.panels.lessons.player import Player

OnSaved = Callable[[Path], None]
_MOST_LISTED_FILES = 5000
_Button = QMessageBox.StandardButton


class Authoring:
    """Leads the user through the dialogs, and reads and writes the files in the background."""

    def __init__(self, workbench: Workbench, dialog_parent: QWidget) -> None:
        self._workbench = workbench
        self._notices = workbench.notices
        self._dialog_parent = dialog_parent
        self._tasks = BackgroundTasks(workbench)

    def read_comparison(self, use: Callable[[Comparison], None]) -> None:
        """Use the two selected runs if their table is on screen, or else the verdict on show."""
        on_read = partial(self._on_read, use)
        library = self._workbench.library
        saved = self._workbench.saved_studies
        if len(library.selection) == 2 and library.selection_is_visible:
            upper_row, lower_row = library.selection  # By default, the newer run is above.
            read = partial(_read_comparison, lower_row, upper_row)
            self._tasks.submit(read, on_read, key="read")
        elif isinstance(saved.shown, Study) and saved.shown.question.commands:
            self._notices.say("A lesson races two experiments, so it cannot hold two commands.")
        elif isinstance(saved.shown, Study) and saved.shown_row is not None:
            if all(map(self._workbench.checks.is_trusted, saved.shown.question.experiments())):
                rebuild = partial(_comparison_of_row, saved.shown, saved.shown_row)
                self._tasks.submit(rebuild, on_read, key="read")
        else:
            self._notices.say(
                "First select two runs in the Compare workspace, or get a verdict on a change."
            )

    def attach(self, player: "Player", side: int) -> None:
        folder = str(self._workbench.runs.folder)
        name, _ = QFileDialog.getOpenFileName(
            self._dialog_parent, "Attach a run", folder, "Runs (*.h5)"
        )
        if not name:
            return
        lesson = player.lesson
        round_index = player.round_index
        self._tasks.submit(
            lambda: attach(lesson, round_index, side, read_contents(Path(name))),
            partial(self._on_attached, player, round_index),
            key="attach",
        )

    def save(self, lesson: Lesson, name: str = "", on_saved: OnSaved = lambda path: None) -> None:
        """`name` is the file name to suggest. `on_saved` is called only if the file was written."""
        self._notices.inform("Gathering the files that the lesson needs…")
        gather = partial(files_needed, lesson)
        ask = partial(self._ask_where_to_save, lesson, name, on_saved)
        self._tasks.submit(gather, ask, key="gather")

    def _on_read(
        self, use: Callable[[Comparison], None], comparison: Comparison | TrickbenchError
    ) -> None:
        if isinstance(comparison, TrickbenchError):
            self._notices.say(str(comparison))
        else:
            use(comparison)

    def _on_attached(
        self, player: "Player", round_index: int, lesson: Lesson | TrickbenchError
    ) -> None:
        if isinstance(lesson, TrickbenchError):
            self._notices.say(str(lesson))
        else:
            player.open(lesson, round_index)
            player.switch_view()
            self.save(lesson)

    def _ask_where_to_save(
        self, lesson: Lesson, name: str, on_saved: OnSaved, files: list[Path] | TrickbenchError
    ) -> None:
        if isinstance(files, TrickbenchError):
            self._notices.say(str(files))
            return
        self._notices.say("")
        answer = self._ask_about_files(files) if files else _Button.Yes
        if answer not in (_Button.Yes, _Button.No):
            return
        if path := choose_file(self._dialog_parent, f"Lessons (*{SUFFIX})", name):
            self._notices.inform(f"Saving {path}…")
            packs = answer == _Button.Yes
            write = partial(save_lesson, lesson, path, replace=True, files=files if packs else [])
            self._tasks.submit(write, partial(self._on_written, path, packs, on_saved), key=path)

    def _ask_about_files(self, files: list[Path]) -> int:
        text = (
            f"Whoever gets this lesson also gets {describe_files(files)}.\n\nPut them in?\n\n"
            "With No, the lesson names them by their paths, and plays only where they are at "
            "those paths, such as on a shared drive."
        )
        box = QMessageBox(QMessageBox.Icon.Question, "Your files", text, parent=self._dialog_parent)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setStandardButtons(_Button.Yes | _Button.No | _Button.Cancel)
        box.setDetailedText("\n".join(map(str, files[:_MOST_LISTED_FILES])))
        answer = box.exec()
        box.deleteLater()
        return answer

    def _on_written(self, path: Path, packs: bool, on_saved: OnSaved, result: object) -> None:
        if isinstance(result, TrickbenchError):
            self._notices.say(str(result))
            return
        on_saved(path)
        without = "" if packs else ", without your files"
        self._notices.confirm(f"Saved {path}{without}. File > Open plays it.")


def _read_comparison(first: Path, second: Path) -> Comparison:
    runs = [read_contents(first), read_contents(second)]
    return Comparison(
        Places(runs[0].facts, first).experiment(), Places(runs[1].facts, second).experiment(), runs
    )


def _comparison_of_row(study: Study, row: int) -> Comparison:
    """The arms as the verdict trained them, with any rates and steps that it fitted."""
    with TrialRunner() as runner:
        old, new = comparisons_of(runner, study.question)[row].arms.both
    verdict = study.rows[row]
    if rates := verdict.quality.rates:
        old = old.with_values({"train.lr": rates[0]})
        new = new.with_values({"train.lr": rates[1]})
    if isinstance(verdict, Verdict) and verdict.equal_time:
        old = old.with_values({"train.steps": verdict.equal_time.old_steps})
        new = new.with_values({"train.steps": verdict.equal_time.new_steps})
    return Comparison(old, new, runs=[])
