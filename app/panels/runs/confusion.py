"""A confusion matrix that names its rows and columns, and whose cells can be chosen."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QScrollBar, QToolTip, QWidget

from app.widgets.basic import plain_tooltip, smaller_font
from app.widgets.saving import offer_figure
from app.widgets.theme import LIGHT, blend

if TYPE_CHECKING:
    from app.widgets.figures.dialog import MakeFigure

_CENTRE = Qt.AlignmentFlag.AlignCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_GAP = 5
_LARGEST_CELL = QSizeF(220, 170)
_WIDTH_FOR_LEVEL_NAMES = 110
"""From this width of a cell on, long names are shortened rather than slanted."""
_MOVES = {
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_Down: (1, 0),
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
}


class ConfusionMatrix(QWidget):
    """A row for each label and a column for each prediction. Many cells scroll under the names."""

    clicked = Signal(int, int)
    """The label and the prediction of a cell."""
    crowded = Signal(bool)
    """Whether there is too little room to name every class at once."""

    def __init__(self, for_paper: Callable[[], "MakeFigure | None"]) -> None:
        """`for_paper` gives what draws the whole matrix for saving."""
        super().__init__()
        self.setAccessibleName("Confusion matrix")
        self.setFont(smaller_font(self.font()))
        self.setMinimumSize(240, 200)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.theme = LIGHT
        self.counts = np.zeros((0, 0), int)
        self._totals = np.zeros(0, int)
        self._classes: list[str] = []
        self._chosen: tuple[int, int] | None = None
        self._fits_all = False
        self._area = QRectF()
        """Where the cells are drawn."""
        self._cell_size = QSizeF(1, 1)
        self._slanted_length = 0.0
        """The room for a column's name if the names are slanted, and otherwise 0."""
        self.across = QScrollBar(Qt.Orientation.Horizontal, self)
        self.down = QScrollBar(Qt.Orientation.Vertical, self)
        for bar, name in ((self.across, "Predictions"), (self.down, "Labels")):
            bar.setAccessibleName(name)
            bar.valueChanged.connect(lambda: self.update())
            bar.hide()
        offer_figure(self, for_paper)

    def show_counts(self, counts: list[list[int]], classes: list[str]) -> None:
        self.counts = np.array(counts)
        self._totals = self.counts.sum(axis=-1)
        self._classes = classes
        self._chosen = None
        self.across.setValue(0)
        self.down.setValue(0)
        self._lay_out()

    def fit_all(self, fits_all: bool) -> None:
        """Shrink the cells until all are in view, even if only some classes can then be named."""
        self._fits_all = fits_all
        self._lay_out()

    def clear_choice(self) -> None:
        self._chosen = None
        self.update()

    def cell(self, label: int, prediction: int) -> QRectF:
        width, height = self._cell_size.width(), self._cell_size.height()
        offset = QPointF(
            prediction * width - self.across.value(), label * height - self.down.value()
        )
        return QRectF(self._area.topLeft() + offset, self._cell_size)

    def named_rows(self) -> dict[int, str]:
        """The names as they are written, of the rows in view that have one."""
        room = self._area.left() - self.fontMetrics().height() - 2 * _GAP
        stride = math.ceil(self._least_cell.height() / self._cell_size.height())
        return self._names(self._rows_in_view(), stride, room)

    def named_columns(self) -> dict[int, str]:
        room = self._slanted_length or self._cell_size.width() - _GAP
        stride = math.ceil(self._least_cell.width() / self._cell_size.width())
        return self._names(self._columns_in_view(), stride, room)

    def _names(self, indices: range, stride: int, room: float) -> dict[int, str]:
        elide = self.fontMetrics().elidedText
        return {
            index: elide(self._classes[index], Qt.TextElideMode.ElideMiddle, math.ceil(room))
            for index in indices
            if index % stride == 0
        }

    def _rows_in_view(self) -> range:
        return self._in_view(self.down.value(), self._area.height(), self._cell_size.height())

    def _columns_in_view(self) -> range:
        return self._in_view(self.across.value(), self._area.width(), self._cell_size.width())

    def _in_view(self, scrolled: int, room: float, cell: float) -> range:
        return range(
            int(scrolled / cell), min(math.ceil((scrolled + room) / cell), len(self.counts))
        )

    # Laying out.

    @property
    def _least_cell(self) -> QSizeF:
        """The smallest cell beside which a name still fits."""
        line = self.fontMetrics().height()
        return QSizeF(1.5 * line, line)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def _lay_out(self) -> None:
        count = len(self.counts)
        if not count:
            return
        metrics = self.fontMetrics()
        line, bar = metrics.height(), self.down.sizeHint().width()
        longest = max(map(metrics.horizontalAdvance, self._classes)) + 2
        name_room = min(longest, self.width() / 4)
        left = line + name_room + 2 * _GAP
        width = self.width() - left - bar
        is_level = width / count >= max(min(longest + _GAP, _WIDTH_FOR_LEVEL_NAMES), 1.5 * line)
        self._slanted_length = 0 if is_level else min(name_room, self.height() / 3)
        below = self._slanted_length / math.sqrt(2) + 2 * line + 2 * _GAP
        room = QSizeF(max(width, 1), max(self.height() - below - bar, 1))
        fitting = (room / count).boundedTo(_LARGEST_CELL)
        named = fitting.expandedTo(self._least_cell)
        self._cell_size = fitting if self._fits_all else named
        whole = self._cell_size * count
        self._area = QRectF(QPointF(left, _GAP), whole.boundedTo(room))
        area = self._area.toRect()
        self.across.setGeometry(area.left(), self.height() - bar, area.width(), bar)
        self.down.setGeometry(self.width() - bar, area.top(), bar, area.height())
        for scroll_bar, length, in_view in (
            (self.across, whole.width(), self._area.width()),
            (self.down, whole.height(), self._area.height()),
        ):
            scroll_bar.setRange(0, round(length - in_view))
            scroll_bar.setPageStep(round(in_view))
            scroll_bar.setSingleStep(line)
            scroll_bar.setVisible(scroll_bar.maximum() > 0)
        self.crowded.emit(named != fitting)
        self.update()

    # Painting.

    def paintEvent(self, event: QPaintEvent) -> None:
        if not len(self.counts):
            return
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(self.theme.base))
            self._paint_names(painter)
            painter.setPen(QColor(self.theme.line))
            painter.drawRect(self._area)
            painter.setClipRect(self._area)
            self._paint_cells(painter)
            if self._chosen:
                painter.setPen(QPen(QColor(self.theme.text), 2))
                painter.drawRect(self.cell(*self._chosen))

    def _paint_cells(self, painter: QPainter) -> None:
        theme = self.theme
        metrics = self.fontMetrics()
        rows, columns = self._rows_in_view(), self._columns_in_view()
        in_view = self.counts[rows.start : rows.stop, columns.start : columns.stop]
        for label, prediction in np.add(np.argwhere(in_view), (rows.start, columns.start)).tolist():
            box = self.cell(label, prediction)
            count = self.counts[label, prediction]
            strength = (count / self._totals[label]) ** 0.5
            colour = theme.accent if label == prediction else theme.error
            painter.fillRect(box, blend(theme.base, colour, 0.06 + 0.94 * strength))
            tall_enough = box.height() >= metrics.height() - 3
            if tall_enough and box.width() >= metrics.horizontalAdvance(str(count)):
                painter.setPen(QColor(theme.on_accent if strength > 0.6 else theme.text))
                painter.drawText(box, _CENTRE, str(count))

    def _paint_names(self, painter: QPainter) -> None:
        line, area = self.fontMetrics().height(), self._area
        painter.setPen(QColor(self.theme.text))
        for label, name in self.named_rows().items():
            middle = self.cell(label, 0).center().y()
            if area.top() <= middle <= area.bottom():
                painter.drawText(
                    QRectF(0, middle - line, area.left() - _GAP, 2 * line), _RIGHT, name
                )
        for prediction, name in self.named_columns().items():
            middle = self.cell(0, prediction).center().x()
            if area.left() <= middle <= area.right():
                self._paint_column_name(painter, QPointF(middle, area.bottom() + _GAP), name)
        painter.setPen(QColor(self.theme.muted))
        top = area.bottom() + self._slanted_length / math.sqrt(2) + line + _GAP
        painter.drawText(QRectF(area.left(), top, area.width(), line), _CENTRE, "Prediction")
        painter.save()
        painter.rotate(-90)
        painter.drawText(QRectF(-area.bottom(), 2, area.height(), line), _CENTRE, "Label")
        painter.restore()

    def _paint_column_name(self, painter: QPainter, anchor: QPointF, name: str) -> None:
        line, width = self.fontMetrics().height(), self._cell_size.width()
        painter.save()
        painter.translate(anchor)
        if length := self._slanted_length:
            painter.rotate(-45)
            painter.drawText(QRectF(-length - 4, -line / 2, length + 2, line), _RIGHT, name)
        else:
            painter.drawText(QRectF(-width / 2, 0, width, line), _CENTRE, name)
        painter.restore()

    # The pointer and the keyboard.

    def _cell_at(self, point: QPointF) -> tuple[int, int] | None:
        if not len(self.counts) or not self._area.contains(point):
            return None
        offset, last = point - self.cell(0, 0).topLeft(), len(self.counts) - 1
        label = int(offset.y() / self._cell_size.height())
        prediction = int(offset.x() / self._cell_size.width())
        return min(label, last), min(prediction, last)

    def _choose(self, label: int, prediction: int) -> None:
        self._chosen = (label, prediction)
        box, area = self.cell(label, prediction), self._area
        to_the_right = max(box.right() - area.right(), 0) - max(area.left() - box.left(), 0)
        downwards = max(box.bottom() - area.bottom(), 0) - max(area.top() - box.top(), 0)
        self.across.setValue(self.across.value() + round(to_the_right))
        self.down.setValue(self.down.value() + round(downwards))
        self.update()
        self.clicked.emit(label, prediction)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        cell = self._cell_at(event.position())
        if cell and event.button() == Qt.MouseButton.LeftButton:
            self._choose(*cell)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        move = _MOVES.get(Qt.Key(event.key()))
        if move is None or not len(self.counts):
            super().keyPressEvent(event)
        elif self._chosen is None:
            self._choose(0, 0)
        else:
            self._choose(*np.clip(np.add(self._chosen, move), 0, len(self.counts) - 1).tolist())

    def wheelEvent(self, event: QWheelEvent) -> None:
        turned = event.angleDelta()
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            turned = turned.transposed()
        self.across.setValue(self.across.value() - turned.x() // 2)
        self.down.setValue(self.down.value() - turned.y() // 2)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (cell := self._cell_at(QPointF(event.pos()))):
            label, prediction = (self._classes[index] for index in cell)
            share = f"{self.counts[cell]:,} of the {self._totals[cell[0]]:,}"
            text = f"{share} labelled '{label}' were taken for '{prediction}'"
            QToolTip.showText(event.globalPos(), plain_tooltip(text), self)
            return True
        return super().event(event)
