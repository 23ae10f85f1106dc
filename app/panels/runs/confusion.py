"""A confusion matrix whose cells can be clicked."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QToolTip, QWidget

from app.panels.editor.items import smaller
from app.widgets.basic import plain_tooltip
from app.widgets.saving import offer_saving
from app.widgets.theme import LIGHT, blend

_CENTRE = Qt.AlignmentFlag.AlignCenter


class Confusion(QWidget):
    clicked = Signal(int, int)
    """A label, and a prediction."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Confusion matrix")
        self.setFont(smaller(self.font()))
        self.setMinimumSize(200, 170)
        self.theme, self.counts = LIGHT, np.zeros((0, 0), int)
        self._classes: list[str] = []
        self._chosen: tuple[int, int] | None = None
        offer_saving(self)

    def show_counts(self, counts: list[list[int]], classes: list[str]) -> None:
        self.counts, self._classes, self._chosen = np.array(counts), classes, None
        self.update()

    def cell(self, label: int, guess: int) -> QRectF:
        line = self.fontMetrics().height()
        left = line + min(
            max(map(self.fontMetrics().horizontalAdvance, self._classes)) + 26, self.width() // 3
        )
        width, height = (
            (self.width() - left - 2) / len(self.counts),
            (self.height() - 2 * line - 4) / len(self.counts),
        )
        return QRectF(left + guess * width, 2 + label * height, width, height)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (count := len(self.counts)):
            return
        theme, metrics, first = self.theme, self.fontMetrics(), self.cell(0, 0)
        line, (width, height) = metrics.height(), (first.width(), first.height())
        shares = self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.base))
            for label, guess in np.argwhere(self.counts).tolist():
                box, strength = (
                    first.translated(guess * width, label * height),
                    shares[label, guess] ** 0.5,
                )
                painter.fillRect(
                    box,
                    blend(
                        theme.base,
                        theme.accent if label == guess else theme.error,
                        0.06 + 0.94 * strength,
                    ),
                )
                if height >= line - 3 and width >= metrics.horizontalAdvance(
                    text := str(self.counts[label, guess])
                ):
                    painter.setPen(QColor(theme.on_accent if strength > 0.6 else theme.text))
                    painter.drawText(box, _CENTRE, text)
            painter.setPen(QColor(theme.muted))
            for place in range(0, count, int(max((line - 3) / height, 14 / width, 0)) + 1):
                name = metrics.elidedText(
                    self._classes[place], Qt.TextElideMode.ElideRight, int(first.left()) - line - 24
                )
                middle = first.center() + QPointF(place * width, place * height)
                painter.drawText(
                    QRectF(0, middle.y() - line, first.left() - 4, 2 * line),
                    Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter,
                    f"{name} {place}",
                )
                painter.drawText(
                    QRectF(middle.x() - 20, 2 + count * height, 40, line), _CENTRE, str(place)
                )
            painter.drawText(
                QRectF(first.left(), self.height() - line - 2, count * width, line),
                _CENTRE,
                "Prediction",
            )
            if self._chosen:
                painter.setPen(QPen(QColor(theme.text), 2))
                painter.drawRect(self.cell(*self._chosen))
            painter.setPen(QColor(theme.muted))
            painter.rotate(-90)
            painter.drawText(QRectF(-count * height, 0, count * height, line), _CENTRE, "Label")

    def _at(self, point: QPointF) -> tuple[int, int] | None:
        if not len(self.counts):
            return None
        first = self.cell(0, 0)
        label, guess = (
            int((point.y() - first.top()) // first.height()),
            int((point.x() - first.left()) // first.width()),
        )
        return (
            (label, guess)
            if 0 <= min(label, guess) <= max(label, guess) < len(self.counts)
            else None
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if found := self._at(event.position()):
            self._chosen = found
            self.update()
            self.clicked.emit(*found)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (found := self._at(QPointF(event.pos()))):
            label, guess = (self._classes[each] for each in found)
            QToolTip.showText(
                event.globalPos(),
                plain_tooltip(f"{self.counts[found]:,} of '{label}' taken for '{guess}'"),
                self,
            )
            return True
        return super().event(event)
