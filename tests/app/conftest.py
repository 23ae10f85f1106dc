import os
from pathlib import Path

import pytest
from PySide6.QtCore import Qt, QThread, QTimer
from PySide6.QtWidgets import QApplication, QLineEdit, QMessageBox

from app.shell.window import MainWindow


class Driver:
    """Works the real window as a user does."""

    def __init__(self, qtbot):
        self.qtbot = qtbot
        self.windows = []

    def open_window(self, experiment=None):
        self.window = MainWindow()
        self.windows.append(self.window)
        if experiment is not None:
            self.window.document.replace(experiment, None)
        self.window.show()
        return self.window

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)

    def click(self, widget):
        assert widget.isEnabled()
        self.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton)

    def press(self, name):
        menus = self.window.menus
        self.click(menus.toolbar.widgetForAction(getattr(menus, name)))

    def type(self, field, text, enter=True):
        field.text.selectAll()
        self.qtbot.keyClicks(field.text, text)
        if enter:
            self.qtbot.keyClick(field.text, Qt.Key.Key_Return)

    def will_answer(self, name):
        """Clicks that button of the next message box."""
        timer = QTimer(self.window)

        def answer():
            if box := QApplication.activeModalWidget():
                timer.stop()
                box.button(QMessageBox.StandardButton[name]).click()

        timer.timeout.connect(answer)
        timer.start(20)

    def key(self, name):
        """To whichever widget has the focus, as a keyboard would."""
        if not self.window.isActiveWindow():
            self.window.activateWindow()
            self.wait(self.window.isActiveWindow)
        self.qtbot.keyClick(self.window.focusWidget() or self.window, Qt.Key[f"Key_{name}"])

    def will_fill(self, *fillers):
        """Hands each of the next dialogs to a function, which must close it."""
        timer, waiting = QTimer(self.window), list(fillers)
        self._filled = None

        def fill():
            if (dialog := QApplication.activeModalWidget()) and dialog is not self._filled:
                self._filled, filler = dialog, waiting.pop(0)
                if not waiting:
                    timer.stop()
                try:
                    filler(dialog)
                finally:  # Or a failure would leave the test waiting.
                    if dialog.isVisible():
                        QTimer.singleShot(0, dialog, dialog.reject)

        timer.timeout.connect(fill)
        timer.start(20)

    @staticmethod
    def choosing(path):
        """A filler for a file dialog."""

        def choose(dialog):
            dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
            dialog.accept()

        return choose

    def look(self, name):
        """TRICKBENCH_PICTURES names a folder to keep these in."""
        self.qtbot.wait(300)
        picture = (
            self.window.screen().grabWindow(0) if os.environ.get("DISPLAY") else self.window.grab()
        )
        assert not picture.isNull()
        if folder := os.environ.get("TRICKBENCH_PICTURES"):
            picture.save(str(Path(folder, f"{name}.png")))

    @property
    def step(self):
        feed = self.window.runs.shown
        return feed.contents.facts.get("progress", {}).get("step", 0) if feed else 0

    def wait_for_the_end(self):
        self.wait(lambda: not self.window.runs.shown.live and self.window.pacer.idle)
        return self.window.runs.shown


@pytest.fixture
def driver(qtbot):
    driver = Driver(qtbot)
    yield driver
    for window in driver.windows:
        window.shut_down()
        assert not [thread for thread in window.findChildren(QThread) if thread.isRunning()]
        timers = [t for t in window.findChildren(QTimer) if t.isActive() and not t.isSingleShot()]
        assert not timers
        window.deleteLater()


@pytest.fixture
def window(driver, small):
    return driver.open_window(small)
