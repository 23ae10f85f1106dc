"""Works the dialog that saves a figure."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QDialogButtonBox

from app.widgets.saving import SAVE_ACTION


def open_dialog(widget):
    """Choose the widget's Save action, as its context menu offers it."""
    widget.findChild(QAction, SAVE_ACTION).trigger()
    return QApplication.activeModalWidget()


def save_as(driver, path):
    """Press Save in the dialog that is open, choose the file, and wait until it is written."""
    dialog = QApplication.activeModalWidget()
    saved = []
    dialog.saved.connect(saved.append)
    driver.will_fill(driver.choosing(path))
    driver.click(dialog.buttons.button(QDialogButtonBox.StandardButton.Save))
    driver.wait(lambda: saved or dialog.message.property("tone") == "error")
    assert saved == [path]
