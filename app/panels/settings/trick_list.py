"""The tricks: first what is on and what is worth a try, and the rest folded away."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from PySide6.QtCore import QSettings, Signal
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QToolButton, QVBoxLayout, QWidget

from app.panels.settings.trick_menu import TrickMenu
from app.panels.settings.trick_section import TrickSection
from app.panels.settings.trick_toggle import TrickToggle
from app.state.document import Document
from app.widgets.basic import Note
from app.widgets.steady_panel import SteadyPanel
from workbench_core.spec.catalog.optimizers import OPTIMIZERS
from workbench_core.spec.catalog.trick_entry import OWN_GROUP, TrickEntry
from workbench_core.spec.protocol.trick_sections import (
    ON,
    SECTIONS,
    SUGGESTED,
    matches_search,
    sort_into_sections,
)
from workbench_core.spec.protocol.tricks import TrickAvailability

_OPEN_AT_FIRST = (ON, SUGGESTED, OWN_GROUP)


class Toggles(Mapping[str, TrickToggle]):
    """The toggle of each trick in a document's catalog. Each is built when first asked for."""

    def __init__(self, document: Document, build: Callable[[TrickEntry], TrickToggle]) -> None:
        self._document = document
        self._build = build
        self.built: dict[str, TrickToggle] = {}

    def __getitem__(self, name: str) -> TrickToggle:
        if name not in self.built:
            self.built[name] = self._build(self._document.experiment.catalog.entries[name])
        return self.built[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._document.experiment.catalog.names())

    def __len__(self) -> int:
        return len(self._document.experiment.catalog.entries)


