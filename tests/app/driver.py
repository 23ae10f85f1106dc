"""Works the real window as a user does."""

import os
from pathlib import Path

import numpy as np
from PySide6.QtCore import QMimeData, QPoint, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage
from PySide6.QtWidgets import QApplication, QLineEdit, QMessageBox

from app.panels.editor.controller import EditorController
from app.shell.window import MainWindow

LEFT = Qt.MouseButton.LeftButton
RUN_VIEWS = ("Curves", "Histograms", "Batch", "Memory")


def count_colours(widget):
    """The number of different colours that the widget paints. A blank one has 1."""
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
    return len(np.unique(np.frombuffer(image.constBits(), np.uint32)))


class Driver:
    """Acts on the window that it has opened last."""

    def __init__(self, qtbot):
        self.qtbot = qtbot
        self.windows = []

    def open_window(self, experiment=None):
        self.window = MainWindow()
        self.workbench = self.window.workbench
        self.windows.append(self.window)
        if experiment is not None:
            self.workbench.document.replace(experiment, None)
        self.window.show()
        return self.window

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)

    def wait_for_the_end(self):
        """Wait until the run on show has ended and has been drawn, and return its feed."""
        self.wait(lambda: not self.workbench.runs.shown.live and self.workbench.redraws.idle)
        return self.workbench.runs.shown

    @property
    def step(self):
        return self.workbench.playback.last_step

    def click(self, widget):
        assert widget.isEnabled()
        self.qtbot.mouseClick(widget, LEFT)

    def tick(self, check_box):
        self.qtbot.mouseClick(check_box, LEFT, pos=QPoint(6, check_box.height() // 2))

    def press(self, name):
        """Click the toolbar's button for an action, such as `train` or `undo`."""
        menus = self.window.menus
        action = getattr(menus.run, name, None) or getattr(menus, name)
        self.click(menus.toolbar.widgetForAction(action))

    def type(self, field, text, enter=True):
        field.text.selectAll()
        self.qtbot.keyClicks(field.text, text)
        if enter:
            self.qtbot.keyClick(field.text, Qt.Key.Key_Return)

    def key(self, name, modifier=Qt.KeyboardModifier.NoModifier):
        """Send a key to whichever widget has the focus, as a keyboard would."""
        if not self.window.isActiveWindow():
            self.window.activateWindow()
            self.wait(self.window.isActiveWindow)
        target = self.window.focusWidget() or self.window
        self.qtbot.keyClick(target, Qt.Key[f"Key_{name}"], modifier)

    def drop(self, widget, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(path) for path in paths])
        details = (Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier)
        for event_type in (QDragEnterEvent, QDropEvent):
            QApplication.sendEvent(widget, event_type(QPoint(20, 20), *details))

    def import_resnet(self, source):
        editor = self.window.panels.get(EditorController)
        editor.actions["Import a model"].trigger()
        dialog = editor.import_dialog
        self.qtbot.keyClicks(dialog.search, source)
        self.wait(dialog.list.count)
        self.qtbot.keyClick(dialog.search, Qt.Key.Key_Return)
        self.wait(lambda: "layer4" in editor.model.graph.nodes)

    def will_answer(self, name):
        """Click the button with that name in the next message box."""
        self.will_fill(lambda box: box.button(QMessageBox.StandardButton[name]).click())

    def will_fill(self, *fillers):
        """Hand each of the next dialogs to a function, which must close it."""
        timer = QTimer(self.window)
        waiting = list(fillers)
        self._last_dialog = None

        def fill():
            dialog = QApplication.activeModalWidget()
            if dialog is None or dialog is self._last_dialog:
                return
            self._last_dialog = dialog
            filler = waiting.pop(0)
            if not waiting:
                timer.stop()
            try:
                filler(dialog)
            finally:  # Otherwise a failure would leave the test waiting.
                if dialog.isVisible():
                    QTimer.singleShot(0, dialog, dialog.reject)

        timer.timeout.connect(fill)
        timer.start(20)

    @staticmethod
    def choosing(path):
        """A function for `will_fill` that chooses `path` in a file dialog."""

        def choose(dialog):
            dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
            dialog.accept()

        return choose

    def check_screen(self, name):
        """Check that the layout fits a small screen, and that no panel in view is blank.

        If TRICKBENCH_PICTURES names a folder, a screenshot is saved there as `name`.
        """
        self.qtbot.wait(300)
        needed = self.window.minimumSizeHint()
        assert needed.width() <= 1280 and needed.height() <= 720
        docks = self.window.docks.by_title
        in_view = [title for title, dock in docks.items() if not dock.visibleRegion().isEmpty()]
        assert in_view
        assert [title for title in in_view if count_colours(docks[title].widget()) < 3] == []
        if folder := os.environ.get("TRICKBENCH_PICTURES"):
            screenshot = self.window.screen().grabWindow(0)
            screenshot.save(str(Path(folder, f"{name}.png")))
