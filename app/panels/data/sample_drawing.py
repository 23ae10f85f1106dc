"""Draws one sample at any size: its image with its mask and boxes, or its signal."""

import html
from collections import Counter
from collections.abc import Iterable

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from app.widgets.picture_grid import to_image
from app.widgets.theme import Theme
from workbench_core.spec.protocol.samples import (
    BACKGROUND_PIXEL,
    IGNORED_PIXEL,
    SamplePage,
    ShownSample,
)

_FIRST_COLOURS = (
    *("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#cc79a7", "#d55e00", "#0072b2"),
    *("#76ff03", "#7b1fa2", "#ff1744", "#00ffe5", "#5d4037", "#ff00d4", "#1a237e"),
    *("#b9f6ca", "#800020", "#827717", "#b39ddb", "#ffccbc", "#004d40"),
)
"""The first row is Okabe and Ito's, whose colours stay apart under common colour blindness."""
_GOLDEN_TURN = 0.381966
_MASK_OPACITY = 0.6
_STRIPE = 3
"""The width, in pixels on the screen, of the stripes that mark ignored pixels."""
_MOST_IN_LEGEND = 40


def class_colour(index: int) -> QColor:
    """Beyond the first colours, each hue lies as far as it can from those before it."""
    if index < len(_FIRST_COLOURS):
        return QColor(_FIRST_COLOURS[index])
    lightness = (0.35, 0.75, 0.5)[index % 3]
    return QColor.fromHslF(index * _GOLDEN_TURN % 1, 0.85, lightness)


def describe_target(sample: ShownSample, classes: list[str]) -> str:
    """Its caption, or else the classes of its boxes with their counts."""
    if sample.caption:
        return sample.caption
    counts = Counter(classes[box.class_index] for box in sample.boxes)
    return ", ".join(f"{name} ×{count}" for name, count in counts.most_common())


def legend_of(samples: Iterable[ShownSample], classes: list[str]) -> str:
    """HTML that names the colours of the samples' masks and boxes. It may be empty."""
    present: set[int] = set()
    for sample in samples:
        present.update(box.class_index for box in sample.boxes)
        if sample.mask is not None:
            present.update(np.unique(sample.mask.to_array()).tolist())
    indices = sorted(present - {IGNORED_PIXEL, BACKGROUND_PIXEL})
    entries = []
    for index in indices[:_MOST_IN_LEGEND]:
        name = html.escape(classes[index]).replace(" ", "&nbsp;")
        entries.append(f'<span style="color: {class_colour(index).name()}">■</span>&nbsp;{name}')
    if len(indices) > _MOST_IN_LEGEND:
        entries.append(f"and {len(indices) - _MOST_IN_LEGEND:,} more")
    if IGNORED_PIXEL in present:
        entries.append("▨&nbsp;ignored&nbsp;(striped)")
    return " &nbsp; ".join(entries)


