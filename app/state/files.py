"""Opening and saving experiments, and the list of recent files."""

from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from app.state.document import Document
from workbench_core.client.library import is_run
from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import is_run_file, load_experiment, load_template

_MOST_RECENT = 8
_OUR_ENDINGS = (".toml", ".trickbench", ".lesson")


class Files(QObject):
    failed = Signal(str)
    run_chosen = Signal(object)
    """The path of a run file to show."""
    lesson_chosen = Signal(object)

    def __init__(self, document: Document, settings: QSettings, window: QWidget) -> None:
        super().__init__(window)
        self._document, self._settings, self._window = document, settings, window

    def recent(self) -> list[Path]:
        stored = self._settings.value("recent") or []
        return [Path(name) for name in ([stored] if isinstance(stored, str) else stored)]

    def new(self, template: str) -> bool:
        return self.adopt(load_template(template), None)

    def adopt(self, experiment: Experiment, path: Path | None) -> bool:
        if not self.may_discard():
            return False
        self._document.replace(experiment, path)
        return True

    def choose_and_open(self) -> None:
        kinds = "Experiments, lessons and runs (*.toml *.trickbench *.lesson *.h5);;All files (*)"
        if name := QFileDialog.getOpenFileName(self._window, "Open", str(self._folder()), kinds)[0]:
            self.open(Path(name))

    def open(self, path: Path) -> None:
        """An experiment goes into the forms, a lesson into the player, a run into the monitor."""
        try:
            if path.suffix.lower() == ".lesson":
                self.lesson_chosen.emit(path.absolute())
            elif is_run_file(path):
                self.run_chosen.emit(path.absolute())
            elif not self.adopt(load_experiment(path), path.absolute() if path.is_file() else None):
                return
        except InputError as error:
            self.failed.emit(str(error))
        else:
            self._remember(path)

    def take_dropped(self, paths: list[Path]) -> bool:
        """An experiment or a run is opened; anything else becomes the data. True for data."""
        if len(paths) == 1 and (paths[0].suffix.lower() in _OUR_ENDINGS or is_run(paths[0])):
            self.open(paths[0])
            return False
        self._document.edit({"data.source": list(dict.fromkeys(paths))}, "change of data")
        return True

    def save(self) -> bool:
        return self.save_to(self._document.path) if self._document.path else self.save_as()

    def save_as(self) -> bool:
        kinds = "Experiments (*.trickbench *.toml)"
        dialog = QFileDialog(self._window, "Save experiment", str(self._folder()), kinds)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("trickbench")
        dialog.selectFile(
            self._document.path.name if self._document.path else "experiment.trickbench"
        )
        chosen = dialog.selectedFiles()[0] if dialog.exec() else None
        dialog.deleteLater()
        return chosen is not None and self.save_to(Path(chosen))

    def save_to(self, path: Path) -> bool:
        try:
            self._document.save(path)
        except InputError as error:
            self.failed.emit(str(error))
            return False
        self._remember(path)
        return True

    def may_discard(self) -> bool:
        """Asks about unsaved edits. False means that the user wants to go back to them."""
        if self._document.history.isClean():
            return True
        button = QMessageBox.StandardButton
        answer = QMessageBox.question(
            self._window,
            "Unsaved changes",
            "Save the changes to this experiment?",
            button.Save | button.Discard | button.Cancel,
            button.Save,
        )
        return self.save() if answer == button.Save else answer == button.Discard

    def _folder(self) -> Path:
        return next((path.parent for path in self.recent()), Path.cwd())

    def _remember(self, path: Path) -> None:
        if path.is_file():
            names = dict.fromkeys(str(each.absolute()) for each in (path, *self.recent()))
            self._settings.setValue("recent", list(names)[:_MOST_RECENT])
