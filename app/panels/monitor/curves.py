"""The loss, a score and the learning rate against the step, with smoothing and a readout."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QSlider, QVBoxLayout

from app.panels.monitor.view import View
from app.state.workbench import Workbench
from app.widgets.basic import Choice, Line, LineHolder
from app.widgets.plot import Plot, log10_or_nan
from app.widgets.theme import blend
from workbench_core.client.library import Curves
from workbench_core.client.series import envelope, smoothed
from workbench_core.spec.experiment.formatting import describe_metric, metric_title
from workbench_core.spec.experiment.metric_names import split_and_kind
from workbench_core.spec.experiment.watched import watched_script
from workbench_core.store.contents import Table

_AXIS_TITLES = {"loss": "Loss", "score": "Accuracy (%)", "lr": "Learning rate"}
_SPLITS = ("train", "val", "test", "curve", "held_back")
_NAMED_LOSSES = {"train/discriminator_loss": "discriminator", "train/generator_loss": "generator"}
"""Further metrics that go on the loss plot, each with its name in the legend."""
_MOST_MARKED_POINTS = 40

_Spot = dict[str, object]
"""A point of a pyqtgraph scatter plot."""


class CurvesView(View):
    """Three plots side by side. A branch is drawn against the run that it came from."""

    table_prefixes = ("metrics/",)
    hint_for_watched_run = "What the script passes to watcher.log appears here."

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench, "Loss, accuracy and learning rate appear here.\nPress Train.")
        self.setMinimumWidth(420)
        self._cursor: float | None = None
        self._score_is_percentage = False
        workbench.playback.parent_changed.connect(self._redraw_from_scratch)

    def build(self, column: QVBoxLayout) -> None:
        self.smoothing = QSlider(Qt.Orientation.Horizontal)
        self.smoothing.setAccessibleName("Smoothing")
        self.smoothing.setRange(0, 99)
        self.smoothing.setValue(80)
        self.smoothing.setFixedWidth(90)
        self.smoothing.valueChanged.connect(self.refresh)
        self.log_scale = QCheckBox("Log scale")
        self.log_scale.toggled.connect(self._set_log_scale)
        self.readout = Line("muted")
        self.readout.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.score = Choice("Metric in the middle plot")
        self.score.setMinimumContentsLength(14)
        self.score.activated.connect(self._redraw_from_scratch)
        controls = QHBoxLayout()
        for widget in (QLabel("Smoothing"), self.smoothing, self.log_scale, self.score):
            controls.addWidget(widget)
        controls.addStretch()
        column.addLayout(controls)
        self.plots: dict[str, Plot] = {}
        self._cursor_lines: list[pg.InfiniteLine] = []
        self._points: dict[str, pg.ScatterPlotItem] = {}
        side_by_side = QHBoxLayout()
        for kind, stretch in zip(_AXIS_TITLES, (4, 3, 3), strict=True):
            side_by_side.addWidget(self._add_plot(kind), stretch)
        self.plots["loss"].add_legend((-1, 1))
        column.addLayout(side_by_side, 1)
        column.addWidget(LineHolder(self.readout))

    def _add_plot(self, kind: str) -> Plot:
        plot = self.plots[kind] = Plot("Step", _AXIS_TITLES[kind])
        cursor_line = pg.InfiniteLine()
        cursor_line.hide()
        self._cursor_lines.append(cursor_line)
        plot.addItem(cursor_line, ignoreBounds=True)
        self._points[kind] = pg.ScatterPlotItem(size=6, pen=None)
        self._points[kind].setZValue(2)
        plot.addItem(self._points[kind])
        plot.scene().sigMouseMoved.connect(partial(self._on_hover, plot))
        plot.getViewBox().sigRangeChangedManually.connect(self._on_zoom)
        plot.getPlotItem().autoBtn.clicked.connect(self._on_zoom)
        return plot

    def restyle(self) -> None:
        for plot in self.plots.values():
            plot.set_theme(self.theme)
        for line in self._cursor_lines:
            line.setPen(pg.mkPen(self.theme.muted, style=Qt.PenStyle.DotLine))

    def reset(self) -> None:
        for plot in self.plots.values():
            plot.clear_lines()
            plot.enableAutoRange()

    def draw(self) -> None:
        tables = self.contents.under("metrics")
        score = self._choose_score(tables)
        plot_of_metric = {"loss": "loss", "lr": "lr", score: "score"}
        spots: dict[str, list[_Spot]] = {kind: [] for kind in self.plots}
        drawn = set()
        # Of two names for one curve, such as `train/loss` and `loss`, the usual one is drawn.
        for name, table in sorted(tables.items(), key=lambda item: ("/" not in item[0], item[0])):
            split, metric = split_and_kind(name)
            if name in _NAMED_LOSSES:
                colour = self.theme.series[2 + list(_NAMED_LOSSES).index(name)]
                self._draw_metric("loss", split, table, _NAMED_LOSSES[name], colour)
            elif metric in plot_of_metric and (split, metric) not in drawn:
                drawn.add((split, metric))
                kind = plot_of_metric[metric]
                colour = self.theme.series[_SPLITS.index(split)]
                spots[kind] += self._draw_metric(
                    kind, split, table, split.replace("_", " "), colour
                )
        if self._playback.parent_curves is not None:
            self._draw_parent(self._playback.parent_curves, score)
        for kind, points in self._points.items():
            if self.plots[kind].is_flat():  # An invisible origin gives the axis a scale.
                spots[kind].append({"pos": (0, 0), "size": 0})
            points.setData(spots[kind])
        self._show_readout()

    def _choose_score(self, tables: dict[str, Table]) -> str:
        """Offer the run's scores for the middle plot, and return the one that is chosen."""
        plan = self.contents.facts.get("plan", {})
        _, main = split_and_kind(plan.get("main_metric", "val/accuracy"))
        metrics = {split_and_kind(name)[1] for name in tables if name not in _NAMED_LOSSES}
        others = sorted(metrics - {"loss", "lr", main})
        if main == "loss" and watched_script(self.contents.facts):  # It has a plot of its own.
            self.score.offer(others or ["accuracy"])
            self.plots["score"].setVisible(bool(others))
        else:
            self.score.offer([main, *others])
            self.plots["score"].show()
        self.score.setVisible(self.score.count() > 1)
        score = self.score.currentText()
        # A watched loop may have logged its accuracy as a percentage already.
        values = (table["value"] for name, table in tables.items() if score in name.lower())
        self._score_is_percentage = score.endswith("accuracy") and not any(
            (each > 1).any() for each in values
        )
        unit = " (%)" if self._score_is_percentage else ""
        self.plots["score"].name_axes("Step", metric_title(score) + unit)
        return score

    def _draw_metric(
        self, kind: str, split: str, table: Table, label: str, colour: str
    ) -> list[_Spot]:
        """Return the points to mark. A held-out split has few, and may have only one."""
        plot = self.plots[kind]
        buckets = max(plot.width() // 2, 100)
        all_steps, all_values = _visible_rows(plot, table)
        steps, values = envelope(all_steps, all_values, buckets)
        if split == "train" and kind != "lr":
            faint = blend(self.theme.base, colour, 0.3)
            plot.draw_line(f"raw {label}", steps, self._scaled(kind, values), faint, bold=False)
            if weight := self.smoothing.value() / 100:
                steps, values = smoothed(all_steps, all_values, weight, buckets)
        values = self._scaled(kind, values)
        plot.draw_line(label, steps, values, colour)
        most_marked = 1 if split == "train" else _MOST_MARKED_POINTS
        if len(steps) > most_marked:
            return []
        finite = np.isfinite(values)
        points = zip(steps[finite], values[finite], strict=True)
        return [{"pos": point, "brush": pg.mkBrush(colour)} for point in points]

    def _draw_parent(self, parent: Curves, score: str) -> None:
        for name, kind in (("train/loss", "loss"), (f"val/{score}", "score"), ("train/lr", "lr")):
            if name in parent.metrics:
                weight = self.smoothing.value() / 100 if kind == "loss" else 0
                steps, values = smoothed(*parent.metrics[name], weight, 300)
                values = self._scaled(kind, values)
                self.plots[kind].draw_line("parent", steps, values, self.theme.muted)

    def _scaled(self, kind: str, values: np.ndarray) -> np.ndarray:
        if kind == "score":
            return values * 100 if self._score_is_percentage else values
        return log10_or_nan(values) if self.log_scale.isChecked() else values

    def _set_log_scale(self, on: bool) -> None:
        for kind in ("loss", "lr"):
            self.plots[kind].getAxis("left").setLogMode(on)
            self.plots[kind].enableAutoRange(axis="y")
        self.refresh()

    def _redraw_from_scratch(self) -> None:
        if self._built:
            self.reset()
            self.refresh()

    def _on_zoom(self, *_: object) -> None:
        self.refresh()

    def _on_hover(self, plot: Plot, position: QPointF) -> None:
        self._cursor = plot.getViewBox().mapSceneToView(position).x()
        self._show_readout()

    def leaveEvent(self, event: object) -> None:
        self._cursor = None
        if self.shows_data:
            self._show_readout()

    def _show_readout(self) -> None:
        """Show the recorded values nearest the cursor, or else the newest ones."""
        tables = self.contents.under("metrics")
        parts = []
        step = 0
        for name in sorted(tables, key=_readout_order):
            table = tables[name]
            index = -1 if self._cursor is None else _nearest(table["step"], self._cursor)
            step = step or int(table["step"][index])
            label = name.removeprefix("train/").replace("/", " ")
            parts.append(f"{label} {describe_metric(name, table['value'][index])}")
        self.readout.setText("  ·  ".join([f"Step {step:,}", *parts]))
        for line in self._cursor_lines:
            line.setVisible(self._cursor is not None)
            if self._cursor is not None:
                line.setValue(step)


def _visible_rows(plot: Plot, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The steps and the values in the plot's range, and one or two beyond each end."""
    steps, values = table["step"], table["value"]
    if plot.getViewBox().autoRangeEnabled()[0]:
        return steps, values
    start, end = np.searchsorted(steps, np.array(plot.viewRange()[0]).astype(np.int64))
    rows = slice(max(start - 1, 0), end + 2)
    return steps[rows], values[rows]


def _readout_order(name: str) -> tuple[bool, bool, str]:
    """Training comes before the other splits, and losses before the other metrics."""
    split, metric = split_and_kind(name)
    return split != "train", not metric.endswith("loss"), name


def _nearest(steps: np.ndarray, step: float) -> int:
    """The index of the step that is nearest to `step`."""
    # Searching for a float would make numpy convert the whole array.
    whole_step = round(min(max(step, 0), 2**62))
    after = min(int(np.searchsorted(steps, whole_step)), len(steps) - 1)
    if after > 0 and step - steps[after - 1] < steps[after] - step:
        return after - 1
    return after
