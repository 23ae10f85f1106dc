"""A forest plot: for each change, its speed, memory and quality with their 95% intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from app.widgets.saving import offer_saving
from app.widgets.theme import LIGHT
from workbench_core.spec.protocol.verdicts import AblationRow, Finding
from workbench_core.studies.verdicts.numbers import quality_scale

_CENTRE = Qt.AlignmentFlag.AlignCenter


class _Mark(NamedTuple):
    """One interval, in the units of its column."""

    row: int
    low: float
    estimate: float
    high: float
    verdict: str


class _Column(NamedTuple):
    title: str
    neutral: int
    """The value that means no change: 1 for a ratio, and 0 for a difference."""
    marks: list[_Mark]

    def axis_range(self) -> tuple[float, float]:
        """Round limits around the neutral value. A ratio's axis does not go below 0."""
        ends = [end for mark in self.marks for end in (mark.low, mark.high)]
        reach = 1.1 * max([0.05, *(abs(end - self.neutral) for end in ends)])
        unit = 10 ** math.floor(math.log10(reach))
        reach = math.ceil(reach / unit) * unit
        low = self.neutral - reach
        if self.neutral == 1:
            low = max(low, 0)
        return low, self.neutral + reach


def _marks(findings: Sequence[Finding], scale: int = 1) -> list[_Mark]:
    marks = []
    for row, each in enumerate(findings, 1):
        if each.low is not None and each.estimate is not None and each.high is not None:
            marks.append(
                _Mark(row, scale * each.low, scale * each.estimate, scale * each.high, each.verdict)
            )
    return marks


def _columns(verdicts: Sequence[AblationRow]) -> list[_Column]:
    columns = [
        _Column("Speed (×)", 1, _marks([verdict.speed for verdict in verdicts])),
        _Column("Peak memory (×)", 1, _marks([verdict.memory for verdict in verdicts])),
    ]
    metric = verdicts[0].quality.metric
    scale, unit = quality_scale(metric)
    if marks := _marks([verdict.quality for verdict in verdicts], scale):
        title = f"{metric.partition('/')[2].capitalize()} ({unit.strip() or 'change'})"
        columns.append(_Column(title, 0, marks))
    return columns


class ForestPlot(QWidget):
    """A row for each verdict. It is hidden while it has none."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Forest plot")
        self.theme = LIGHT
        self.verdicts: Sequence[AblationRow] = []
        offer_saving(self)
        self.hide()

    @property
    def _row_height(self) -> int:
        return self.fontMetrics().height() + 4

    def show_verdicts(self, verdicts: Sequence[AblationRow]) -> None:
        self.verdicts = verdicts
        self.setFixedHeight(self._row_height * (len(verdicts) + 2) + 8)
        self.setVisible(bool(verdicts))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.verdicts:
            return
        row_height = self._row_height
        metrics = self.fontMetrics()
        longest_name = max(metrics.horizontalAdvance(verdict.tried) for verdict in self.verdicts)
        name_width = min(longest_name + 12, self.width() // 4)
        columns = _columns(self.verdicts)
        column_width = (self.width() - name_width) / len(columns)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.rect(), QColor(self.theme.base))
            painter.setPen(QColor(self.theme.text))
            for row, verdict in enumerate(self.verdicts, 1):
                name = metrics.elidedText(
                    verdict.tried, Qt.TextElideMode.ElideMiddle, name_width - 8
                )
                box = QRectF(6, 4 + row * row_height, name_width, row_height)
                painter.drawText(box, Qt.AlignmentFlag.AlignVCenter, name)
            for index, column in enumerate(columns):
                left = name_width + index * column_width + 24
                self._paint_column(painter, QRectF(left, 4, column_width - 48, row_height), column)

    def _paint_column(self, painter: QPainter, header: QRectF, column: _Column) -> None:
        theme = self.theme
        row_height = self._row_height
        low, high = column.axis_range()

        def x_of(value: float) -> float:
            return header.left() + header.width() * (value - low) / (high - low)

        neutral_x = x_of(column.neutral)
        bottom = header.top() + row_height * (len(self.verdicts) + 1)
        painter.setPen(QColor(theme.line))
        painter.drawLine(QPointF(neutral_x, header.bottom()), QPointF(neutral_x, bottom))
        painter.drawLine(QPointF(header.left(), bottom), QPointF(header.right(), bottom))
        painter.setPen(QColor(theme.muted))
        painter.drawText(header.adjusted(-24, 0, 24, 0), _CENTRE, column.title)
        for value in (low, column.neutral, high):
            if value == column.neutral or abs(x_of(value) - neutral_x) > 34:
                box = QRectF(x_of(value) - 30, bottom, 60, row_height)
                painter.drawText(box, _CENTRE, f"{value:.3g}")
        colours = {"better": theme.good, "worse": theme.error, "unclear": theme.muted}
        colours["same"] = theme.muted
        for mark in column.marks:
            colour = QColor(colours[mark.verdict])
            y = header.top() + (mark.row + 0.5) * row_height
            painter.setPen(QPen(colour, 2))
            painter.drawLine(QPointF(x_of(mark.low), y), QPointF(x_of(mark.high), y))
            painter.setBrush(QColor(theme.base) if mark.verdict == "unclear" else colour)
            painter.drawEllipse(QPointF(x_of(mark.estimate), y), 3.5, 3.5)
