"""Opening and saving experiments, and the list of recent files."""

from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal

from app.state.document import Document
from app.state.notices import Notices
from app.state.prompts import Prompts
from workbench_core.client.library import is_run
from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import is_run_file, load_experiment, load_template

_MOST_RECENT = 8
_OUR_SUFFIXES = (".toml", ".trickbench", ".lesson")


def is_openable(path: Path) -> bool:
    """Whether it is an experiment, a lesson or a run, as opposed to data."""
    return path.suffix.lower() in _OUR_SUFFIXES or is_run(path)


class Files(QObject):
    """Reads and writes the document's file, and never loses unsaved edits without asking."""

    run_opened = Signal(object)
    """The path of a run file to show."""
    lesson_opened = Signal(object)
    """The path of a lesson to play."""

    def __init__(
        self, document: Document, settings: QSettings, notices: Notices, prompts: Prompts
    ) -> None:
        super().__init__(document)
        self._document = document
        self._settings = settings
        self._notices = notices
        self._prompts = prompts

    def recent(self) -> list[Path]:
        stored = self._settings.value("recent") or []
        if isinstance(stored, str):  # QSettings reads a list of one back as its item.
            stored = [stored]
        return [Path(name) for name in stored]

    def new(self, template: str) -> bool:
        return self.adopt(load_template(template))

    def adopt(self, experiment: Experiment, path: Path | None = None) -> bool:
        """Make `experiment` the document. False if the user prefers to keep the current one."""
        if not self.may_discard():
            return False
        self._document.replace(experiment, path)
        return True

    def choose_and_open(self) -> None:
        if path := self._prompts.file_to_open(self._folder()):
            self.open(path)

    def open(self, path: Path) -> None:
        """An experiment goes into the forms, a lesson into the player, a run into the monitor."""
        try:
            if path.suffix.lower() == ".lesson":
                self.lesson_opened.emit(path.absolute())
            elif is_run_file(path):
                self.run_opened.emit(path.absolute())
            elif not self.adopt(load_experiment(path), path.absolute() if path.is_file() else None):
                return
        except InputError as error:
            self._notices.say(str(error))
        else:
            self._remember(path)

    def save(self) -> bool:
        if self._document.path is None:
            return self.save_as()
        return self.save_to(self._document.path)

    def save_as(self) -> bool:
        name = self._document.path.name if self._document.path else "experiment.trickbench"
        path = self._prompts.where_to_save(self._folder(), name)
        return path is not None and self.save_to(path)

    def save_to(self, path: Path) -> bool:
        try:
            self._document.save(path)
        except InputError as error:
            self._notices.say(str(error))
            return False
        self._remember(path)
        return True

    def may_discard(self) -> bool:
        """Ask about unsaved edits. False means that the user wants to go back to them."""
        if self._document.history.isClean():
            return True
        answer = self._prompts.about_unsaved_edits()
        if answer == "save":
            return self.save()
        return answer == "discard"

    def _folder(self) -> Path:
        recent = self.recent()
        return recent[0].parent if recent else Path.cwd()

    def _remember(self, path: Path) -> None:
        if path.is_file():
            names = dict.fromkeys(str(each.absolute()) for each in (path, *self.recent()))
            self._settings.setValue("recent", list(names)[:_MOST_RECENT])
