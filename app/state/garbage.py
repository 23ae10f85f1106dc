"""Keeps Python's garbage collector on the main thread while other threads are busy."""

import gc

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 250
_YOUNG_COLLECTIONS_PER_MIDDLE = 4
_MIDDLE_COLLECTIONS_PER_FULL = 10


class MainThreadCollector(QObject):
    """Python collects garbage on whichever thread happens to allocate, as drawing a figure does.

    A Qt object that is destroyed on another thread than its own can crash the window.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._users: set[QObject] = set()
        self._thresholds = gc.get_threshold()
        self._timer = QTimer(self, interval=_INTERVAL_MS)
        self._timer.timeout.connect(self._collect)

    def start(self, user: QObject) -> None:
        """It lasts until every user has called `stop`."""
        self._users.add(user)
        if not self._timer.isActive():
            self._thresholds = gc.get_threshold()
            gc.set_threshold(0)
            self._timer.start()

    def stop(self, user: QObject) -> None:
        self._users.discard(user)
        if not self._users:
            self.shut_down()

    def shut_down(self) -> None:
        self._users.clear()
        if self._timer.isActive():
            self._timer.stop()
            gc.collect()
            gc.set_threshold(*self._thresholds)

    def _collect(self) -> None:
        new_objects, young_collections, middle_collections = gc.get_count()
        if middle_collections >= _MIDDLE_COLLECTIONS_PER_FULL:
            gc.collect()
        elif young_collections >= _YOUNG_COLLECTIONS_PER_MIDDLE:
            gc.collect(1)
        elif new_objects > self._thresholds[0]:
            gc.collect(0)
