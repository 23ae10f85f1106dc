"""Draws masks and boxes over an image of any size, and names their colours."""

import html
from collections.abc import Iterable

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from app.widgets.picture import Marks
from workbench_core.spec.protocol.samples import BACKGROUND_PIXEL, IGNORED_PIXEL

_FIRST_COLOURS = (
    *("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#cc79a7", "#d55e00", "#0072b2"),
    *("#76ff03", "#7b1fa2", "#ff1744", "#00ffe5", "#5d4037", "#ff00d4", "#1a237e"),
    *("#b9f6ca", "#800020", "#827717", "#b39ddb", "#ffccbc", "#004d40"),
)
"""The first row is Okabe and Ito's, whose colours stay apart under common colour blindness."""
_GOLDEN_TURN = 0.381966
_MASK_ALPHA = 153
_STRIPE = 3
"""The width, in pixels on the screen, of the stripes that mark ignored pixels."""
_STRIPE_COLOURS = np.array([0xB3000000, 0xB3FFFFFF], np.uint32)
_MOST_IN_LEGEND = 40


def class_colour(index: int) -> QColor:
    """Beyond the first colours, each hue lies as far as it can from those before it."""
    if index < len(_FIRST_COLOURS):
        return QColor(_FIRST_COLOURS[index])
    lightness = (0.35, 0.75, 0.5)[index % 3]
    return QColor.fromHslF(index * _GOLDEN_TURN % 1, 0.85, lightness)


def legend_html(all_marks: Iterable[Marks], separator: str = " &nbsp; ") -> str:
    """HTML that names the colours of the masks and boxes. It may be empty."""
    names: dict[int, str] = {}
    has_ignored = False
    for marks in all_marks:
        present = {box.class_index for box in marks.boxes}
        if marks.mask is not None:
            present.update(np.unique(marks.mask).tolist())
        has_ignored = has_ignored or IGNORED_PIXEL in present
        for index in present - {IGNORED_PIXEL, BACKGROUND_PIXEL}:
            names[index] = marks.classes[index]
    entries = []
    for index in sorted(names)[:_MOST_IN_LEGEND]:
        name = html.escape(names[index]).replace(" ", "&nbsp;")
        entries.append(f'<span style="color: {class_colour(index).name()}">■</span>&nbsp;{name}')
    if len(names) > _MOST_IN_LEGEND:
        entries.append(f"and {len(names) - _MOST_IN_LEGEND:,} more")
    if has_ignored:
        entries.append("▨&nbsp;ignored&nbsp;(striped)")
    return separator.join(entries)


def backdrop(image: QImage, all_marks: Iterable[Marks]) -> QImage:
    """The image, in grey if a mask lies on it, since its own colours would change the classes'."""
    if any(marks.mask is not None for marks in all_marks):
        return image.convertToFormat(QImage.Format.Format_Grayscale8)
    return image


def paint_marks(
    painter: QPainter, marks: Marks, frame: QRectF, visible: QRectF, names: bool
) -> None:
    """`frame` is where the marks' own image lies, and only its `visible` part is painted.

    `names` writes each box's class on it. Marks that have boxes must have their `size`.
    """
    area = frame.intersected(visible).toRect()
    if marks.mask is not None and not area.isEmpty():
        painter.drawImage(area.topLeft(), _mask_image(marks.mask, frame, area))
    if marks.boxes:
        _paint_boxes(painter, marks, frame, QRectF(area), names)


def _mask_image(mask: np.ndarray, frame: QRectF, area: QRect) -> QImage:
    """The part of the mask that lies in `area`, with a pixel for each pixel of the screen."""
    ys = np.arange(area.height()) + area.top() + 0.5 - frame.top()
    xs = np.arange(area.width()) + area.left() + 0.5 - frame.left()
    rows = (ys * mask.shape[0] / frame.height()).astype(int).clip(0, mask.shape[0] - 1)
    columns = (xs * mask.shape[1] / frame.width()).astype(int).clip(0, mask.shape[1] - 1)
    shown = mask.take(rows, axis=0).take(columns, axis=1)
    tints = [class_colour(index).rgb() & 0xFFFFFF for index in range(int(mask.max()) + 1)]
    # The two negative values count from the end, where they find transparent entries.
    table = np.array([*(tint | _MASK_ALPHA << 24 for tint in tints), 0, 0], np.uint32)
    pixels = table[shown]
    down, across = np.nonzero(shown == IGNORED_PIXEL)
    pixels[down, across] = _STRIPE_COLOURS[(down + across) // _STRIPE % 2]
    return QImage(pixels.tobytes(), area.width(), area.height(), QImage.Format.Format_ARGB32).copy()


def _paint_boxes(painter: QPainter, marks: Marks, frame: QRectF, area: QRectF, names: bool) -> None:
    assert marks.size is not None
    height, width = marks.size
    across, down = frame.width() / width, frame.height() / height
    style = Qt.PenStyle.DashLine if marks.dashed else Qt.PenStyle.SolidLine
    for number, box in enumerate(marks.boxes):
        colour = class_colour(box.class_index)
        outline = QRectF(
            QPointF(box.left * across, box.top * down),
            QPointF(box.right * across, box.bottom * down),
        ).translated(frame.topLeft())
        painter.setPen(QPen(colour, 2 if names else 1.5, style))
        painter.drawRect(outline)
        if not names or not outline.intersects(area):
            continue
        name = f" {marks.classes[box.class_index]} "
        if number < len(marks.scores):
            name += f"{marks.scores[number]:.0%} "
        seen = outline.intersected(area)
        tag = QRectF(seen.topLeft(), painter.fontMetrics().size(0, name).toSizeF())
        if marks.dashed:  # So that a prediction's name does not cover its label's.
            tag.moveBottom(seen.bottom())
        tag.moveRight(min(tag.right(), area.right()))
        tag.moveBottom(min(tag.bottom(), area.bottom()))
        painter.fillRect(tag, colour)
        painter.setPen(QColor("black" if colour.lightnessF() > 0.4 else "white"))
        painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, name)
