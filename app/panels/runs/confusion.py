"""A confusion matrix whose cells can be clicked."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QToolTip, QWidget

from app.widgets.basic import plain_tooltip, smaller_font
from app.widgets.saving import offer_saving
from app.widgets.theme import LIGHT, blend

_CENTRE = Qt.AlignmentFlag.AlignCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class ConfusionMatrix(QWidget):
    """A row for each label and a column for each prediction."""

    clicked = Signal(int, int)
    """The label and the prediction of a cell."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Confusion matrix")
        self.setFont(smaller_font(self.font()))
        self.setMinimumSize(200, 170)
        self.theme = LIGHT
        self.counts = np.zeros((0, 0), int)
        self._classes: list[str] = []
        self._chosen: tuple[int, int] | None = None
        offer_saving(self)

    def show_counts(self, counts: list[list[int]], classes: list[str]) -> None:
        self.counts = np.array(counts)
        self._classes = classes
        self._chosen = None
        self.update()

    def cell(self, label: int, prediction: int) -> QRectF:
        line = self.fontMetrics().height()
        longest_name = max(map(self.fontMetrics().horizontalAdvance, self._classes))
        left = line + min(longest_name + 26, self.width() // 3)
        width = (self.width() - left - 2) / len(self.counts)
        height = (self.height() - 2 * line - 4) / len(self.counts)
        return QRectF(left + prediction * width, 2 + label * height, width, height)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not len(self.counts):
            return
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(self.theme.base))
            self._paint_cells(painter)
            if self._chosen:
                painter.setPen(QPen(QColor(self.theme.text), 2))
                painter.drawRect(self.cell(*self._chosen))
            self._paint_axes(painter)

    def _paint_cells(self, painter: QPainter) -> None:
        theme = self.theme
        metrics = self.fontMetrics()
        first = self.cell(0, 0)
        shares = self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)
        for label, prediction in np.argwhere(self.counts).tolist():
            box = first.translated(prediction * first.width(), label * first.height())
            strength = shares[label, prediction] ** 0.5
            colour = theme.accent if label == prediction else theme.error
            painter.fillRect(box, blend(theme.base, colour, 0.06 + 0.94 * strength))
            text = str(self.counts[label, prediction])
            tall_enough = box.height() >= metrics.height() - 3
            if tall_enough and box.width() >= metrics.horizontalAdvance(text):
                painter.setPen(QColor(theme.on_accent if strength > 0.6 else theme.text))
                painter.drawText(box, _CENTRE, text)

    def _paint_axes(self, painter: QPainter) -> None:
        metrics = self.fontMetrics()
        line = metrics.height()
        count = len(self.counts)
        first = self.cell(0, 0)
        width, height = first.width(), first.height()
        name_width = int(first.left()) - line - 24
        # Where the cells are too small for their names, only some of the classes are named.
        stride = int(max((line - 3) / height, 14 / width, 0)) + 1
        painter.setPen(QColor(self.theme.muted))
        for index in range(0, count, stride):
            name = metrics.elidedText(self._classes[index], Qt.TextElideMode.ElideRight, name_width)
            middle = first.center() + QPointF(index * width, index * height)
            left_of_row = QRectF(0, middle.y() - line, first.left() - 4, 2 * line)
            painter.drawText(left_of_row, _RIGHT, name if name == str(index) else f"{name} {index}")
            below_column = QRectF(middle.x() - 20, 2 + count * height, 40, line)
            painter.drawText(below_column, _CENTRE, str(index))
        bottom = QRectF(first.left(), self.height() - line - 2, count * width, line)
        painter.drawText(bottom, _CENTRE, "Prediction")
        painter.rotate(-90)
        painter.drawText(QRectF(-count * height, 0, count * height, line), _CENTRE, "Label")

    def _cell_at(self, point: QPointF) -> tuple[int, int] | None:
        count = len(self.counts)
        if not count:
            return None
        first = self.cell(0, 0)
        label = int((point.y() - first.top()) // first.height())
        prediction = int((point.x() - first.left()) // first.width())
        if 0 <= label < count and 0 <= prediction < count:
            return label, prediction
        return None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if cell := self._cell_at(event.position()):
            self._chosen = cell
            self.update()
            self.clicked.emit(*cell)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (cell := self._cell_at(QPointF(event.pos()))):
            label, prediction = (self._classes[index] for index in cell)
            text = f"{self.counts[cell]:,} of '{label}' taken for '{prediction}'"
            QToolTip.showText(event.globalPos(), plain_tooltip(text), self)
            return True
        return super().event(event)
