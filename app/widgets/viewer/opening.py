"""Opens pictures in the large viewer."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QDialog, QLabel, QVBoxLayout, QWidget

from app.widgets.picture import Picture, to_image


def open_pictures(parent: QWidget, pictures: Sequence[Picture], position: int) -> None:
    """Shows one of the pictures large."""
    picture = pictures[position]
    dialog = QDialog(parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(picture.name or "Picture")
    image = to_image(picture.pixels).scaled(600, 600, Qt.AspectRatioMode.KeepAspectRatio)
    label = QLabel()
    label.setPixmap(QPixmap.fromImage(image))
    QVBoxLayout(dialog).addWidget(label)
    dialog.show()
