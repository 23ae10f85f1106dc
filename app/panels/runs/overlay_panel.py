"""The selected runs' curves on one plot, above the options in which they differ."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QVBoxLayout, QWidget

from app.state.background import Errands
from app.widgets.basic import Choice, Note
from app.widgets.plot import Plot
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme, blend
from workbench_core.client.library import read_curves
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.studies.overlay import AXES, Line, differing_options, overlay

_MOST_RUNS, _MOST_NAMED = 100, 12
_HINT = "Select runs in the table to overlay their curves."


def _load(
    paths: list[Path], metric: str, axis: str, by_seeds: bool
) -> tuple[list[str], list[Line], list[list[Any]]]:
    runs = []
    for path in paths:
        with suppress(InputError):  # The table says what is wrong with it.
            runs.append(read_curves(path, [metric]))
    names = sorted({name for run in runs for name in run.names})
    return names, overlay(runs, metric, axis, by_seeds, 300), differing_options(runs, metric)


class OverlayPanel(QWidget):
    def __init__(self, errands: Errands) -> None:
        super().__init__()
        self._errands, self._theme = errands, LIGHT
        self._paths: list[Path] = []
        self.lines: list[Line] = []
        self.plot: Plot | None = None
        """Made when there is something to draw."""
        self.differences = TableView("Options that differ")
        self.curve, self.axis = Choice("Curve"), Choice("Horizontal axis")
        self.curve.setMinimumContentsLength(14)
        self.curve.addItem("val/accuracy")
        for name, title in AXES.items():
            self.axis.addItem(title, name)
        self.by_seeds, self.log_scale = QCheckBox("Group seeds"), QCheckBox("Log scale")
        self.by_seeds.setToolTip("Their mean, in a band from the lowest to the highest")
        for signal in (
            self.curve.activated,
            self.axis.activated,
            self.by_seeds.toggled,
            self.log_scale.toggled,
        ):
            signal.connect(self._ask)
        self.hint = Note(_HINT)
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        head = QHBoxLayout()
        for widget in (self.curve, QLabel("by"), self.axis, self.by_seeds, self.log_scale):
            head.addWidget(widget)
        head.addStretch()
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(6, 6, 6, 4)
        self._column.addLayout(head)
        self._column.addWidget(self.hint, 1)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self._draw()

    def show_runs(self, paths: list[Path]) -> None:
        self._paths = paths[:_MOST_RUNS]
        self._ask()

    def _ask(self) -> None:
        wanted = self.curve.currentText(), self.axis.currentData(), self.by_seeds.isChecked()
        self._errands.do("overlay", partial(_load, self._paths, *wanted), self._show)

    def _show(self, result: Any) -> None:
        if isinstance(result, TrickbenchError):
            self.hint.say(str(result))
            return
        names, self.lines, (header, *rows) = result
        chosen = self.curve.currentText()
        main = next(
            (task.main_metric for task in reversed(list(TASKS)) if task.main_metric in names), ""
        )
        if names and names != [self.curve.itemText(i) for i in range(self.curve.count())]:
            self.curve.clear()
            self.curve.addItems(names)
            self.curve.setCurrentIndex(
                max(self.curve.findText(chosen if chosen in names else main), 0)
            )
            if chosen not in names:
                self._ask()
        self.differences.show_rows(header, rows)
        self._draw()

    def _draw(self) -> None:
        self.hint.say(_HINT * (not self.lines))
        if self.plot is None and self.lines:
            self.plot = Plot("Step", "")
            self.plot.add_legend((-1, -1))
            self._column.addWidget(self.plot, 1)
        if self.plot is None:
            return
        theme, log, metric = self._theme, self.log_scale.isChecked(), self.curve.currentText()
        self.plot.setVisible(bool(self.lines))
        self.plot.set_theme(theme)
        self.plot.name_axes(self.axis.currentText(), metric)
        self.plot.move_legend((-1, -1) if "accuracy" in metric else (-1, 1))
        self.plot.getAxis("left").setLogMode(log)

        def scaled(values: np.ndarray) -> np.ndarray:
            return np.log10(np.where(values > 0, values, np.nan)) if log else values

        for number, line in enumerate(self.lines):
            colour = blend(theme.series[number % 6], theme.text, 0.35 * (number // 6 % 3))
            if line.band is not None:
                self.plot.draw_band(
                    line.name, line.x, scaled(line.band[0]), scaled(line.band[1]), colour
                )
            self.plot.draw_line(
                line.name,
                line.x,
                scaled(line.y),
                colour,
                bold=number < _MOST_NAMED,
                dots=len(line.x) < 30,
            )
        self.plot.enableAutoRange()
