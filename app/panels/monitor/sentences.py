"""One held-out sentence at a time: its translation, the reference, and where the model looked."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.widgets.basic import Choice, Note
from app.widgets.theme import LIGHT, Theme, blend

_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class AttentionMap(QWidget):
    """A row for each token written, and a column for each token read."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Attention map")
        self.setMinimumHeight(60)
        self.read: list[str] = []
        self.written: list[str] = []
        self.weights = np.zeros((0, 0))
        self.theme = LIGHT

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (self.read and self.written):
            return
        room = min(self.height() / (len(self.written) + 3), self.width() / (len(self.read) + 3))
        font = self.font()
        font.setPixelSize(max(min(int(room), self.fontInfo().pixelSize()), 7))
        with QPainter(self) as painter:
            painter.setFont(font)
            metrics = painter.fontMetrics()
            left = min(max(map(metrics.horizontalAdvance, self.written)) + 6, self.width() // 3)
            top = min(0.7 * max(map(metrics.horizontalAdvance, self.read)) + 8, self.height() / 3)
            height = (self.height() - top) / len(self.written)
            width = min((self.width() - left - top / 2) / len(self.read), 3 * height)
            for (row, column), weight in np.ndenumerate(self.weights):
                cell = QRectF(left + column * width, top + row * height, width, height)
                painter.fillRect(cell, blend(self.theme.window, self.theme.accent, weight / 255))
            painter.setPen(QColor(self.theme.text))
            for row, token in enumerate(self.written):
                place = QRectF(0, top + (row + 0.5) * height - 20, left - 4, 40)
                painter.drawText(place, _RIGHT, token)
            for column, token in enumerate(self.read):
                painter.resetTransform()
                painter.translate(left + (column + 0.5) * width, top - 2)
                painter.rotate(-40)
                painter.drawText(0, 0, token)


class Sentences(QWidget):
    """The sentence that is chosen from a list, with its attention map."""

    def __init__(self) -> None:
        super().__init__()
        self.choice = Choice("Sentence")
        self.map = AttentionMap()
        self.output = Note(tone="")
        self.reference = Note()
        self._columns: dict[str, np.ndarray] = {}
        self.choice.activated.connect(self._draw)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        for widget in (self.choice, self.output, self.reference):
            column.addWidget(widget)
        column.addWidget(self.map, 1)

    def show_rows(self, columns: dict[str, np.ndarray], theme: Theme) -> None:
        self._columns = columns
        self.map.theme = theme
        self.choice.offer([_sentence(cell) for cell in columns["source"]])
        self._draw()

    def _draw(self) -> None:
        row = {name: column[self.choice.currentIndex()] for name, column in self._columns.items()}
        output = _sentence(row["output"])
        reference = row["reference"].decode()
        if output == reference:
            self.output.say(f"✓ {output}")
            self.reference.say("")
        else:
            self.output.say(f"✗ {output}")
            self.reference.say(f"Reference: {reference}")
        most_tokens = len(row["attention"])
        self.map.read = [token.strip() for token in _tokens(row["source"])[:most_tokens]]
        self.map.written = [token.strip() for token in _tokens(row["output"])[:most_tokens]]
        self.map.weights = row["attention"][: len(self.map.written), : len(self.map.read)]
        self.map.update()


def _sentence(cell: bytes) -> str:
    return "".join(_tokens(cell)).strip()


def _tokens(cell: bytes) -> list[str]:
    return cell.decode("utf-8", "replace").split("\t")