class SamplePainter:
    """Paints the samples of one page."""

    def __init__(self, page: SamplePage, theme: Theme, with_targets: bool, names: bool) -> None:
        """`with_targets` draws masks and boxes, and `names` writes each box's class on it."""
        self._page = page
        self._theme = theme
        self._with_targets = with_targets
        self._names = names

    def paint(self, painter: QPainter, sample: ShownSample, room: QRectF) -> None:
        if sample.image is not None:
            self._paint_image(painter, sample, sample.image.to_array(), room)
        elif sample.signal:
            self._paint_signal(painter, sample.signal, room)
        else:
            painter.setPen(QColor(self._theme.error))
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(room, flags, sample.problem)

    def _paint_image(
        self, painter: QPainter, sample: ShownSample, pixels: np.ndarray, room: QRectF
    ) -> None:
        size = QSize(pixels.shape[1], pixels.shape[0])
        size.scale(room.size().toSize(), Qt.AspectRatioMode.KeepAspectRatio)
        size = size.expandedTo(QSize(1, 1))
        frame = QRectF(QPointF(), size.toSizeF())
        frame.moveCenter(room.center())
        if self._with_targets and sample.mask is not None:
            pixels = _with_mask(pixels, sample.mask.to_array(), size)
        # Enlarged pixels stay square, so that the user sees how few the model gets.
        is_reduced = size.width() < pixels.shape[1]
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_reduced)
        painter.drawImage(frame, to_image(pixels))
        if self._with_targets:
            self._paint_boxes(painter, sample, frame)

    def _paint_boxes(self, painter: QPainter, sample: ShownSample, frame: QRectF) -> None:
        height, width = self._page.input_shape[-2:]
        across, down = frame.width() / width, frame.height() / height
        for box in sample.boxes:
            colour = class_colour(box.class_index)
            outline = QRectF(
                QPointF(box.left * across, box.top * down),
                QPointF(box.right * across, box.bottom * down),
            ).translated(frame.topLeft())
            painter.setPen(QPen(colour, 2 if self._names else 1.5))
            painter.drawRect(outline)
            if self._names:
                name = f" {self._page.classes[box.class_index]} "
                tag = QRectF(outline.topLeft(), painter.fontMetrics().size(0, name).toSizeF())
                tag.moveRight(min(tag.right(), frame.right()))
                tag.moveBottom(min(tag.bottom(), frame.bottom()))
                painter.fillRect(tag, colour)
                painter.setPen(QColor("black" if colour.lightnessF() > 0.4 else "white"))
                painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, name)

    def _paint_signal(self, painter: QPainter, signal: list[list[float]], room: QRectF) -> None:
        """Each channel has a lane of its own, which its range fills."""
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(self._theme.line))
        painter.drawRect(room.adjusted(0.5, 0.5, -0.5, -0.5))
        lane = room.height() / len(signal)
        text_height = painter.fontMetrics().height()
        has_titles = self._names and lane >= 2 * text_height
        above = text_height + 2 if has_titles else 0.1 * lane
        for channel, line in enumerate(signal):
            values = np.nan_to_num(np.array(line), posinf=0, neginf=0)
            spread = np.ptp(values)
            heights = (values - values.min()) / spread if spread else np.full(len(values), 0.5)
            xs = np.linspace(room.left() + 2, room.right() - 2, len(values))
            ys = room.top() + lane * (channel + 0.9) - (0.9 * lane - above) * heights
            painter.setPen(QColor(self._theme.series[channel % len(self._theme.series)]))
            painter.drawPolyline(QPolygonF(list(map(QPointF, xs.tolist(), ys.tolist()))))
            if has_titles:
                painter.setPen(QColor(self._theme.text))
                text = f"Channel {channel + 1}: {values.min():.4g} to {values.max():.4g}"
                corner = room.adjusted(6, lane * channel + 1, 0, 0)
                painter.drawText(corner, Qt.AlignmentFlag.AlignTop, text)


def _with_mask(pixels: np.ndarray, mask: np.ndarray, size: QSize) -> np.ndarray:
    """The image in grey under its classes' colours, at the size that it has on the screen."""
    rows = np.arange(size.height()) * mask.shape[0] // size.height()
    columns = np.arange(size.width()) * mask.shape[1] // size.width()
    present, places = np.unique(mask, return_inverse=True)
    tints = [class_colour(max(index, 0)) for index in present.tolist()]
    colours = np.array([(tint.red(), tint.green(), tint.blue()) for tint in tints])
    grey = pixels.mean(axis=2, keepdims=True)
    tinted = (1 - _MASK_OPACITY) * grey + _MASK_OPACITY * colours[places.reshape(mask.shape)]
    shown = np.where(mask[..., None] < 0, pixels, tinted).astype(np.uint8)[rows][:, columns]
    ignored = (mask == IGNORED_PIXEL)[rows][:, columns]
    diagonal = np.add.outer(np.arange(size.height()), np.arange(size.width()))
    stripes = np.where(diagonal // _STRIPE % 2, 255, 0)
    shown[ignored] = (shown[ignored] * 0.3 + stripes[ignored, None] * 0.7).astype(np.uint8)
    return shown
