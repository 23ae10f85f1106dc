"""Trains the starter in the window, and saves the README's picture: python docs/screenshot.py.

It needs a display of 1600x900 or more, such as `xvfb-run -a -s "-screen 0 1920x1080x24"`.
The manual's `lesson.png` is a conclusion from `benchmarks/lesson_screens.py initialisation`.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer

from app.shell.launch import make_application
from app.shell.window import MainWindow
from app.widgets.theme import LIGHT


def wait_until(done: Callable[[], object]) -> None:
    while True:
        loop = QEventLoop()
        QTimer.singleShot(500, loop.quit)
        loop.exec()
        if done():
            return


def main() -> None:
    window = MainWindow()
    workbench = window.workbench
    window.appearance.set_theme(LIGHT)
    window.resize(1600, 900)
    window.show()
    wait_until(window.isVisible)
    workbench.train()
    feed = workbench.runs.shown
    wait_until(lambda: not feed.live)
    assert feed.status == "finished", feed.error
    for _ in range(4):  # The list of runs and the diagnosis follow a little later.
        wait_until(lambda: workbench.redraws.idle)
    window.banner.hide()
    window.grab().save(str(Path(__file__).with_name("window.png")))
    window.shut_down()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRICKBENCH_HOME"] = home
        application = make_application()
        main()