class TrickList(QWidget):
    """A toggle for each trick of a document, in sections.

    A row keeps its place while the pointer or the focus is in the list, even once it is ticked.
    """

    failed = Signal(str)
    toggle_built = Signal(object)

    def __init__(self, document: Document, settings: QSettings | None = None) -> None:
        """`settings` remembers which sections are open."""
        super().__init__()
        self._document = document
        self._settings = settings
        self._availability: dict[str, TrickAvailability] = {}
        self._suggestions: dict[str, str] = {}
        self._entries: dict[str, TrickEntry] = {}
        self._tricks_on = set(document.experiment.tricks)
        self._is_open = {title: self._was_open(title) for title in SECTIONS}
        self.toggles = Toggles(document, self._build_toggle)
        self.listed: dict[str, list[str]] = {}
        """The names of the tricks in each section, of those that match the search."""
        self.menu = TrickMenu(document, self)
        self.menu.failed.connect(self.failed)
        self.menu.edited.connect(self._start_at_the_top)
        self.search = QLineEdit(clearButtonEnabled=True)
        self.search.setAccessibleName("Search the tricks")
        self.search.textChanged.connect(self._start_at_the_top)
        presets = QToolButton(autoRaise=True)
        presets.setText("Presets  ")
        presets.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        presets.setMenu(self.menu)
        head = QHBoxLayout()
        head.setContentsMargins(8, 4, 6, 2)
        head.setSpacing(2)
        head.addWidget(self.search)
        head.addWidget(presets)
        self.list = SteadyPanel()
        self.list.column.setContentsMargins(4, 2, 8, 8)
        self.list.column.setSpacing(0)
        self.sections = {title: TrickSection(title) for title in SECTIONS}
        for title, section in self.sections.items():
            section.fold.clicked.connect(partial(self._on_fold_clicked, title))
            self.list.column.addWidget(section)
        self._no_match = Note()
        self._no_match.setMargin(6)
        self.list.column.addWidget(self._no_match)
        self.list.column.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(head)
        column.addWidget(self.list, 1)
        self.list.left.connect(self._arrange)
        document.changed.connect(self._on_changed)
        document.replaced.connect(self._start_at_the_top)
        self._arrange()

    def prepare_toggles(self, prepare: Callable[[TrickToggle], None]) -> None:
        """Call `prepare` with each toggle that has been built, and with each that will be."""
        for toggle in self.toggles.built.values():
            prepare(toggle)
        self.toggle_built.connect(prepare)

    def show_availability(self, tricks: list[TrickAvailability]) -> None:
        self._availability = {trick.name: trick for trick in tricks}
        for name, toggle in self.toggles.built.items():
            if name in self._availability:
                toggle.show_availability(self._availability[name])
        if not self.list.is_in_use:
            self._arrange()

    def _build_toggle(self, entry: TrickEntry) -> TrickToggle:
        toggle = TrickToggle(self._document, entry, self.sections[entry.heading].body)
        toggle.hide()  # Until a section lists it.
        toggle.box.pressed.connect(partial(self.list.hold_in_place, toggle))
        if entry.name in self._availability:
            toggle.show_availability(self._availability[entry.name])
        self.toggle_built.emit(toggle)
        return toggle

    def _on_changed(self) -> None:
        experiment = self._document.experiment
        switched_on = experiment.tricks.keys() - self._tricks_on
        self._tricks_on = set(experiment.tricks)
        # An undo may switch on a trick whose row is folded away, and that must not go unseen.
        hides_a_trick = not all(map(self._has_a_row_in_view, switched_on))
        is_stale = experiment.catalog.entries != self._entries
        if is_stale or not self.list.is_in_use or hides_a_trick:
            self._arrange()

    def _has_a_row_in_view(self, name: str) -> bool:
        return name in self.toggles.built and self.toggles[name].isVisibleTo(self)

    @property
    def _is_searching(self) -> bool:
        return bool(self.search.text().strip())

    def _start_at_the_top(self) -> None:
        self._arrange()
        self.list.verticalScrollBar().setValue(0)

    def _arrange(self) -> None:
        """Move each trick to the section where it now belongs."""
        self.list.release()
        self._follow_catalog()
        sections = sort_into_sections(self._document.experiment, self._availability)
        self._suggestions = {
            entry.name: self._availability[entry.name].suggestion for entry in sections[SUGGESTED]
        }
        for title, entries in sections.items():
            if self._is_searching:
                entries = [entry for entry in entries if matches_search(entry, self.search.text())]
            self.listed[title] = [entry.name for entry in entries]
        opened = [title for title in SECTIONS if self._is_open[title] or self._is_searching]
        in_view = {name for title in opened for name in self.listed[title]}
        for name, toggle in self.toggles.built.items():
            if name not in in_view:
                toggle.hide()
        for title, section in self.sections.items():
            section.show_count(len(self.listed[title]))
            section.fold.setChecked(title in opened)
            if title in opened:
                self._fill(title)
        self._no_match.say("" if any(self.listed.values()) else self._explain_no_match())

    def _explain_no_match(self) -> str:
        for entry in OPTIMIZERS:
            if self.search.text().strip().lower() in (entry.name, entry.title.lower()):
                return f"{entry.title} is an optimizer. Choose it in the Optimizer box."
        return "No trick matches."

    def _fill(self, title: str) -> None:
        toggles = [self.toggles[name] for name in self.listed[title]]
        self.sections[title].show_rows(toggles)
        for toggle in toggles:
            toggle.suggestion.say(self._suggestions.get(toggle.entry.name, ""))

    def _follow_catalog(self) -> None:
        """Drop the toggles of the user's own tricks that have changed or gone."""
        self._entries = dict(self._document.experiment.catalog.entries)
        self.search.setPlaceholderText(f"Search all {len(self._entries)} tricks")
        for name, toggle in list(self.toggles.built.items()):
            if self._entries.get(name) is not toggle.entry:
                del self.toggles.built[name]
                toggle.setParent(None)
                toggle.deleteLater()

    def _was_open(self, title: str) -> bool:
        default = title in _OPEN_AT_FIRST
        if self._settings is None:
            return default
        return bool(self._settings.value(f"trick_sections/{title}", default, bool))

    def _on_fold_clicked(self, title: str) -> None:
        section = self.sections[title]
        self.list.hold_in_place(section)
        if self._is_searching:  # A search opens every section, and only for as long as it lasts.
            return
        self._is_open[title] = section.fold.isChecked()
        if self._settings is not None:
            self._settings.setValue(f"trick_sections/{title}", self._is_open[title])
        if self._is_open[title]:
            self._fill(title)
