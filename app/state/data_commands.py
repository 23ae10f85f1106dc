"""Taking on the user's data, and asking for its audit or a benchmark of its loaders."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.state.checks import Checks
from app.state.document import Document
from app.state.files import Files, is_openable
from app.state.navigation import Navigation
from app.state.notices import Notices
from app.state.own_data import experiment_on, name_after
from app.state.reading import DataReading
from workbench_core.spec.catalog.tasks import DEFAULT_TASK
from workbench_core.spec.experiment.experiment import Experiment


class DataCommands(QObject):
    """The commands that the Data menu, the data panels and a drop on the window share."""

    audit_requested = Signal()
    loader_benchmark_requested = Signal()

    def __init__(
        self,
        document: Document,
        files: Files,
        reading: DataReading,
        checks: Checks,
        navigation: Navigation,
        notices: Notices,
    ) -> None:
        super().__init__(document)
        self._document = document
        self._files = files
        self._reading = reading
        self._checks = checks
        self._navigation = navigation
        self._notices = notices

    def check_data(self) -> None:
        if self._checks.check_document():
            self._navigation.show_panel("Audit")
            self._reading.refresh(afresh=True)  # The user may have mended files.
            self.audit_requested.emit()

    def benchmark_loaders(self) -> None:
        if self._checks.check_document():
            self._navigation.show_panel("Loaders")
            self.loader_benchmark_requested.emit()

    def begin_with_data(self, experiment: Experiment) -> None:
        """Make a new, unsaved experiment on the user's data the document, and audit that data."""
        if self._files.adopt(experiment):
            self._document.history.resetClean()
            self._show_data()
            self.check_data()

    def take_dropped(self, paths: list[Path]) -> None:
        """Open a dropped experiment, lesson or run. Anything else becomes the data."""
        if len(paths) == 1 and is_openable(paths[0]):
            self._files.open(paths[0])
            return
        sources = [str(path) for path in dict.fromkeys(paths)]
        if self._navigation.workspace == "Start":
            self.begin_with_data(experiment_on(sources, DEFAULT_TASK))
            return
        self._change_source(sources)
        self._show_data()
        if not self._document.experiment.python_files():
            self.check_data()

    def _change_source(self, sources: list[str]) -> None:
        """What corrected the reading of the earlier data, such as its encoding, may spoil this."""
        before = self._document.experiment.data
        values: dict[str, object] = {"data.source": sources}
        if self._document.experiment.name == name_after(before.sources):
            values["name"] = name_after(sources)
        self._document.edit(values, "change of data")
        is_other_data = set(before.sources).isdisjoint(self._document.experiment.data.sources)
        if is_other_data and before.corrections_file is not None:
            self._document.edit({"data.corrections": ""}, "removing the list of corrections")
            self._notices.say("The earlier data's list of corrections is not used any more.")
        if is_other_data and not before.is_built_in:
            keys = ", ".join(f"data.{name}" for name in self._reading.forget_earlier_data())
            if keys:
                self._notices.inform(
                    f"Settings of the earlier data were reset: {keys}. Undo restores them."
                )

    def _show_data(self) -> None:
        self._navigation.switch("Data")
        self._navigation.show_panel("Data")
