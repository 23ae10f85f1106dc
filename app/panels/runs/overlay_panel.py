"""The selected runs' curves on one plot, and the options in which those runs differ."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QVBoxLayout, QWidget

from app.state.workbench import Workbench
from app.widgets.basic import Choice, Note
from app.widgets.plot import Plot, log10_or_nan
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme, blend
from workbench_core.client.library import read_curves
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.metric_names import likeliest_score
from workbench_core.studies.overlay import AXES, Line, differing_options, overlay

_MOST_RUNS = 100
_MOST_IN_LEGEND = 12
_HINT = "Select runs in the table to overlay their curves."


class _Comparison(NamedTuple):
    metrics: list[str]
    """The name of every metric that one of the runs has."""
    lines: list[Line]
    differences: Sequence[Sequence[object]]
    """A table whose first row is its header."""


def _compare(paths: list[Path], metric: str, axis: str, by_seeds: bool) -> _Comparison:
    runs = []
    for path in paths:
        with suppress(InputError):  # The table of runs says what is wrong with it.
            runs.append(read_curves(path, [metric]))
    metrics = sorted({name for run in runs for name in run.names})
    lines = overlay(runs, metric, axis, by_seeds, 300)
    return _Comparison(metrics, lines, differing_options(runs, metric))


class OverlayPanel(QWidget):
    """Follows the library's selection. Its table `differences` is a panel of its own."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._tasks = workbench.tasks
        self._library = workbench.library
        self._theme = LIGHT
        self.lines: list[Line] = []
        self.plot: Plot | None = None
        """It is made when there is something to draw."""
        self.differences = TableView(
            "Options that differ", "Select runs to see the options in which they differ."
        )
        self.curve = Choice("Curve")
        self.curve.setMinimumContentsLength(14)
        self.curve.addItem("val/accuracy")
        self.axis = Choice("Horizontal axis")
        for name, title in AXES.items():
            self.axis.addItem(title, name)
        self.by_seeds = QCheckBox("Group seeds")
        self.by_seeds.setToolTip("Draw their mean, in a band from the lowest to the highest")
        self.log_scale = QCheckBox("Log scale")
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
        self.curve.activated.connect(self._load)
        self.axis.activated.connect(self._load)
        self.by_seeds.toggled.connect(self._load)
        self.log_scale.toggled.connect(self._load)
        workbench.library.selection_changed.connect(self._load)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self._draw()

    def _load(self) -> None:
        work = partial(
            _compare,
            self._library.selection[:_MOST_RUNS],
            self.curve.currentText(),
            self.axis.currentData(),
            self.by_seeds.isChecked(),
        )
        self._tasks.submit(work, self._show, key="overlay")

    def _show(self, comparison: _Comparison | TrickbenchError) -> None:
        if isinstance(comparison, TrickbenchError):
            self.lines = []
            self._draw()
            self.hint.say(str(comparison))
            return
        self.lines = comparison.lines
        if comparison.metrics:
            self._offer_metrics(comparison.metrics)
        header, *rows = comparison.differences
        self.differences.show_rows([str(title) for title in header], rows)
        self._draw()

    def _offer_metrics(self, metrics: list[str]) -> None:
        """If the runs lack the chosen metric, choose their task's main metric and load that."""
        chosen = self.curve.currentText()
        self.curve.offer(metrics)
        if chosen in metrics:
            self.curve.setCurrentText(chosen)
            return
        main_metrics = [task.main_metric for task in TASKS if task.main_metric in metrics]
        self.curve.setCurrentText(main_metrics[-1] if main_metrics else likeliest_score(metrics))
        self._load()

    def _draw(self) -> None:
        self.hint.say("" if self.lines else _HINT)
        if self.plot is None:
            if not self.lines:
                return
            self.plot = Plot("Step", "")
            self.plot.add_legend("right")
            self._column.addWidget(self.plot, 1)
        plot = self.plot
        metric = self.curve.currentText()
        plot.setVisible(bool(self.lines))
        plot.set_theme(self._theme)
        plot.name_axes(self.axis.currentText(), metric)
        plot.getAxis("left").setLogMode(self.log_scale.isChecked())
        for number, line in enumerate(self.lines):
            # Once the theme's colours have run out, they come again in another shade.
            shade, index = divmod(number, len(self._theme.series))
            colour = blend(self._theme.series[index], self._theme.text, 0.35 * (shade % 3))
            if line.band is not None:
                low, high = (self._scaled(edge) for edge in line.band)
                plot.draw_band(line.name, line.x, low, high, colour)
            bold = number < _MOST_IN_LEGEND
            values = self._scaled(line.y)
            plot.draw_line(line.name, line.x, values, colour, bold=bold, dots=len(line.x) < 30)
        plot.enableAutoRange()

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return log10_or_nan(values) if self.log_scale.isChecked() else values
