"""The menu of presets, which also adds and removes the user's own tricks."""

import shutil
from functools import partial
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, Signal
from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from app.state.document import Document
from workbench_core.errors import InputError
from workbench_core.locations import resource
from workbench_core.spec.catalog.presets import PRESETS
from workbench_core.spec.catalog.trick_entry import OWN_GROUP


class TrickMenu(QMenu):
    """It reloads the user's own tricks when their file changes."""

    edited = Signal()
    failed = Signal(str)

    def __init__(self, document: Document, parent: QWidget) -> None:
        super().__init__("&Tricks", parent)
        self._document = document
        for name, tricks in PRESETS.items():
            self.addAction(name, partial(self._edit, {"tricks": tricks}, f"the preset '{name}'"))
        self.addSeparator()
        self.addAction("Add your own from a file…", self._choose_file)
        self.addAction("Start from the example…", self._copy_example)
        self._remove_own = self.addAction("Remove your own", self._remove_files)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._reload_plugins)
        self._panel = parent
        document.changed.connect(self._follow_plugins)
        self._follow_plugins()

    def add_file(self, file: Path) -> None:
        self._edit({"plugins": [*self._document.experiment.plugins, file]}, f"adding {file.name}")

    def _choose_file(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self._panel, "Your own tricks", "", "Python (*.py)")
        if name:
            self.add_file(Path(name))

    def _copy_example(self) -> None:
        name, _ = QFileDialog.getSaveFileName(
            self._panel, "Save a copy to edit", "my_ideas.py", "Python (*.py)"
        )
        if name:
            try:
                self.add_file(Path(shutil.copyfile(resource("examples", "my_ideas.py"), name)))
            except OSError as error:
                self.failed.emit(f"Cannot write {name}: {error.strerror}. Choose another place.")

    def _remove_files(self) -> None:
        catalog = self._document.experiment.catalog
        built_in = {
            name: options
            for name, options in self._document.table["tricks"].items()
            if catalog.get(name).group != OWN_GROUP
        }
        self._edit({"plugins": [], "tricks": built_in}, "removing your own tricks")

    def _edit(self, values: dict[str, object], description: str) -> None:
        try:
            self._document.edit(values, description)
        except InputError as error:
            self.failed.emit(str(error))
        else:
            self.edited.emit()

    def _reload_plugins(self) -> None:
        try:
            self._document.reread()
        except InputError as error:
            self.failed.emit(str(error))
        self._follow_plugins()

    def _follow_plugins(self) -> None:
        plugins = self._document.experiment.plugins
        for file in plugins:
            # Editors save by renaming, which ends a watch.
            if file not in self._watcher.files() and Path(file).exists():
                self._watcher.addPath(file)
        self._remove_own.setEnabled(bool(plugins))
