"""Draws one sample at any size: its image with its mask and boxes, or its signal."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPolygonF

from app.widgets.marks import backdrop, legend_html, paint_marks
from app.widgets.picture import Marks, to_image
from app.widgets.theme import Theme
from workbench_core.spec.protocol.samples import SamplePage, ShownSample


def describe_target(sample: ShownSample, classes: list[str]) -> str:
    """Its caption, or else the classes of its boxes with their counts."""
    if sample.caption:
        return sample.caption
    counts = Counter(classes[box.class_index] for box in sample.boxes)
    return ", ".join(f"{name} ×{count}" for name, count in counts.most_common())


def marks_of(
    sample: ShownSample, classes: list[str], input_shape: tuple[int, ...] = ()
) -> list[Marks]:
    """Its mask and boxes, if it has any. To be painted, they need the `input_shape`."""
    if sample.mask is None and not sample.boxes:
        return []
    mask = sample.mask.to_array() if sample.mask else None
    size = (input_shape[-2], input_shape[-1]) if input_shape else None
    return [Marks("Masks and boxes", classes, mask, sample.boxes, size=size)]


def legend_of(samples: Iterable[ShownSample], classes: list[str]) -> str:
    """HTML that names the colours of the samples' masks and boxes. It may be empty."""
    return legend_html(marks for sample in samples for marks in marks_of(sample, classes))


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
        page = self._page
        all_marks = marks_of(sample, page.classes, page.input_shape) if self._with_targets else []
        # Enlarged pixels stay square, so that the user sees how few the model gets.
        is_reduced = size.width() < pixels.shape[1]
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_reduced)
        painter.drawImage(frame, backdrop(to_image(pixels), all_marks))
        for marks in all_marks:
            paint_marks(painter, marks, frame, frame, self._names)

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
