"""A forest plot: for each change, its speed, memory and quality with their 95% intervals."""

import math
from typing import Any

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from app.widgets.saving import offer_saving
from app.widgets.theme import LIGHT
from workbench_core.studies.sentences import quality_scale

_CENTRE = Qt.AlignmentFlag.AlignCenter


class Forest(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Forest plot")
        self.theme = LIGHT
        self.verdicts: list[dict[str, Any]] = []
        offer_saving(self)
        self.hide()

    @property
    def _pitch(self) -> int:
        return self.fontMetrics().height() + 4

    def show_verdicts(self, verdicts: list[dict[str, Any]]) -> None:
        self.verdicts = verdicts
        self.setFixedHeight(self._pitch * (len(verdicts) + 2) + 8)
        self.setVisible(bool(verdicts))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.verdicts:
            return
        pitch, metrics, metric = (
            self._pitch,
            self.fontMetrics(),
            self.verdicts[0]["quality"]["metric"],
        )
        names = min(
            max(metrics.horizontalAdvance(v["tried"]) for v in self.verdicts) + 12,
            self.width() // 4,
        )
        scale, unit = quality_scale(metric)
        columns = [("speed", "Speed (×)", 1, 1), ("memory", "Peak memory (×)", 1, 1)]
        if any(verdict["quality"]["low"] is not None for verdict in self.verdicts):
            columns.append(
                (
                    "quality",
                    f"{metric.partition('/')[2].capitalize()} ({unit.strip() or 'change'})",
                    0,
                    scale,
                )
            )
        width = (self.width() - names) / len(columns)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.rect(), QColor(self.theme.base))
            painter.setPen(QColor(self.theme.text))
            for row, verdict in enumerate(self.verdicts, 1):
                name = metrics.elidedText(verdict["tried"], Qt.TextElideMode.ElideMiddle, names - 8)
                painter.drawText(
                    QRectF(6, 4 + row * pitch, names, pitch), Qt.AlignmentFlag.AlignVCenter, name
                )
            for place, column in enumerate(columns):
                self._paint_column(
                    painter, QRectF(names + place * width + 24, 4, width - 48, pitch), *column
                )

    def _paint_column(
        self, painter: QPainter, head: QRectF, part: str, title: str, neutral: int, scale: int
    ) -> None:
        theme, pitch = self.theme, self._pitch
        found = [
            (row, v[part]) for row, v in enumerate(self.verdicts, 1) if v[part]["low"] is not None
        ]
        reach = 1.1 * max(
            [abs(scale * each[end] - neutral) for _, each in found for end in ("low", "high")]
            + [0.05]
        )
        unit = 10 ** math.floor(math.log10(reach))
        reach = math.ceil(reach / unit) * unit  # A round number, for the ticks.
        low, high = max(neutral - reach, 0) if neutral else -reach, neutral + reach

        def x(value: float) -> float:
            return head.left() + head.width() * (value - low) / (high - low)

        bottom = head.top() + pitch * (len(self.verdicts) + 1)
        painter.setPen(QColor(theme.line))
        painter.drawLine(QPointF(x(neutral), head.bottom()), QPointF(x(neutral), bottom))
        painter.drawLine(QPointF(head.left(), bottom), QPointF(head.right(), bottom))
        painter.setPen(QColor(theme.muted))
        painter.drawText(head.adjusted(-24, 0, 24, 0), _CENTRE, title)
        for value in (low, neutral, high):
            if value == neutral or abs(x(value) - x(neutral)) > 34:
                painter.drawText(QRectF(x(value) - 30, bottom, 60, pitch), _CENTRE, f"{value:.3g}")
        for row, each in found:
            colour = QColor(
                {"better": theme.good, "worse": theme.error}.get(each["verdict"], theme.muted)
            )
            y = head.top() + (row + 0.5) * pitch
            painter.setPen(QPen(colour, 2))
            painter.drawLine(
                QPointF(x(scale * each["low"]), y), QPointF(x(scale * each["high"]), y)
            )
            painter.setBrush(QColor(theme.base) if each["verdict"] == "unclear" else colour)
            painter.drawEllipse(QPointF(x(scale * each["estimate"]), y), 3.5, 3.5)
