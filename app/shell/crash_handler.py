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

_LARGEST_LOG_BYTES = 2**20


class CrashHandler(QObject):
    """A context manager that logs every thread's uncaught exceptions, and any hard crash."""

    happened = Signal(str)
    """A message for the user."""

    def __init__(self) -> None:
        super().__init__()
        self.path = user_folder("cache") / "window.log"
        self._log: TextIO = sys.stderr
        self._seen: set[str] = set()

    def __enter__(self) -> Self:
        with suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self.path.exists() and self.path.stat().st_size > _LARGEST_LOG_BYTES:
                self.path.replace(self.path.with_suffix(".old.log"))
            self._log = self.path.open("a", encoding="utf-8", errors="backslashreplace")
            faulthandler.enable(self._log)
        self._previous_hooks = sys.excepthook, threading.excepthook
        sys.excepthook = self._report
        threading.excepthook = self._report_from_thread
        return self

    def __exit__(self, *_: object) -> None:
        sys.excepthook, threading.excepthook = self._previous_hooks
        if self._log is not sys.stderr:
            faulthandler.disable()
            self._log.close()

    def _report_from_thread(self, details: threading.ExceptHookArgs) -> None:
        self._report(details.exc_type, details.exc_value, details.exc_traceback)

    def _report(
        self, kind: type[BaseException], error: BaseException | None, trace: TracebackType | None
    ) -> None:
        text = "".join(traceback.format_exception(kind, error, trace))
        if text in self._seen:  # An error in a repaint would recur many times a second.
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
