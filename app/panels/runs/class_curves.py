"""The ROC, precision-recall and calibration curves, above a table that is their legend."""

import math

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QGridLayout, QTableWidgetItem, QWidget

from app.widgets.basic import Note
from app.widgets.plot import Plot
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme, blend
from workbench_core.spec.protocol.curves import ClassCurves, Curves
from workbench_core.studies.evaluation.curve_kinds import (
    CURVE_KINDS,
    curve_scores_table,
    readable_curve_scores,
    weakest_classes,
)

_OVERALL = 0
"""The table's row for all classes together."""
_DIAGONAL = np.array([0.0, 1.0])
_SWATCH_SIDE = 16


class ClassCurvesView(QWidget):
    """Draws the curves whose rows are ticked."""

    def __init__(self) -> None:
        super().__init__()
        self._theme = LIGHT
        self._rows: list[ClassCurves] = []
        self._styles: dict[int, int] = {}
        """The number of each ticked class's line style, by its row, with the oldest first."""
        self._shows_overall = True
        self.plots = {name: Plot(kind.x_name, kind.y_name) for name, kind in CURVE_KINDS.items()}
        self.legend = TableView("Curves to draw")
        self.legend.itemChanged.connect(self._on_ticked)
        self.explanation = Note()
        self.explanation.setAlignment(Qt.AlignmentFlag.AlignTop)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 6, 0, 0)
        for column, (name, kind) in enumerate(CURVE_KINDS.items()):
            title = kind.title
            if kind.diagonal:
                title += f" (diagonal: {kind.diagonal.lower()})"
            grid.addWidget(Note(title, "heading"), 0, column)
            grid.addWidget(self.plots[name], 1, column)
            grid.setColumnStretch(column, 1)
        grid.addWidget(self.legend, 2, 0, 1, 2)
        grid.addWidget(self.explanation, 2, 2)
        grid.setRowStretch(1, 3)
        grid.setRowStretch(2, 2)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        # In the dark theme, Fusion leaves an empty check box invisible.
        self.legend.setStyleSheet(
            f"QTableView::indicator:unchecked {{ border: 1px solid {theme.muted}; }}"
        )
        for plot in self.plots.values():
            plot.set_theme(theme)
        self._draw()

    def show_curves(self, curves: Curves, explanation: str) -> None:
        """The weakest classes come first, so that the ticked rows are in view."""
        classes = sorted(curves.classes, key=lambda each: math.inf if each.ap is None else each.ap)
        curves = Curves(overall=curves.overall, classes=classes)
        self._rows = [curves.overall, *classes]
        weakest = weakest_classes(curves, len(self._theme.series))
        self._styles = {index + 1: index for index in weakest}
        self._shows_overall = True
        titles, *rows = readable_curve_scores(curves)
        with QSignalBlocker(self.legend):
            self.legend.show_rows(list(map(str, titles)), rows)
        self.legend.cells = curve_scores_table(curves)
        self.explanation.say(
            f"Tick a row to draw its curves. The lowest AP is first. {explanation}"
        )
        self._draw()
        self.legend.setColumnWidth(0, self.legend.columnWidth(0) + 3 * _SWATCH_SIDE)
        for plot in self.plots.values():
            plot.getPlotItem().setRange(xRange=(0, 1), yRange=(0, 1), padding=0.02)

    def _on_ticked(self, item: QTableWidgetItem) -> None:
        row, is_ticked = item.row(), item.checkState() == Qt.CheckState.Checked
        if row == _OVERALL:
            self._shows_overall = is_ticked
        elif not is_ticked:
            self._styles.pop(row, None)
        elif row not in self._styles:
            styles = set(range(2 * len(self._theme.series)))  # Each colour is solid or dashed.
            if len(self._styles) == len(styles):
                del self._styles[next(iter(self._styles))]
            self._styles[row] = min(styles - set(self._styles.values()))
        self._draw()

    def _pens(self) -> dict[int, QPen]:
        """The colour and the dashes of each ticked row."""
        pens = {_OVERALL: QPen(QColor(self._theme.text))} if self._shows_overall else {}
        for row, style in self._styles.items():
            is_dashed, colour = divmod(style, len(self._theme.series))
            pens[row] = QPen(QColor(self._theme.series[colour]))
            if is_dashed:
                pens[row].setStyle(Qt.PenStyle.DashLine)
        return pens

    def _draw(self) -> None:
        pens = self._pens()
        self._show_ticks(pens)
        for name, kind in CURVE_KINDS.items():
            plot = self.plots[name]
            plot.clear_lines()
            if kind.diagonal:
                plot.draw_line("", _DIAGONAL, _DIAGONAL, self._theme.muted, bold=False, dashed=True)
            # The curve of all classes is drawn last, and so lies on top.
            for row, curves in reversed(list(enumerate(self._rows))):
                if row in pens and (line := kind.line(curves)):
                    opacity = 1 if row == _OVERALL else kind.class_opacity
                    plot.draw_line(
                        curves.name,
                        *line,
                        blend(self._theme.base, pens[row].color().name(), opacity),
                        dots=kind.has_dots,
                        dashed=pens[row].style() == Qt.PenStyle.DashLine,
                        weight=1.3 if row == _OVERALL else 0.8,
                    )

    def _show_ticks(self, pens: dict[int, QPen]) -> None:
        blank = _swatch(QPen(Qt.PenStyle.NoPen))
        with QSignalBlocker(self.legend):
            for row in range(len(self._rows)):
                item = self.legend.item(row, 0)
                assert item is not None
                item.setCheckState(
                    Qt.CheckState.Checked if row in pens else Qt.CheckState.Unchecked
                )
                item.setIcon(_swatch(pens[row]) if row in pens else blank)


def _swatch(pen: QPen) -> QIcon:
    pixmap = QPixmap(_SWATCH_SIDE, _SWATCH_SIDE)
    pixmap.fill(Qt.GlobalColor.transparent)
    thick = QPen(pen)
    thick.setWidth(3)
    thick.setCapStyle(Qt.PenCapStyle.FlatCap)
    if pen.style() == Qt.PenStyle.DashLine:
        thick.setDashPattern([2, 1])
    with QPainter(pixmap) as painter:
        painter.setPen(thick)
        painter.drawLine(0, _SWATCH_SIDE // 2, _SWATCH_SIDE, _SWATCH_SIDE // 2)
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)  # Otherwise Qt tints it in a selected row.
    return icon
