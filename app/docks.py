"""Puts the panels into docks, and arranges them to suit the window's size."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabWidget, QWidget

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical


class Docks:
    def __init__(self, window: QMainWindow, panels: dict[str, QWidget]) -> None:
        self._window = window
        self.by_title: dict[str, QDockWidget] = {}
        window.setDockNestingEnabled(True)
        window.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.South)
        for title, panel in panels.items():
            dock = self.by_title[title] = QDockWidget(title, window)
            dock.setObjectName(title)
            dock.setWidget(panel)
            panel.setAccessibleName(title)

    def bring_forward(self, title: str) -> None:
        self.by_title[title].show()
        self.by_title[title].raise_()

    def arrange(self) -> None:
        """The default layout. A small window stacks some panels as tabs."""
        window, d = self._window, self.by_title
        roomy = window.width() >= 1600 and window.height() >= 850
        for dock in d.values():
            dock.setFloating(False)
            window.removeDockWidget(dock)
        window.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, d["Training"])
        for first, second, way in (
            ("Training", "Model", _ACROSS),
            ("Model", "Curves", _ACROSS),
            ("Training", "Tricks", _DOWN),
            ("Curves", "Histograms", _DOWN),
            ("Histograms", "Batch", _ACROSS),
            ("Model", "Runs", _DOWN if roomy else None),
            ("Batch", "Memory", _ACROSS if roomy else None),
            ("Training", "Data", None),
            ("Curves", "Audit", None),
            ("Audit", "Augmentation", None),
            ("Augmentation", "Loaders", None),
        ):
            d[first].show()
            if way is None:
                window.tabifyDockWidget(d[first], d[second])
            else:
                window.splitDockWidget(d[first], d[second], way)
            d[second].show()
        for title in ("Training", "Model", "Batch", "Curves"):
            d[title].raise_()
        forms, model, height = 340 if roomy else 300, 230 if roomy else 196, window.height() - 100
        top = 380 if roomy else 305
        rest = window.width() - forms - model
        self._resize(_ACROSS, Training=forms, Model=model, Curves=rest)
        self._resize(_DOWN, Training=top, Tricks=height - top)
        self._resize(_DOWN, Curves=height * 0.53, Histograms=height * 0.47)
        if roomy:
            self._resize(_ACROSS, Histograms=rest * 0.42, Batch=rest * 0.32, Memory=rest * 0.26)
            self._resize(_DOWN, Model=height * 0.7, Runs=height * 0.3)
        else:
            self._resize(_ACROSS, Histograms=rest * 0.58, Batch=rest * 0.42)

    def _resize(self, way: Qt.Orientation, **sizes: float) -> None:
        docks = [self.by_title[title] for title in sizes]
        self._window.resizeDocks(docks, [round(size) for size in sizes.values()], way)
