"""An image that can be zoomed and panned, with masks, boxes and a heat map over it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from app.widgets.marks import backdrop, paint_marks
from app.widgets.picture import Marks, to_image
from workbench_core.spec.protocol.origins import Region

ZOOM_STEP = 1.25
_LARGEST_SCALE = 48
"""Screen pixels for one of the image's, unless the image is so small that fitting gives more."""
_SQUARE_PIXELS_FROM = 3
"""From this scale on, pixels stay square, so that the user sees how few there are."""
_WHEEL_NOTCH = 120


@dataclass(frozen=True, eq=False)
class Version:
    """One form of a picture, such as its file or the model's input."""

    title: str
    pixels: np.ndarray
    frame: Region = field(default_factory=Region)
    """Where the model's input lies on it, and so masks, boxes and heat maps."""
    marks: Sequence[Marks] = ()
    takes_heat: bool = True
    """False if it may be augmented or drawn on, so that a heat map would not line up."""
    own_size: tuple[int, int] | None = None
    """Its height and width before it was reduced to be sent, if it was."""


class ImageCanvas(QWidget):
    """The wheel zooms about the pointer, dragging pans, and a double click fits or enlarges."""

    zoomed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("The image")
        self.setMinimumSize(240, 160)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.version: Version | None = None
        self.marks: Sequence[Marks] = ()
        self.heat: QImage | None = None
        self._heat_opacity = 1.0
        self._magnification = 1.0
        """The scale, as a multiple of the one at which the image fits."""
        self._centre = QPointF(0.5, 0.5)
        """The point in the middle of the canvas, in shares of the image's width and height."""
        self._dragged_from: QPointF | None = None
        self._images: dict[tuple[int, bool], QImage] = {}

    def show_version(self, version: Version | None) -> None:
        """The zoom stays, so that the same part can be compared between versions."""
        self.version = version
        self._images.clear()
        self._view(self._magnification, self._centre)

    def show_marks(self, marks: Sequence[Marks]) -> None:
        self.marks = marks
        self._images.clear()
        self.update()

    def show_heat(self, heat: QImage | None, opacity: float) -> None:
        self.heat, self._heat_opacity = heat, opacity
        self.update()

    # Zooming and panning.

    @property
    def scale(self) -> float:
        """Screen pixels for one of the image's."""
        return self._fitting_scale * self._magnification

    def image_rect(self) -> QRectF:
        """Where the whole image lies, which may be far beyond the canvas."""
        size = self._image_size * self.scale
        offset = QPointF(self._centre.x() * size.width(), self._centre.y() * size.height())
        return QRectF(QRectF(self.rect()).center() - offset, size)

    def frame_rect(self) -> QRectF:
        """Where the model's input lies."""
        image = self.image_rect()
        frame = self.version.frame if self.version else Region()
        return QRectF(
            QPointF(frame.left * image.width(), frame.top * image.height()),
            QPointF(frame.right * image.width(), frame.bottom * image.height()),
        ).translated(image.topLeft())

    def fit(self) -> None:
        self._view(1, QPointF(0.5, 0.5))

    def show_actual_size(self) -> None:
        self.zoom(1 / self.scale)

    def zoom(self, factor: float, about: QPointF | None = None) -> None:
        """The point `about`, by default the middle, stays where it is."""
        before = self.image_rect()
        middle = QRectF(self.rect()).center()
        fixed = middle if about is None else about
        magnification = self._allowed(self._magnification * factor)
        target = fixed + (middle - fixed) * (self._magnification / magnification)
        offset = target - before.topLeft()
        centre = QPointF(offset.x() / before.width(), offset.y() / before.height())
        self._view(magnification, centre)

    def pan(self, right: float, down: float) -> None:
        """Moves the view over the image, by pixels of the screen."""
        image = self.image_rect()
        step = QPointF(right / image.width(), down / image.height())
        self._view(self._magnification, self._centre + step)

    @property
    def _image_size(self) -> QSizeF:
        height, width = self.version.pixels.shape[:2] if self.version else (1, 1)
        return QSizeF(width, height)

    @property
    def _fitting_scale(self) -> float:
        size = self._image_size
        return min(self.width() / size.width(), self.height() / size.height())

    def _allowed(self, magnification: float) -> float:
        smallest = min(1, 1 / self._fitting_scale)
        largest = max(4, _LARGEST_SCALE / self._fitting_scale)
        return min(max(magnification, smallest), largest)

    def _view(self, magnification: float, centre: QPointF) -> None:
        self._magnification = self._allowed(magnification)
        size = self._image_size * self.scale
        self._centre = QPointF(
            _kept_in_view(centre.x(), self.width() / size.width()),
            _kept_in_view(centre.y(), self.height() / size.height()),
        )
        can_pan = self._magnification > 1
        self.setCursor(Qt.CursorShape.OpenHandCursor if can_pan else Qt.CursorShape.ArrowCursor)
        self.update()
        self.zoomed.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._view(self._magnification, self._centre)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(ZOOM_STEP ** (event.angleDelta().y() / _WHEEL_NOTCH), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._dragged_from = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged_from is not None:
            self.pan(*(self._dragged_from - event.position()).toTuple())
            self._dragged_from = event.position()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragged_from = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._magnification == 1:
            self.zoom(3, event.position())
        else:
            self.fit()

    # Painting.

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().base())
            if self.version is None:
                return
            image, frame = self.image_rect(), self.frame_rect()
            visible = image.intersected(QRectF(self.rect()))
            heat = self.heat if self.version.takes_heat and self._heat_opacity else None
            painter.setClipRect(visible)
            smooth = QPainter.RenderHint.SmoothPixmapTransform
            painter.setRenderHint(smooth, self.scale < _SQUARE_PIXELS_FROM)
            _draw_part(painter, self._image(grey=heat is not None), image, visible)
            if heat is not None:
                painter.setRenderHint(smooth)
                painter.setOpacity(self._heat_opacity)
                _draw_part(painter, heat, frame, visible)
                painter.setOpacity(1)
            for marks in self.marks:
                paint_marks(painter, marks, frame, visible, names=True)
            if self.version.frame.leaves_some_out:
                for colour, style in (
                    ("black", Qt.PenStyle.SolidLine),
                    ("white", Qt.PenStyle.DotLine),
                ):
                    painter.setPen(QPen(QColor(colour), 2, style))
                    painter.drawRect(frame.adjusted(1, 1, -1, -1))

    def _image(self, grey: bool) -> QImage:
        """A copy not much larger than it is on the screen, where Qt would skip pixels."""
        assert self.version is not None
        halvings = max(math.floor(-math.log2(self.scale * self.devicePixelRatio())), 0)
        if (halvings, grey) not in self._images:
            image = to_image(self.version.pixels)
            if halvings:
                width, height = (max(side >> halvings, 1) for side in image.size().toTuple())
                image = image.scaled(width, height, mode=Qt.TransformationMode.SmoothTransformation)
            if grey:
                image = image.convertToFormat(QImage.Format.Format_Grayscale8)
            self._images[halvings, grey] = backdrop(image, self.marks)
        return self._images[halvings, grey]


def _kept_in_view(centre: float, shown: float) -> float:
    """Along one axis, of which the share `shown` fits. An image that fits whole is centred."""
    if shown >= 1:
        return 0.5
    return min(max(centre, shown / 2), 1 - shown / 2)


def _draw_part(painter: QPainter, image: QImage, place: QRectF, visible: QRectF) -> None:
    """Draws only the pixels in view, since Qt misplaces those of a very large rectangle."""
    across, down = place.width() / image.width(), place.height() / image.height()
    part = visible.translated(-place.topLeft())
    wanted = QRectF(
        part.left() / across, part.top() / down, part.width() / across, part.height() / down
    )
    source = wanted.toAlignedRect().adjusted(-1, -1, 1, 1).intersected(image.rect())
    if not source.isEmpty():
        target = QRectF(
            source.left() * across,
            source.top() * down,
            source.width() * across,
            source.height() * down,
        )
        painter.drawImage(target.translated(place.topLeft()), image, QRectF(source))
