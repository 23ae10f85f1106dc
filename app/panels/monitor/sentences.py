"""One held-out sentence at a time: its translation, the reference, and where the model looked."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.widgets.basic import Choice, Note
from app.widgets.theme import LIGHT, Theme, blend


class AttentionMap(QWidget):
    """A row for each token written, and a column for each token read."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Attention map")
        self.setMinimumHeight(60)
        self.read: list[str] = []
        self.written: list[str] = []
        self.weights, self.theme = np.zeros((0, 0)), LIGHT

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (self.read and self.written):
            return
        font, room = (
            self.font(),
            min(self.height() / (len(self.written) + 3), self.width() / (len(self.read) + 3)),
        )
        font.setPixelSize(max(min(int(room), self.fontInfo().pixelSize()), 7))
        with QPainter(self) as painter:
            painter.setFont(font)
            metrics, align = painter.fontMetrics(), Qt.AlignmentFlag
            left = min(max(map(metrics.horizontalAdvance, self.written)) + 6, self.width() // 3)
            top = min(0.7 * max(map(metrics.horizontalAdvance, self.read)) + 8, self.height() / 3)
            tall = (self.height() - top) / len(self.written)
            wide = min((self.width() - left - top / 2) / len(self.read), 3 * tall)
            for (row, column), weight in np.ndenumerate(self.weights):
                cell = QRectF(left + column * wide, top + row * tall, wide, tall)
                painter.fillRect(cell, blend(self.theme.window, self.theme.accent, weight / 255))
            painter.setPen(QColor(self.theme.text))
            for row, token in enumerate(self.written):
                place = QRectF(0, top + (row + 0.5) * tall - 20, left - 4, 40)
                painter.drawText(place, align.AlignRight | align.AlignVCenter, token)
            for column, token in enumerate(self.read):
                painter.resetTransform()
                painter.translate(left + (column + 0.5) * wide, top - 2)
                painter.rotate(-40)
                painter.drawText(0, 0, token)


class Sentences(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.choice, self.map = Choice("Sentence"), AttentionMap()
        self.output, self.reference = Note(tone=""), Note()
        self._columns: dict[str, np.ndarray] = {}
        self.choice.activated.connect(self._draw)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        for widget in (self.choice, self.output, self.reference, self.map):
            column.addWidget(widget, int(widget is self.map))

    def show_rows(self, columns: dict[str, np.ndarray], theme: Theme) -> None:
        self._columns, self.map.theme = columns, theme
        sources = ["".join(_tokens(each)).strip() for each in columns["source"]]
        if sources != [self.choice.itemText(i) for i in range(self.choice.count())]:
            self.choice.clear()
            self.choice.addItems(sources)
        self._draw()

    def _draw(self) -> None:
        row = {name: column[self.choice.currentIndex()] for name, column in self._columns.items()}
        output, reference = "".join(_tokens(row["output"])).strip(), row["reference"].decode()
        self.output.say(f"{'✓' if output == reference else '✗'} {output}")
        self.reference.say(f"Reference: {reference}" * (output != reference))
        side = len(row["attention"])
        self.map.read, self.map.written = (
            [token.strip() for token in _tokens(row[name])[:side]] for name in ("source", "output")
        )
        self.map.weights = row["attention"][: len(self.map.written), : len(self.map.read)]
        self.map.update()


def _tokens(cell: bytes) -> list[str]:
    return cell.decode("utf-8", "replace").split("\t")
