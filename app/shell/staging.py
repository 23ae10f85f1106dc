"""Builds the rest of the window after its first paint."""

from collections.abc import Iterator

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QWidget

_INPUT = (
    QEvent.Type.MouseButtonPress,
    QEvent.Type.ShortcutOverride,
    QEvent.Type.KeyPress,
    QEvent.Type.TouchBegin,
    QEvent.Type.TabletPress,
    QEvent.Type.Drop,
)
_LONGEST_WAIT_MS = 1000
"""A window that opens minimised is never painted, but it must still be built."""


class StagedBuild(QObject):
    """Takes one step of `steps` in each turn of the event loop, once the window is painted.

    A click, a key or a drop first takes all the steps that are left. So the user only ever acts
    on a whole window, and no panel can miss a signal because it was built late.
    """

    def __init__(self, window: QWidget, steps: Iterator[None]) -> None:
        super().__init__(window)
        self._window = window
        self._steps = steps
        self._is_stepping = False
        self.is_finished = False
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._step_and_go_on)

    def start(self) -> None:
        """Call this once the window has been shown."""
        if not self.is_finished:
            self._window.installEventFilter(self)
            self._window.windowHandle().installEventFilter(self)  # All input passes through it.
            self._timer.start(_LONGEST_WAIT_MS)

    def finish(self) -> None:
        while not (self.is_finished or self._is_stepping):
            self._step()

    def cancel(self) -> None:
        self.is_finished = True
        self._timer.stop()
        self._window.removeEventFilter(self)
        if handle := self._window.windowHandle():
            handle.removeEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in _INPUT:
            self.finish()
        elif event.type() == QEvent.Type.Paint and watched is self._window:
            self._window.removeEventFilter(self)
            self._timer.start(10)  # The screen gets its picture first.
        return False

    def _step_and_go_on(self) -> None:
        self._step()
        if not self.is_finished:
            self._timer.start(0)

    def _step(self) -> None:
        self._is_stepping = True
        try:
            next(self._steps)
        except StopIteration:
            self.cancel()
        finally:
            self._is_stepping = False
