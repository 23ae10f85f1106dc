"""A sweep's scores against each key, and its parallel coordinates. A click selects a setting."""

import math
from collections.abc import Callable, Collection, Iterator
from itertools import pairwise
from types import ModuleType
from typing import TYPE_CHECKING

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from app.widgets.basic import smaller_font
from app.widgets.saving import drawn_by, offer_figure
from app.widgets.theme import LIGHT, Theme, blend
from workbench_core.studies.sweeps.charts import Charts, Mark, title_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_REACH = 10
"""How many pixels a click may be from what it selects."""
_PADDING = 10
_NARROWEST_PLOT = 190
_WIDEST_LABEL = 110
_Align = Qt.AlignmentFlag


class _Chart(QWidget):
    """What both charts share: the marks, their colours, the selection and the axis of scores."""

    picked = Signal(int)
    """The row of the setting that was clicked."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMinimumSize(200, 130)
        self.setFont(smaller_font(self.font()))
        offer_figure(self, self._for_paper)
        self.charts: Charts | None = None
        self.selected: Collection[int] = ()
        self._theme = LIGHT

    def show_charts(self, charts: Charts | None) -> None:
        self.charts = charts
        self.update()

    def select(self, rows: Collection[int]) -> None:
        self.selected = rows
        self.update()

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.charts is None or event.button() != Qt.MouseButton.LeftButton:
            return
        near = self._distances(self.charts, event.position())
        distance, row = min(near, default=(math.inf, 0))
        if distance <= _REACH:
            self.picked.emit(row)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(self._theme.base))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.charts is not None and self.charts.marks:
                self._paint(painter, self.charts)
            else:
                painter.setPen(self._theme.muted)
                painter.drawText(self.rect(), _Align.AlignCenter, "No run has ended yet.")

    def _for_paper(self) -> Callable[[], "Figure"] | None:
        charts = self.charts
        if charts is None or not charts.marks:
            return None
        return drawn_by(lambda figures: self._figure(figures, charts))

    @staticmethod
    def _figure(figures: ModuleType, charts: Charts) -> "Figure":
        """The saved figure, which shows no selection."""
        raise NotImplementedError

    def _paint(self, painter: QPainter, charts: Charts) -> None:
        raise NotImplementedError

    def _distances(self, charts: Charts, point: QPointF) -> Iterator[tuple[float, int]]:
        """How far the point is from each thing that is drawn, with that thing's row."""
        raise NotImplementedError

    def _in_drawing_order(self, charts: Charts) -> list[Mark]:
        return sorted(charts.marks, key=lambda mark: mark.row in self.selected)

    def _colour(self, mark: Mark, charts: Charts) -> str:
        if mark.mean is None:
            return self._theme.error
        return self._theme.series[1] if mark.row == charts.winner else self._theme.accent

    def _widest(self, ticks: list[tuple[float, str]]) -> int:
        widths = (self.fontMetrics().horizontalAdvance(label) for _, label in ticks)
        return min(max(widths, default=0) + 2, _WIDEST_LABEL)

    def _write(self, painter: QPainter, box: QRectF, text: str, align: Qt.AlignmentFlag) -> None:
        text = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, int(box.width()))
        painter.drawText(box, align | _Align.AlignVCenter, text)


def _height(box: QRectF, place: float, span: tuple[float, float]) -> float:
    """The pixel row of a place on an upright axis whose span fills the box."""
    lowest, highest = span
    share = (place - lowest) / (highest - lowest)
    return box.bottom() - _PADDING - (box.height() - 2 * _PADDING) * share


