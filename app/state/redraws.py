"""Redraws views one at a time, at a pace that leaves the CPU to the training."""

import time
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

_CPU_SHARE = 0.05
"""The share of one core for drawing. All training threads wait for the one that it displaces."""
_LONGEST_WAIT_SECONDS = 0.4
_LONGEST_WAIT_BESIDE_A_FILM = 0.08


class RedrawScheduler(QObject):
    """A queue of redraws, in which each stands only once however often it is requested."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.throttled = False
        """True while a run is training. Otherwise redraws follow each other at once."""
        self.beside_a_film = False
        """True while a view plays frames by a clock of its own, which the others must not lag."""
        self._due: dict[Callable[[], None], None] = {}
        self._cpu_seconds = time.thread_time()
        self._timer = QTimer(self, singleShot=True)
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
        now = time.thread_time()
        spent = now - self._cpu_seconds
        self._cpu_seconds = now
        longest = _LONGEST_WAIT_BESIDE_A_FILM if self.beside_a_film else _LONGEST_WAIT_SECONDS
        wait = min(spent / _CPU_SHARE, longest) if self.throttled else 0.001
        self._timer.start(round(wait * 1000))
