"""Where a language model looks: the weights of one attention head, on some validation text."""

import json
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from app.panels.monitor.view import View
from app.state.model_use import ATTENTION_TABLE, SAMPLES_TABLE
from app.state.workbench import Workbench
from app.widgets.basic import Choice, Line, LineHolder, plain_tooltip
from app.widgets.saving import drawn_by, offer_figure
from app.widgets.theme import LIGHT, blend
from workbench_core.lessons.text.tokens import visible_token

if TYPE_CHECKING:
    from app.widgets.figures.dialog import MakeFigure

_ALL_HEADS = "All heads"
_SMALLEST_CELL = 11
"""In pixels. A smaller one leaves no room for its token's label."""
_SMALLEST_LABEL = 0.75
"""As a share of the panel's type, which a presentation enlarges."""
_LARGEST_CELL = 32
_GAP = 4
_HOW_TO_READ = (
    "A row shows how much its token looks at each token up to itself, and adds up to 100%. "
    "The shade follows the square root of the weight, so that small weights show. "
    "␣ is a space and ↵ a new line."
)
_UNCLIPPED = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip


class TokenGrid(QWidget):
    """A row for each token that looks, and a column for each token that it looks at.

    If there is no room for every label, it shows the first tokens. None of them looks at a later
    one, so their rows are whole.
    """

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Attention")
        self.setMinimumSize(120, 90)
        self.setMouseTracking(True)
        self.tokens: list[str] = []
        self.weights = np.zeros((0, 0))
        self.theme = LIGHT
        self.readout = Line("muted")
        self._subject = ""

    def show_weights(self, tokens: list[str], weights: np.ndarray, subject: str) -> None:
        self.tokens, self.weights, self._subject = tokens, weights, subject
        self._describe()
        self.update()

    @property
    def shown_count(self) -> int:
        left, top = self._margins()
        room = min(self.width() - left, self.height() - top)
        return min(len(self.tokens), max(room // self._smallest_cell, 1))

    def cell_at(self, row: int, column: int) -> QRectF:
        left, top = self._margins()
        count = max(self.shown_count, 1)
        height = min((self.height() - top) / count, _LARGEST_CELL)
        width = min((self.width() - left) / count, _LARGEST_CELL)
        return QRectF(left + column * width, top + row * height, width, height)

    def paintEvent(self, event: QPaintEvent) -> None:
        count, first, theme = self.shown_count, self.cell_at(0, 0), self.theme
        with QPainter(self) as painter:
            for (row, column), weight in np.ndenumerate(self.weights[:count, :count]):
                if column <= row or weight:
                    cell = first.translated(column * first.width(), row * first.height())
                    painter.fillRect(cell, blend(theme.window, theme.accent, np.sqrt(weight)))
            painter.setFont(self._label_font())
            painter.setPen(QColor(theme.text))
            for number, token in enumerate(self.tokens[:count]):
                top = first.top() + number * first.height()
                place = QRectF(0, top, first.left() - _GAP, first.height())
                label = self._shortened(token, place.width())
                painter.drawText(place, _UNCLIPPED | Qt.AlignmentFlag.AlignRight, label)
                self._label_column(painter, token, first.translated(number * first.width(), 0))

    def _label_column(self, painter: QPainter, token: str, cell: QRectF) -> None:
        room = cell.top() - _GAP
        if self._has_single_characters:
            place = QRectF(cell.left(), 0, cell.width(), room)
            painter.drawText(place, _UNCLIPPED | Qt.AlignmentFlag.AlignHCenter, token)
            return
        painter.save()
        painter.translate(cell.left(), room)
        painter.rotate(-90)
        painter.drawText(QRectF(0, 0, room, cell.width()), _UNCLIPPED, self._shortened(token, room))
        painter.restore()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._describe(event.position())

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Leave, QEvent.Type.Resize, QEvent.Type.FontChange):
            self._describe()
        return super().event(event)

    def _describe(self, pointer: QPointF | None = None) -> None:
        count = self.shown_count
        text = f"{self._subject} · rows look at columns"
        if count < len(self.tokens):
            text += f" · {count} of {len(self.tokens)} tokens"
        if pointer is not None:
            first = self.cell_at(0, 0)
            row = int((pointer.y() - first.top()) // first.height())
            column = int((pointer.x() - first.left()) // first.width())
            if 0 <= column <= row < count:
                looking, seen = _isolated(self.tokens[row]), _isolated(self.tokens[column])
                text = f"The token {looking} gives {self.weights[row, column]:.0%} to {seen}"
        self.readout.setText(text)

    @property
    def _smallest_cell(self) -> int:
        return max(_SMALLEST_CELL, round(_SMALLEST_LABEL * self.fontInfo().pixelSize()) + 1)

    @property
    def _has_single_characters(self) -> bool:
        return all(len(token) <= 1 for token in self.tokens)

    def _label_font(self) -> QFont:
        font = self.font()
        cell = min(self.width(), self.height()) // (len(self.tokens) + 3)
        font.setPixelSize(min(max(cell - 1, self._smallest_cell - 1), self.fontInfo().pixelSize()))
        return font

    def _margins(self) -> tuple[int, int]:
        """The room for the labels, on the left and at the top."""
        metrics = QFontMetrics(self._label_font())
        widest = max(map(metrics.horizontalAdvance, self.tokens), default=0) + 2
        top = metrics.height() if self._has_single_characters else min(widest, self.height() // 4)
        return min(widest, self.width() // 4) + _GAP, top + _GAP

    def _shortened(self, token: str, room: float) -> str:
        metrics = QFontMetrics(self._label_font())
        return metrics.elidedText(token, Qt.TextElideMode.ElideRight, round(room))


class AttentionView(View):
    """The newest weights up to the step of the toolbar's slider. Layers and heads count from 1."""

    table_prefixes = (ATTENTION_TABLE,)

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench, "Where a language model looks appears here, head by head.")
        self._title = ""

    def hint_for_run(self, is_training: bool) -> str:
        if SAMPLES_TABLE in self.contents.tables:
            return "This model has no attention whose weights can be read."
        return super().hint_for_run(is_training)

    def build(self, column: QVBoxLayout) -> None:
        self.layer = Choice("Layer")
        self.head = Choice("Head")
        self.grid = TokenGrid()
        self.grid.readout.setToolTip(plain_tooltip(_HOW_TO_READ))
        offer_figure(self.grid, self._figure)
        self.save = QToolButton(autoRaise=True)
        self.save.setText("Save…")
        self.save.setToolTip("Save as SVG, PDF or PNG, with every token")
        self.save.clicked.connect(self.grid.actions()[0].trigger)
        controls = QHBoxLayout()
        for choice in (self.layer, self.head):
            choice.setMinimumContentsLength(7)
            choice.activated.connect(self.refresh)
            controls.addWidget(choice)
        controls.addStretch()
        controls.addWidget(self.save)
        column.addLayout(controls)
        column.addWidget(self.grid, 1)
        column.addWidget(LineHolder(self.grid.readout))

    def restyle(self) -> None:
        self.grid.theme = self.theme

    def draw(self) -> None:
        table = self.contents.tables[ATTENTION_TABLE]
        step = table["step"][-1]
        rows = np.flatnonzero(table["step"] == step)
        layers = np.unique(table["layer"][rows]).tolist()
        self.layer.offer([f"Layer {layer + 1}" for layer in layers])
        rows = rows[table["layer"][rows] == layers[self.layer.currentIndex()]]
        heads = [f"Head {head + 1}" for head in table["head"][rows].tolist()]
        self.head.offer([*heads, _ALL_HEADS] if len(heads) > 1 else heads)
        subject = f"mean of {len(heads)} heads"
        if self.head.currentText() != _ALL_HEADS:
            rows, subject = rows[[self.head.currentIndex()]], self.head.currentText().lower()
        tokens = [visible_token(token) for token in json.loads(table["tokens"][rows[0]])]
        weights = table["weights"][rows, : len(tokens), : len(tokens)].mean(axis=0) / 255
        self._title = f"{self.layer.currentText()}, {subject}, at step {step:,}"
        self.grid.show_weights(tokens, weights, f"Step {step:,}")

    def _figure(self) -> "MakeFigure":
        tokens, weights, title = self.grid.tokens, self.grid.weights, self._title
        return drawn_by(lambda figures: figures.attention_figure(tokens, weights, title))


def _isolated(token: str) -> str:
    """In quotes. A right-to-left token must not reorder the sentence around it."""
    return f"'\N{FIRST STRONG ISOLATE}{token}\N{POP DIRECTIONAL ISOLATE}'"
