"""Starts Qt and shows the window."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from app.shell.crash_handler import CrashHandler
from app.shell.window import MainWindow
from workbench_core.locations import resource


def make_application() -> QApplication:
    # By default, a background thread would wait 5 ms for each of its turns during a redraw.
    sys.setswitchinterval(0.0005)
    application = QApplication(sys.argv[:1])
    application.setApplicationName("Trickbench")
    application.setDesktopFileName("trickbench")
    application.setWindowIcon(QIcon(str(resource("icons", "trickbench.svg"))))
    return application


@contextmanager
def _without_pydantic_plugins() -> Iterator[None]:
    """Pydantic would search every installed package for plugins before the first paint."""
    variable = "PYDANTIC_DISABLE_PLUGINS"
    was_set = variable in os.environ
    os.environ.setdefault(variable, "__all__")
    try:
        yield
    finally:
        if not was_set:  # The processes that run the user's code inherit the environment.
            del os.environ[variable]


def launch(file: Path | None) -> int:
    """Run the window until it closes, and return the exit status."""
    application = make_application()
    with CrashHandler() as crash_handler:
        with _without_pydantic_plugins():
            window = MainWindow(staged=True)
        crash_handler.happened.connect(window.workbench.notices.say)
        crash_handler.happened.connect(window.workbench.autosave.write)
        window.begin(file)
        gc.freeze()  # What exists by now lives as long as the window, so need never be searched.
        gc.enable()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: application.exit(130))
        # Python runs signal handlers only while it has control, so give it some.
        heartbeat = QTimer(window)
        heartbeat.timeout.connect(lambda: None)
        heartbeat.start(250)
        status = application.exec()
        window.shut_down()
    return status
