"""Puts the panels into docks, and arranges them for each workspace and the window's size."""

from PySide6.QtCore import QByteArray, QObject, QSettings, Qt, Signal
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabWidget, QWidget

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_LAYOUT_VERSION = 3
WORKSPACES = {"Monitor": "chart-line", "Design": "graph-outline", "Compare": "table-large"}
"""Each with its icon."""
PAGES = ("Start", "Lesson")
"""Panels that fill the window, as workspaces of their own."""
Split = tuple[str, str, Qt.Orientation | None]
"""The second panel goes beside or below the first; with no way, it becomes a tab of it."""


class Docks(QObject):
    switched = Signal(str)

    def __init__(
        self, window: QMainWindow, panels: dict[str, QWidget], settings: QSettings
    ) -> None:
        super().__init__(window)
        self._window, self._settings = window, settings
        self.by_title: dict[str, QDockWidget] = {}
        self.workspace = "Monitor"
        self._presenting = False
        window.setDockNestingEnabled(True)
        window.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.South)
        for title, panel in panels.items():
            dock = self.by_title[title] = QDockWidget(title, window)
            dock.setObjectName(title)
            dock.setWidget(panel)
            panel.setAccessibleName(title)
            if title in PAGES:
                dock.setTitleBarWidget(QWidget())
                dock.toggleViewAction().setVisible(False)

    def bring_forward(self, title: str) -> None:
        """In another workspace, if that is where the panel is at home."""
        if not self.by_title[title].toggleViewAction().isChecked():
            homes = [
                name for name in WORKSPACES if any(title in split for split in self._plan(name)[0])
            ]
            self.switch(self.workspace if self.workspace in homes else homes[0])
        self.by_title[title].show()
        self.by_title[title].raise_()

    def switch(self, workspace: str) -> None:
        if workspace != self.workspace:
            self.remember()
            self.workspace = workspace
            self.restore()
            self.switched.emit(workspace)

    def present(self, presenting: bool) -> None:
        """The monitor then keeps only what a class should look at."""
        self.remember()
        self._presenting = presenting
        self.restore()

    @property
    def _is_users(self) -> bool:
        """Whether the layout is the user's to change and keep."""
        return self.workspace in WORKSPACES and not self._presenting

    def remember(self) -> None:
        if self._is_users and self._window.isVisible():  # Until then, its sizes mean nothing.
            state = self._window.saveState(_LAYOUT_VERSION)
            self._settings.setValue(f"layouts/{self.workspace}", state)

    def restore(self) -> None:
        self.arrange()
        layout = self._settings.value(f"layouts/{self.workspace}")
        if self._is_users and isinstance(layout, QByteArray):
            banner = self._window.findChild(QWidget, "banner")
            shown = banner is not None and not banner.isHidden()
            self._window.restoreState(layout, _LAYOUT_VERSION)
            if banner is not None:
                banner.setVisible(shown)

    def arrange(self) -> None:
        """The workspace's default layout."""
        window, d = self._window, self.by_title
        for dock in d.values():
            dock.setFloating(False)
            dock.hide()  # First, or Qt keeps its place, and a saved layout brings it back.
            window.removeDockWidget(dock)
        if self.workspace in PAGES:
            window.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, d[self.workspace])
            d[self.workspace].show()
            d[self.workspace].widget().setFocus()
            return
        presented = self._presenting and self.workspace == "Monitor"
        splits, sizes = self._plan("Presented" if presented else self.workspace)
        window.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, d[splits[0][0]])
        for first, second, way in splits:
            d[first].show()
            if way is None:
                window.tabifyDockWidget(d[first], d[second])
            else:
                window.splitDockWidget(d[first], d[second], way)
            d[second].show()
        tabs = {second for _, second, way in splits if way is None}
        for title in {first for first, _, _ in splits} - tabs:
            d[title].raise_()
        for way, wanted in sizes:
            window.resizeDocks(
                [d[title] for title in wanted], [round(n) for n in wanted.values()], way
            )

    def _plan(
        self, workspace: str
    ) -> tuple[list[Split], list[tuple[Qt.Orientation, dict[str, float]]]]:
        """A small window stacks some panels as tabs."""
        width, height = self._window.width(), self._window.height() - 100
        roomy = width >= 1600 and height >= 750
        splits: list[Split]
        sizes: list[tuple[Qt.Orientation, dict[str, float]]]
        if workspace == "Presented":
            splits = [("Curves", "Histograms", _DOWN), ("Histograms", "Batch", _ACROSS)]
            return splits, [
                (_DOWN, {"Curves": height * 0.52, "Histograms": height * 0.48}),
                (_ACROSS, {"Histograms": width * 0.58, "Batch": width * 0.42}),
            ]
        if workspace == "Design":
            splits = [
                ("Layers", "Model", _ACROSS),
                ("Model", "Node", _ACROSS),
                ("Node", "Code", _ACROSS),
                ("Node", "Tricks", _DOWN if roomy else None),
            ]
            side, code = (340, 680) if roomy else (300, 400)
            return splits, [
                (
                    _ACROSS,
                    {"Layers": 180, "Model": width - 180 - side - code, "Node": side, "Code": code},
                )
            ]
        if workspace == "Compare":
            splits = [
                ("All runs", "Overlay", _ACROSS),
                ("All runs", "Differences", _DOWN),
                ("Overlay", "Evaluation", _DOWN),
                ("Differences", "Queue", _DOWN if roomy else None),
                ("Evaluation", "Verdicts", None),
            ]
            left = (
                {"All runs": height * 0.44, "Differences": height * 0.26, "Queue": height * 0.3}
                if roomy
                else {"All runs": height * 0.55, "Differences": height * 0.45}
            )
            return splits, [
                (_ACROSS, {"All runs": width * 0.42, "Overlay": width * 0.58}),
                (_DOWN, left),
                (_DOWN, {"Overlay": height * 0.48, "Evaluation": height * 0.52}),
            ]
        splits = [
            ("Training", "Model", _ACROSS),
            ("Model", "Curves", _ACROSS),
            ("Training", "Tricks", _DOWN),
            ("Curves", "Histograms", _DOWN),
            ("Histograms", "Batch", _ACROSS),
            ("Model", "Runs", _DOWN if roomy else None),
            ("Batch", "Memory", _ACROSS if roomy else None),
            ("Training", "Data", None),
            ("Curves", "Reports", None),
            ("Reports", "Verdicts", None),
            ("Verdicts", "Predict", None),
            ("Predict", "Audit", None),
            ("Audit", "Augmentation", None),
            ("Augmentation", "Loaders", None),
        ]
        forms, model, top = (380, 250, 340) if roomy else (336, 216, 250)
        rest = width - forms - model
        sizes = [
            (_ACROSS, {"Training": forms, "Model": model, "Curves": rest}),
            (_DOWN, {"Training": top, "Tricks": height - top}),
            (_DOWN, {"Curves": height * 0.53, "Histograms": height * 0.47}),
        ]
        if roomy:
            sizes.append(
                (_ACROSS, {"Histograms": rest * 0.42, "Batch": rest * 0.32, "Memory": rest * 0.26})
            )
            sizes.append((_DOWN, {"Model": height * 0.7, "Runs": height * 0.3}))
        else:
            sizes.append((_ACROSS, {"Histograms": rest * 0.58, "Batch": rest * 0.42}))
        return splits, sizes
