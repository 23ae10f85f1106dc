"""One round of a tally: bars of the guesses and the measured answers, and the figures' spread."""

from itertools import groupby

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.widgets.basic import Note
from app.widgets.theme import LIGHT, Theme, blend
from workbench_core.lessons.tally import wording
from workbench_core.lessons.tally.counts import RoundTally, Spread

_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_COLUMN_STARTS = (0.0, 0.3, 0.62, 1.0)
"""Where each column begins and the last one ends, as shares of the width."""
_GUTTER = 20


class RoundChart(QWidget):
    """The question and how many were right, above the bars and the spreads."""

    def __init__(self, round: RoundTally) -> None:
        super().__init__()
        self.question = Note(f"Round {round.number}: {round.question}", "question")
        self.verdict = Note(wording.describe_round(round), "measured")
        self.bars = AnswerBars(round)
        self.spreads = [
            SpreadDots(list(spreads))
            for _, spreads in groupby(round.spreads, key=lambda spread: spread.measure)
        ]
        self.knob_tries = Note(wording.describe_knob_tries(round))
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        for widget in (self.question, self.verdict, self.bars, *self.spreads, self.knob_tries):
            column.addWidget(widget)

    def set_theme(self, theme: Theme) -> None:
        for rows in (self.bars, *self.spreads):
            rows.theme = theme
            rows.update()


class _Rows(QWidget):
    """A painted table of three columns, which is as tall as its rows."""

    def __init__(self, row_count: int) -> None:
        super().__init__()
        self.theme = LIGHT
        self._row_count = row_count
        self._fit_height()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self._fit_height()
        super().changeEvent(event)

    def _fit_height(self) -> None:
        self.setFixedHeight(self._row_count * (self.fontMetrics().height() + 8))

    def _cell(self, row: int, column: int, span: int = 1) -> QRectF:
        height = self.height() / self._row_count
        left, right = (self.width() * _COLUMN_STARTS[each] for each in (column, column + span))
        return QRectF(left, row * height, right - left - _GUTTER, height)

    def _write(self, painter: QPainter, cell: QRectF, text: str, colour: str) -> None:
        text = " ".join(text.split())
        fitted = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(cell.width()))
        painter.setPen(QColor(colour))
        painter.drawText(cell, _LEFT, fitted)


class AnswerBars(_Rows):
    """For each choice, how many guessed it and how many machines measured it."""

    def __init__(self, round: RoundTally) -> None:
        super().__init__(len(round.choices) + 1)
        self._round = round
        self.guesses, self.measured = round.guesses, round.measured
        lines = [
            f"{label}: guessed by {self.guesses[key]}, measured by {self.measured[key]}."
            for key, label in round.choices.items()
        ]
        self.setAccessibleName("Guesses and measured answers")
        self.setAccessibleDescription(" ".join(lines))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self.theme
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            heading = "Answer (✓ is the expected one)" if self._round.expected else "Answer"
            for column, title in enumerate(
                (heading, "Students who guessed it", "Machines that measured it")
            ):
                self._write(painter, self._cell(0, column), title, theme.muted)
            for row, (key, label) in enumerate(self._round.choices.items(), 1):
                if key == self._round.expected:
                    self._write(painter, self._cell(row, 0), f"✓ {label}", theme.good)
                    colour = QColor(theme.good)
                else:
                    self._write(painter, self._cell(row, 0), label, theme.text)
                    colour = blend(theme.window, theme.muted, 0.7)
                self._paint_bar(painter, self._cell(row, 1), self.guesses[key], colour)
                self._paint_bar(painter, self._cell(row, 2), self.measured[key], colour)

    def _paint_bar(self, painter: QPainter, cell: QRectF, count: int, colour: QColor) -> None:
        """Both columns have one scale, on which the whole class fills the narrower of them."""
        room = self._cell(0, 1).width() - self.fontMetrics().horizontalAdvance(" 8888")
        length = max(room * count / len(self._round.answers), 2)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        painter.drawRoundedRect(QRectF(cell.x(), cell.y() + 4, length, cell.height() - 8), 2, 2)
        self._write(painter, cell.adjusted(length + 8, 0, 0, 0), str(count), self.theme.text)


class SpreadDots(_Rows):
    """One measure: a dot for each machine's figure, with both arms on one scale."""

    def __init__(self, spreads: list[Spread]) -> None:
        super().__init__(len(spreads) + 1)
        self._spreads = spreads
        self._title = wording.measure_named(spreads[0].measure).capitalised_title
        self.setAccessibleName(self._title)
        lines = [f"{each.arm} {wording.describe_spread(each)}." for each in spreads]
        self.setAccessibleDescription(" ".join(lines))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self.theme
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._write(painter, self._cell(0, 0), self._title, theme.muted)
            self._write(painter, self._cell(0, 1), "A dot for each machine", theme.muted)
            self._write(painter, self._cell(0, 2), "Median, and range", theme.muted)
            for row, spread in enumerate(self._spreads, 1):
                self._write(painter, self._cell(row, 0), spread.arm or "Both arms", theme.text)
                self._paint_dots(painter, self._cell(row, 1), spread)
                self._write(
                    painter, self._cell(row, 2), wording.describe_spread(spread), theme.text
                )

    def _paint_dots(self, painter: QPainter, cell: QRectF, spread: Spread) -> None:
        low = min(each.values[0] for each in self._spreads)
        high = max(each.values[-1] for each in self._spreads)
        radius = cell.height() / 5
        left, right, y = cell.left() + radius, cell.right() - radius, cell.center().y()
        painter.setPen(QPen(QColor(self.theme.line), 2))
        painter.drawLine(QPointF(left, y), QPointF(right, y))
        colour = QColor(self.theme.series[spread.side])
        colour.setAlphaF(0.65)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        for value in spread.values:
            share = (value - low) / (high - low) if high > low else 0.5
            painter.drawEllipse(QPointF(left + share * (right - left), y), radius, radius)
