"""The tricks: searchable, in groups, with presets and the user's own."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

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


class TrickPanel(QWidget):
    failed = Signal(str)
    verdict_wanted = Signal(str, bool)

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
        self.only_on.setAccessibleName("Only those that are on")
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
            heading, rows = self._groups[group] = Note(group, "heading"), QVBoxLayout()
            self.list.column.addWidget(heading)
            self.list.column.addLayout(rows)
        self._nothing = Note()
        self.list.column.addWidget(self._nothing)
        self.list.column.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(head)
        column.addWidget(self.list, 1)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._read_again)
        document.changed.connect(self._redraw)
        self._redraw()

    def show_availability(self, answers: list[dict[str, Any]]) -> None:
        for answer in answers:
            if answer["name"] in self.toggles:
                self.toggles[answer["name"]].show_availability(answer)

    def show_evidence(self, reports: dict[str, Any]) -> None:
        for name, toggle in self.toggles.items():
            toggle.show_evidence(reports.get(name))

    def show_verdict(self, name: str, text: str, tone: str) -> None:
        if name in self.toggles:
            self.toggles[name].verdict.say(text, tone)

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
        self._forget = self.menu.addAction("Remove your own", self._remove_files)
        return self.menu

    def _choose_file(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Your own tricks", "", "Python (*.py)")[0]:
            self.add_file(Path(name))

    def _copy_example(self) -> None:
        if name := QFileDialog.getSaveFileName(
            self, "Save a copy to edit", "my_ideas.py", "Python (*.py)"
        )[0]:
            try:
                self.add_file(Path(shutil.copyfile(resource("examples", "my_ideas.py"), name)))
            except OSError as error:
                self.failed.emit(f"Cannot write {name}: {error.strerror}. Choose another place.")

    def _remove_files(self) -> None:
        ours = {
            n: v
            for n, v in self._document.table["tricks"].items()
            if self.toggles[n].entry.group != GROUPS[0]
        }
        self._edit({"plugins": [], "tricks": ours}, "removing your own tricks")

    def _edit(self, values: dict[str, Any], description: str) -> None:
        try:
            self._document.edit(values, description)
        except InputError as error:
            self.failed.emit(str(error))

    def _read_again(self) -> None:
        try:
            self._document.reread()
        except InputError as error:
            self.failed.emit(str(error))
        self._redraw()

    def _redraw(self) -> None:
        experiment = self._document.experiment
        entries = {
            entry.name: entry for entry in sorted(experiment.catalog, key=lambda e: e.title.lower())
        }
        for name in [name for name, t in self.toggles.items() if entries.get(name) is not t.entry]:
            gone = self.toggles.pop(name)
            gone.setParent(None)
            gone.deleteLater()
        for name, entry in entries.items():
            if name not in self.toggles:
                self.toggles[name] = TrickToggle(self._document, entry)
                self._groups[entry.group][1].addWidget(self.toggles[name])
                self.toggles[name].verdict_wanted.connect(self.verdict_wanted)
        if unwatched := [
            f for f in experiment.plugins if f not in self._watcher.files() and Path(f).exists()
        ]:
            self._watcher.addPaths(unwatched)  # Editors save by renaming, which ends a watch.
        self._forget.setEnabled(bool(experiment.plugins))
        self.only_on.setText(f"{len(experiment.tricks)} on")
        self._filter()

    def _filter(self) -> None:
        words, on = self.search.text().lower().split(), self._document.experiment.tricks
        groups = set()
        for name, toggle in self.toggles.items():
            shown = toggle.matches(words) and (name in on or not self.only_on.isChecked())
            toggle.setVisible(shown)
            groups |= {toggle.entry.group} if shown else set()
        for group, (heading, _) in self._groups.items():
            heading.setVisible(group in groups)
        self._nothing.say("" if groups else "No trick matches.")
