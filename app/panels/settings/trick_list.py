"""The tricks: searchable, in groups, with presets and the user's own."""

import shutil
from functools import partial
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, Signal
from PySide6.QtWidgets import (
    QFileDialog,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app.panels.settings.trick_toggle import TrickToggle
from app.state.document import Document
from app.widgets.basic import Note, ScrollingPanel
from workbench_core.errors import InputError
from workbench_core.locations import resource
from workbench_core.spec.catalog.presets import PRESETS
from workbench_core.spec.catalog.tricks import GROUPS


class TrickList(QWidget):
    """A toggle for each trick of a document. It reloads the user's own when their file changes."""

    failed = Signal(str)
    verdict_requested = Signal(str, bool)
    """The trick's name, and whether a quick verdict will do."""
    study_requested = Signal(str)
    """The name of the trick whose verdict the user has clicked."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.toggles: dict[str, TrickToggle] = {}
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the tricks")
        self.search.textChanged.connect(self._filter)
        self.only_on = QToolButton(autoRaise=True)
        self.only_on.setCheckable(True)
        self.only_on.setToolTip("Show only the tricks that are on")
        self.only_on.setAccessibleName("Show only the tricks that are on")
        self.only_on.toggled.connect(self._filter)
        presets = QToolButton(autoRaise=True)
        presets.setText("Presets  ")
        presets.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        presets.setMenu(self._make_menu())
        head = QHBoxLayout()
        head.setContentsMargins(8, 4, 6, 2)
        head.setSpacing(2)
        for widget in (self.search, self.only_on, presets):
            head.addWidget(widget)
        self.list = ScrollingPanel()
        self.list.column.setSpacing(3)
        self._groups: dict[str, tuple[Note, QVBoxLayout]] = {}
        for group in GROUPS:
            heading = Note(group, "heading")
            rows = QVBoxLayout()
            self._groups[group] = (heading, rows)
            self.list.column.addWidget(heading)
            self.list.column.addLayout(rows)
        self._no_match = Note()
        self.list.column.addWidget(self._no_match)
        self.list.column.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(head)
        column.addWidget(self.list, 1)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._reload_plugins)
        document.changed.connect(self._redraw)
        self._redraw()

    def add_file(self, file: Path) -> None:
        self._edit({"plugins": [*self._document.experiment.plugins, file]}, f"adding {file.name}")
        self.list.verticalScrollBar().setValue(0)

    def _make_menu(self) -> QMenu:
        self.menu = QMenu("&Tricks", self)
        for name, tricks in PRESETS.items():
            self.menu.addAction(
                name, partial(self._edit, {"tricks": tricks}, f"the preset '{name}'")
            )
        self.menu.addSeparator()
        self.menu.addAction("Add your own from a file…", self._choose_file)
        self.menu.addAction("Start from the example…", self._copy_example)
        self._remove_own = self.menu.addAction("Remove your own", self._remove_files)
        return self.menu

    def _choose_file(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "Your own tricks", "", "Python (*.py)")
        if name:
            self.add_file(Path(name))

    def _copy_example(self) -> None:
        name, _ = QFileDialog.getSaveFileName(
            self, "Save a copy to edit", "my_ideas.py", "Python (*.py)"
        )
        if name:
            try:
                self.add_file(Path(shutil.copyfile(resource("examples", "my_ideas.py"), name)))
            except OSError as error:
                self.failed.emit(f"Cannot write {name}: {error.strerror}. Choose another place.")

    def _remove_files(self) -> None:
        own_group = GROUPS[0]
        built_in = {
            name: options
            for name, options in self._document.table["tricks"].items()
            if self.toggles[name].entry.group != own_group
        }
        self._edit({"plugins": [], "tricks": built_in}, "removing your own tricks")

    def _edit(self, values: dict[str, object], description: str) -> None:
        try:
            self._document.edit(values, description)
        except InputError as error:
            self.failed.emit(str(error))

    def _reload_plugins(self) -> None:
        try:
            self._document.reread()
        except InputError as error:
            self.failed.emit(str(error))
        self._redraw()

    def _redraw(self) -> None:
        experiment = self._document.experiment
        self._match_toggles_to_catalog()
        for file in experiment.plugins:
            # Editors save by renaming, which ends a watch.
            if file not in self._watcher.files() and Path(file).exists():
                self._watcher.addPath(file)
        self._remove_own.setEnabled(bool(experiment.plugins))
        self.only_on.setText(f"{len(experiment.tricks)} on")
        self._filter()

    def _match_toggles_to_catalog(self) -> None:
        by_title = sorted(self._document.experiment.catalog, key=lambda entry: entry.title.lower())
        entries = {entry.name: entry for entry in by_title}
        for name, toggle in list(self.toggles.items()):
            if entries.get(name) is not toggle.entry:
                del self.toggles[name]
                toggle.setParent(None)
                toggle.deleteLater()
        for name, entry in entries.items():
            if name not in self.toggles:
                toggle = self.toggles[name] = TrickToggle(self._document, entry)
                toggle.verdict_requested.connect(self.verdict_requested)
                toggle.study_requested.connect(self.study_requested)
                _, rows = self._groups[entry.group]
                rows.addWidget(toggle)

    def _filter(self) -> None:
        words = self.search.text().lower().split()
        switched_on = self._document.experiment.tricks
        groups_shown = set()
        for name, toggle in self.toggles.items():
            shown = toggle.matches(words) and (name in switched_on or not self.only_on.isChecked())
            toggle.setVisible(shown)
            if shown:
                groups_shown.add(toggle.entry.group)
        for group, (heading, _) in self._groups.items():
            heading.setVisible(group in groups_shown)
        self._no_match.say("" if groups_shown else "No trick matches.")
