"""Redraws views one at a time, at a pace that leaves the CPU to the training."""

import time
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

_CPU_SHARE = 0.05
"""Of one core. While the window draws, every training thread waits for the one it displaced."""
_LONGEST_WAIT = 0.4


class Pacer(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.thrifty = False
        """Set while a run is training; otherwise redraws follow each other at once."""
        self._due: dict[Callable[[], None], None] = {}
        self._cpu_seconds = time.thread_time()
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._draw_next)

    @property
    def idle(self) -> bool:
        return not self._due

    def request(self, redraw: Callable[[], None]) -> None:
        self._due[redraw] = None
        if not self._timer.isActive():
            self._timer.start(0)

    def stop(self) -> None:
        self._timer.stop()
        self._due.clear()

    def _draw_next(self) -> None:
        if not self._due:
            return
        redraw = next(iter(self._due))
        del self._due[redraw]
        redraw()
        # The thread's CPU time also counts the painting that the previous redraw caused.
        spent, self._cpu_seconds = time.thread_time() - self._cpu_seconds, time.thread_time()
        wait = min(spent / _CPU_SHARE, _LONGEST_WAIT) if self.thrifty else 0.001
        self._timer.start(round(wait * 1000))
