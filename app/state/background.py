"""Does what would make the window wait, one thing at a time, on a thread of its own."""

import threading
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, QThread, Signal

from workbench_core.errors import TrickbenchError, first_line


class Errands(QThread):
    """An errand that is still waiting gives way to a later one of the same name."""

    _finished_one = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._waiting: dict[object, tuple[Callable[[], Any], Callable[[Any], None]]] = {}
        self._changed = threading.Condition()
        self._finished_one.connect(self._hand_over)

    def do(self, name: object, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        """`then` gets the result, or a `TrickbenchError`, on the window's thread."""
        with self._changed:
            self._waiting[name] = work, then
            self._changed.notify()
        if not self.isRunning() and not self.signalsBlocked():
            self.start()

    def shut_down(self) -> None:
        self.blockSignals(True)
        with self._changed:
            self.requestInterruption()
            self._changed.notify()
        self.wait()

    def run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self.isInterruptionRequested())
                if self.isInterruptionRequested():
                    return
                work, then = self._waiting.pop(next(iter(self._waiting)))
            try:
                result = work()
            except TrickbenchError as error:
                result = error
            except Exception as error:
                result = TrickbenchError(f"{type(error).__name__}: {first_line(error)}")
            self._finished_one.emit(then, result)

    def _hand_over(self, then: Callable[[Any], None], result: Any) -> None:
        if not self.signalsBlocked():
            then(result)
