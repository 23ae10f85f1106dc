"""Puts the panels into docks, arranges them for each workspace, and remembers the user's layout."""

from PySide6.QtCore import QByteArray, QObject, Qt, Signal
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabBar, QTabWidget, QWidget
from shiboken6 import isValid

from app.shell.layouts import Room, plan_splits, preferred_sizes
from app.shell.panel_spec import WITH_BOUNDARY, WITH_WRITING, PanelSpec
from app.shell.run_caption import RunCaptionLabel
from app.state.navigation import PAGES, WORKSPACES
from app.state.workbench import Workbench

_LAYOUT_VERSION = 3
_HEIGHT_OF_BARS = 100
_LEFT = Qt.DockWidgetArea.LeftDockWidgetArea


class Docks(QObject):
    """One dock for each panel. It carries out what `Workbench.navigation` asks for."""

    switching = Signal()
    """One workspace has been remembered, and the next is about to be laid out."""

    def __init__(self, window: QMainWindow, workbench: Workbench) -> None:
        super().__init__(window)
        self._window = window
        self._settings = workbench.settings
        self._navigation = workbench.navigation
        self._specs: dict[str, PanelSpec] = {}
        self._has_all_panels = False
        self._shown_run = workbench.shown_run
        self._arranged_for = self._navigation.workspace
        self._presenting = False
        self._variants = self._wanted_variants()
        self.by_title: dict[str, QDockWidget] = {}
        window.setDockNestingEnabled(True)
        window.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.South)
        self._navigation.switched.connect(self._on_switch)
        self._navigation.monitor_reshaped.connect(self._on_monitor_reshaped)
        self._navigation.panel_requested.connect(self._show_panel)
        self._navigation.raise_requested.connect(self._raise_panel)

    def add(self, spec: PanelSpec, panel: QWidget) -> None:
        self._specs[spec.title] = spec
        dock = self.by_title[spec.title] = QDockWidget(spec.title, self._window)
        dock.setObjectName(spec.title)
        dock.setWidget(panel)
        dock.hide()
        if spec.shows_run:
            RunCaptionLabel(dock, self._shown_run, spec.shows_run)
        if spec.is_page:
            dock.setTitleBarWidget(QWidget())
            dock.toggleViewAction().setVisible(False)

    def complete(self) -> None:
        """Every panel has been added, so workspaces can be laid out from now on."""
        self._has_all_panels = True
        if self._arranged_for not in PAGES:
            self.restore()

    def present(self, presenting: bool) -> None:
        """In a presentation, the Monitor keeps only what a class should look at."""
        self.remember()
        self._presenting = presenting
        self.restore()

    def remember(self) -> None:
        # Until the window is visible, the sizes of its docks mean nothing.
        if self._keeps_user_layout and self._window.isVisible():
            state = self._window.saveState(_LAYOUT_VERSION)
            self._settings.setValue(f"layouts/{self._layout}", state)

    def restore(self) -> None:
        """Go to the user's layout of this workspace, or else to the default."""
        self.arrange()
        layout = self._settings.value(f"layouts/{self._layout}")
        # Given a layout while it is hidden, a maximised window applies it again once it is shown.
        # That crashes Qt if the docks have been rearranged in between.
        if self._keeps_user_layout and isinstance(layout, QByteArray) and self._window.isVisible():
            self._apply_saved(layout)

    def arrange(self) -> None:
        """Go to the default layout of this workspace."""
        for dock in self.by_title.values():
            dock.setFloating(False)
            dock.hide()  # First, or Qt keeps its place, and a saved layout brings it back.
            self._window.removeDockWidget(dock)
        if self._arranged_for in PAGES:
            page = self.by_title[self._arranged_for]
            self._window.addDockWidget(_LEFT, page)
            page.show()
            page.widget().setFocus()
        elif self._has_all_panels:
            self._lay_out(self._layout)

    @property
    def _layout(self) -> str:
        """The workspace's name, or that of the form which the Monitor takes at present."""
        if self._arranged_for != "Monitor":
            return self._arranged_for
        usual = "Presentation" if self._presenting else "Monitor"
        return self._variants.get(usual, usual)

    def _wanted_variants(self) -> dict[str, str]:
        """The layouts that are to replace the Monitor's usual ones."""
        if self._navigation.has_boundary:
            return WITH_BOUNDARY
        return WITH_WRITING if self._navigation.has_writing else {}

    @property
    def _keeps_user_layout(self) -> bool:
        return self._has_all_panels and self._arranged_for in WORKSPACES and not self._presenting

    @property
    def _room(self) -> Room:
        return Room(self._window.width(), self._window.height() - _HEIGHT_OF_BARS)

    def _apply_saved(self, layout: QByteArray) -> None:
        """Qt replaces the tab bars, and deletes the old ones only once the main event loop runs.

        Unless they are hidden, they stay on show while a dialog or a script runs a loop of its own.
        """
        own = Qt.FindChildOption.FindDirectChildrenOnly
        old = [bar for bar in self._window.findChildren(QTabBar, options=own) if bar.isVisible()]
        for bar in old:
            bar.hide()  # Qt shows any that it goes on using.
        if self._window.restoreState(layout, _LAYOUT_VERSION):
            self._stack_new_panels(layout)
        else:
            for bar in filter(isValid, old):
                bar.show()

    def _stack_new_panels(self, layout: QByteArray) -> None:
        """Qt puts a panel that a saved layout lacks at the edge, even if it should be a tab."""
        docks = self.by_title
        _, splits = plan_splits(list(self._specs.values()), self._layout, self._room)
        in_front = [dock for dock in docks.values() if not dock.visibleRegion().isEmpty()]
        new = [split for split in splits if not _is_in_layout(split.title, layout)]
        tabs = [split for split in new if split.side == "tab" and self._is_open(split.anchor)]
        for title, _side, anchor in tabs:
            if not docks[anchor].isFloating():
                self._window.tabifyDockWidget(docks[anchor], docks[title])
        if tabs:
            for dock in in_front:
                if _is_in_layout(dock.objectName(), layout):
                    dock.raise_()

    def _lay_out(self, workspace: str) -> None:
        window, docks = self._window, self.by_title
        room = self._room
        first, splits = plan_splits(list(self._specs.values()), workspace, room)
        window.addDockWidget(_LEFT, docks[first])
        docks[first].show()
        in_front = [first]
        for title, side, anchor in splits:
            if side == "tab":
                window.tabifyDockWidget(docks[anchor], docks[title])
            else:
                way = Qt.Orientation.Horizontal if side == "right" else Qt.Orientation.Vertical
                window.splitDockWidget(docks[anchor], docks[title], way)
                in_front.append(title)
            docks[title].show()
        for title in in_front:
            docks[title].raise_()
        for way, sizes in preferred_sizes(workspace, room):
            pixels = [round(size) for size in sizes.values()]
            window.resizeDocks([docks[title] for title in sizes], pixels, way)

    def _on_switch(self, workspace: str) -> None:
        self.remember()
        self._arranged_for = workspace
        self.switching.emit()
        self.restore()

    def _on_monitor_reshaped(self) -> None:
        if self._variants == self._wanted_variants():
            return
        is_affected = self._arranged_for == "Monitor"
        if is_affected:
            self.remember()
        self._variants = self._wanted_variants()
        if is_affected:
            self.restore()

    def _is_open(self, title: str) -> bool:
        return title in self.by_title and self.by_title[title].toggleViewAction().isChecked()

    def _show_panel(self, title: str) -> None:
        homes = [name for name in WORKSPACES if name in self._specs[title].places]
        if homes and not self._is_open(title) and self._arranged_for not in homes:
            self._navigation.switch(homes[0])
        self.by_title[title].show()
        self.by_title[title].raise_()

    def _raise_panel(self, title: str) -> None:
        if self._is_open(title):
            self._show_panel(title)


def _is_in_layout(title: str, layout: QByteArray) -> bool:
    """Qt saves the name of each dock as its length, followed by its text in UTF-16."""
    name = title.encode("utf-16-be")
    return len(name).to_bytes(4, "big") + name in bytes(layout.data())
