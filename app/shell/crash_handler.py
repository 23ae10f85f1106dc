"""Logs an error that nobody expected, and tells the user, whose window stays open."""

import faulthandler
import sys
import threading
import traceback
from contextlib import suppress
from datetime import datetime
from types import TracebackType
from typing import Self, TextIO

from PySide6.QtCore import QObject, Signal

from workbench_core.errors import first_line
from workbench_core.locations import user_folder
from workbench_core.version import __version__

_MOST_BYTES = 2**20


class CrashHandler(QObject):
    """While entered, it takes the exceptions of every thread, and the trace of a hard crash."""

    happened = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.path = user_folder("cache") / "window.log"
        self._log: TextIO = sys.stderr
        self._seen: set[str] = set()

    def __enter__(self) -> Self:
        with suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self.path.exists() and self.path.stat().st_size > _MOST_BYTES:
                self.path.replace(self.path.with_suffix(".old.log"))
            self._log = self.path.open("a", encoding="utf-8", errors="backslashreplace")
            faulthandler.enable(self._log)
        self._before = sys.excepthook, threading.excepthook
        sys.excepthook = self._take
        threading.excepthook = lambda it: self._take(it.exc_type, it.exc_value, it.exc_traceback)
        return self

    def __exit__(self, *_: object) -> None:
        sys.excepthook, threading.excepthook = self._before
        if self._log is not sys.stderr:
            faulthandler.disable()
            self._log.close()

    def _take(
        self, kind: type[BaseException], error: BaseException | None, trace: TracebackType | None
    ) -> None:
        text = "".join(traceback.format_exception(kind, error, trace))
        if text in self._seen:  # One in a repaint would come back many times a second.
            return
        self._seen.add(text)
        with suppress(OSError):
            stamp = f"{datetime.now():%Y-%m-%d %H:%M:%S}, Trickbench {__version__}"
            print(stamp, text, sep="\n", file=self._log, flush=True)
        where = "the terminal" if self._log is sys.stderr else self.path
        self.happened.emit(
            f"Trickbench met an unexpected error ({kind.__name__}: {first_line(error or kind())}). "
            "Your runs and edits are kept; restart it if it misbehaves. The details are in "
            f"{where}."
        )
