"""Keeps Python's garbage collector on the main thread."""

import gc

from PySide6.QtCore import QObject, QTimer

_USUAL_THRESHOLDS = gc.get_threshold()
_INTERVAL_MS = 250
_YOUNG_COLLECTIONS_PER_MIDDLE = 10
_MIDDLE_COLLECTIONS_PER_FULL = 10


class MainThreadCollector(QObject):
    """Collects garbage from a timer, in place of Python's automatic collection.

    Python collects on whichever thread happens to allocate, as one that draws a figure does. A Qt
    object that is destroyed on another thread than its own can crash the window.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.set_threshold(0)
        self._timer = QTimer(self, interval=_INTERVAL_MS)
        self._timer.timeout.connect(self._collect)
        self._timer.start()

    def shut_down(self) -> None:
        self._timer.stop()
        gc.set_threshold(*_USUAL_THRESHOLDS)

    def _collect(self) -> None:
        new_objects, young_collections, middle_collections = gc.get_count()
        if middle_collections >= _MIDDLE_COLLECTIONS_PER_FULL:
            gc.collect()
        elif young_collections >= _YOUNG_COLLECTIONS_PER_MIDDLE:
            gc.collect(1)
        elif new_objects > _USUAL_THRESHOLDS[0]:
            gc.collect(0)
