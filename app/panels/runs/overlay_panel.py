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
from workbench_core.client.run_names import short_names
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.formatting import describe_metric, metric_axis
from workbench_core.spec.experiment.metric_names import likeliest_score, split_and_kind
from workbench_core.studies.overlay import AXES, Line, differing_options, overlay

_MOST_RUNS = 100
_WIDEST_SETTING = 180
_MOST_IN_LEGEND = 24
"""Six colours in two shades, solid and dashed. Further runs are drawn thin."""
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
        self.left_out = Note()
        self._column.addWidget(self.left_out)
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
        names = short_names([str(row[0]) for row in rows])
        shown = [
            [
                name,
                describe_metric(str(header[1]), score) if isinstance(score, float) else "",
                *rest,
            ]
            for name, (_, score, *rest) in zip(names, rows, strict=True)
        ]
        self.differences.show_rows([str(title) for title in header], rows, shown)
        for column in range(1, len(header)):  # Or one long path would push the rest out of view.
            width = min(self.differences.columnWidth(column), _WIDEST_SETTING)
            self.differences.setColumnWidth(column, width)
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
            self._column.insertWidget(1, self.plot, 1)
        plot = self.plot
        metric = self.curve.currentText()
        plot.setVisible(bool(self.lines))
        plot.set_theme(self._theme)
        split, kind = split_and_kind(metric)
        highest = max((np.fmax.reduce(line.y) for line in self.lines), default=0)
        title, factor = metric_axis(kind, highest)
        if kind != "lr":
            title = f"{title}, {split.replace('_', ' ')}"
        plot.name_axes(self.axis.currentText(), title)
        plot.getAxis("left").setLogMode(self.log_scale.isChecked())
        names = short_names([line.name for line in self.lines])
        for number, (name, line) in enumerate(zip(names, self.lines, strict=True)):
            # Once the theme's colours have run out, they come again dashed, then in another shade.
            turn, index = divmod(number, len(self._theme.series))
            shade = 0.45 * (turn // 2 % 2)
            colour = blend(self._theme.series[index], self._theme.text, shade)
            if line.band is not None:
                low, high = (self._scaled(edge * factor) for edge in line.band)
                plot.draw_band(name, line.x, low, high, colour)
            bold = number < _MOST_IN_LEGEND
            plot.draw_line(
                name,
                line.x,
                self._scaled(line.y * factor),
                colour,
                bold=bold,
                dots=len(line.x) < 30,
                dashed=bold and turn % 2 == 1,
            )
        plot.enableAutoRange()
        self.left_out.say(self._describe_left_out())

    def _describe_left_out(self) -> str:
        sentences = []
        if len(self._library.selection) > _MOST_RUNS:
            sentences.append(f"Only the first {_MOST_RUNS} of the selected runs are drawn.")
        if len(self.lines) > _MOST_IN_LEGEND:
            sentences.append(f"The lines after the first {_MOST_IN_LEGEND} are thin and unnamed.")
        if lacking := sum(row[1] == "" for row in self.differences.cells[1:]):
            verb = "has" if lacking == 1 else "have"
            sentences.append(f"{lacking} of the runs {verb} no {self.curve.currentText()}.")
        return " ".join(sentences) if self.lines else ""

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return log10_or_nan(values) if self.log_scale.isChecked() else values