class ScoreChart(_Chart):
    """A plot for each key, with a dot for each setting's mean and a small one for each seed."""

    def __init__(self) -> None:
        super().__init__("Score against each setting")

    @staticmethod
    def _figure(figures: ModuleType, charts: Charts) -> "Figure":
        return figures.sweep_scores_figure(charts)

    def point_of(self, charts: Charts, index: int, mark: Mark, height: float) -> QPointF:
        """Where a mark is in the plot of the key with that index."""
        box = self._plot_box(charts, index)
        return QPointF(_across(box, mark.places[index]), _height(box, height, charts.span))

    def _plot_box(self, charts: Charts, index: int) -> QRectF:
        line = self.fontMetrics().height()
        left = line + self._widest(charts.score_ticks) + 12
        room = self.width() - left
        rows = math.ceil(len(charts.axes) / max(room // _NARROWEST_PLOT, 1))
        columns = math.ceil(len(charts.axes) / rows)
        row, column = divmod(index, columns)
        width, height = room / columns, self.height() / rows
        return QRectF(left + column * width, row * height + 6, width - 20, height - 2 * line - 14)

    def _distances(self, charts: Charts, point: QPointF) -> Iterator[tuple[float, int]]:
        for index in range(len(charts.axes)):
            for mark in charts.marks:
                failures = [charts.failed_at] if mark.has_failed else []
                for height in (charts.height_of(mark), *mark.seeds, *failures):
                    drawn = self.point_of(charts, index, mark, height)
                    yield QLineF(point, drawn).length(), mark.row

    def _paint(self, painter: QPainter, charts: Charts) -> None:
        painter.setPen(self._theme.text)
        painter.rotate(-90)
        title_box = QRectF(-self.height(), 2, self.height(), self.fontMetrics().height())
        self._write(painter, title_box, charts.score.label, _Align.AlignHCenter)
        painter.rotate(90)
        for index in range(len(charts.axes)):
            self._paint_axes(painter, charts, index)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(blend(self._theme.muted, self._theme.base, 0.5))
            for mark in charts.marks:
                for height in mark.seeds:
                    painter.drawEllipse(self.point_of(charts, index, mark, height), 1.8, 1.8)
            for mark in self._in_drawing_order(charts):
                self._paint_mark(painter, charts, index, mark)

    def _paint_axes(self, painter: QPainter, charts: Charts, index: int) -> None:
        box = self._plot_box(charts, index)
        axis = charts.axes[index]
        line = self.fontMetrics().height()
        starts_row = box.left() == self._plot_box(charts, 0).left()
        for place, label in charts.score_ticks:
            y = _height(box, place, charts.span)
            painter.setPen(blend(self._theme.line, self._theme.base, 0.5))
            painter.drawLine(QLineF(box.left(), y, box.right(), y))
            if starts_row:
                painter.setPen(self._theme.muted)
                label_box = QRectF(0, y - line / 2, box.left() - 4, line)
                self._write(painter, label_box, label, _Align.AlignRight)
        painter.setPen(self._theme.muted)
        painter.drawLine(box.bottomLeft(), box.bottomRight())
        columns = [_across(box, place) for place, _ in axis.ticks]
        room = min((right - left for left, right in pairwise(columns)), default=box.width()) - 2
        step = 1
        if axis.scale != "categories":  # A cut number would mislead, so some are left out instead.
            step = math.ceil(self._widest(axis.ticks) / room)
        for x, (_, label) in list(zip(columns, axis.ticks, strict=True))[::step]:
            painter.drawLine(QLineF(x, box.bottom(), x, box.bottom() + 3))
            label_box = QRectF(x - room * step / 2, box.bottom() + 3, room * step, line)
            self._write(painter, label_box, label, _Align.AlignHCenter)
        painter.setPen(self._theme.text)
        title_box = QRectF(box.left() - 8, box.bottom() + line + 4, box.width() + 16, line)
        self._write(painter, title_box, axis.label, _Align.AlignHCenter)

    def _paint_mark(self, painter: QPainter, charts: Charts, index: int, mark: Mark) -> None:
        if mark.has_failed:
            centre = self.point_of(charts, index, mark, charts.failed_at)
            painter.setPen(QPen(QColor(self._theme.error), 1.5))
            for corner in (QPointF(3.5, 3.5), QPointF(3.5, -3.5)):
                painter.drawLine(centre - corner, centre + corner)
        centre = self.point_of(charts, index, mark, charts.height_of(mark))
        if mark.mean is not None:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(self._colour(mark, charts)))
            painter.drawEllipse(centre, 4, 4)
        if mark.row in self.selected:
            painter.setPen(QPen(QColor(self._theme.text), 1.5))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawEllipse(centre, 7, 7)


def _across(box: QRectF, place: float) -> float:
    return box.left() + _PADDING + (box.width() - 2 * _PADDING) * place


class ParallelChart(_Chart):
    """An upright axis for each key and one for the score. Each setting is a line across them."""

    def __init__(self) -> None:
        super().__init__("Parallel coordinates")

    @staticmethod
    def _figure(figures: ModuleType, charts: Charts) -> "Figure":
        return figures.parallel_figure(charts)

    def line_of(self, charts: Charts, mark: Mark) -> list[QPointF]:
        places = [*mark.places, charts.height_of(mark)]
        return [self._point(charts, index, place) for index, place in enumerate(places)]

    def _box(self, charts: Charts) -> QRectF:
        left = self._widest(charts.axes[0].ticks) + 12
        right = self._widest(charts.score_ticks) + 12
        height = self.height() - 2 * self.fontMetrics().height() - 10
        return QRectF(left, 4, self.width() - left - right, height)

    def _point(self, charts: Charts, index: int, place: float) -> QPointF:
        box = self._box(charts)
        x = box.left() + box.width() * index / len(charts.axes)
        return QPointF(x, _height(box, place, charts.span))

    def _distances(self, charts: Charts, point: QPointF) -> Iterator[tuple[float, int]]:
        for mark in charts.marks:
            for start, end in pairwise(self.line_of(charts, mark)):
                share = min(max((point.x() - start.x()) / (end.x() - start.x()), 0), 1)
                yield QLineF(point, QLineF(start, end).pointAt(share)).length(), mark.row

    def _paint(self, painter: QPainter, charts: Charts) -> None:
        for mark in self._in_drawing_order(charts):
            if mark.row in self.selected:
                pen = QPen(QColor(self._theme.text), 2.5)
            else:
                strength = charts.opacity_of(mark)
                colour = blend(self._theme.base, self._colour(mark, charts), strength)
                pen = QPen(colour, 2.5 if mark.row == charts.winner else 1.2)
            if mark.mean is None:
                pen.setStyle(Qt.PenStyle.DashLine)
            painter.setPen(pen)
            painter.drawPolyline(self.line_of(charts, mark))
        for index, axis in enumerate(charts.axes):
            self._paint_axis(painter, charts, index, axis.title, axis.ticks)
        self._paint_axis(painter, charts, len(charts.axes), charts.score.title, charts.score_ticks)

    def _paint_axis(
        self,
        painter: QPainter,
        charts: Charts,
        index: int,
        title: str,
        ticks: list[tuple[float, str]],
    ) -> None:
        box = self._box(charts)
        line = self.fontMetrics().height()
        x = self._point(charts, index, 0).x()
        painter.setPen(self._theme.muted)
        painter.drawLine(QLineF(x, box.top(), x, box.bottom()))
        backing = QColor(self._theme.base)
        backing.setAlpha(200)
        painter.setPen(self._theme.text)
        for place, label in ticks:
            width = self._widest([(place, label)])
            left = x + 5 if index == len(charts.axes) else x - 5 - width
            label_box = QRectF(left, self._point(charts, index, place).y() - line / 2, width, line)
            painter.fillRect(label_box, backing)
            self._write(painter, label_box, label, _Align.AlignHCenter)
        room = box.width() / len(charts.axes) - 6
        title_box = QRectF(x - room / 2, box.bottom() + 3, room, line)
        title_box = title_box.intersected(QRectF(self.rect().adjusted(4, 0, -4, 0)))
        if index == 0:
            align = _Align.AlignLeft
        else:
            align = _Align.AlignRight if index == len(charts.axes) else _Align.AlignHCenter
        for text in title_lines(title):
            self._write(painter, title_box, text, align)
            title_box.translate(0, line)
