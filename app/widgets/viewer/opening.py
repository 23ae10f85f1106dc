"""Opens pictures in the large viewer, of which each window has one."""

from collections.abc import Sequence
from functools import cached_property

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QWidget

from app.widgets.picture import Picture
from app.widgets.viewer.picture_viewer import PictureViewer
from app.widgets.viewer.source import PictureSource


class ViewerOwner(QObject):
    """Gives all the widgets inside a window one viewer, which is built when it is first opened."""

    def __init__(self, window: QWidget, source: PictureSource | None = None) -> None:
        super().__init__(window)
        self._window = window
        self._source = source

    @cached_property
    def viewer(self) -> PictureViewer:
        return PictureViewer(self._window, self._source)


def viewer_for(widget: QWidget) -> PictureViewer:
    """Outside the main window, the viewer shows only the pixels that it is given."""
    ancestor: QWidget | None = widget
    while ancestor is not None:
        owner = ancestor.findChild(ViewerOwner, options=Qt.FindChildOption.FindDirectChildrenOnly)
        if owner is not None:
            return owner.viewer
        ancestor = ancestor.parentWidget()
    return ViewerOwner(widget.window()).viewer


def open_pictures(parent: QWidget, pictures: Sequence[Picture], position: int) -> None:
    """Shows one of the pictures large. The user can then step through the others."""
    viewer_for(parent).open_pictures(pictures, position)
