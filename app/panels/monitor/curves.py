"""The loss, a score and the learning rate against the step, with smoothing and a readout."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QSlider, QToolButton, QVBoxLayout

from app.panels.monitor.readout import describe_latest, describe_near, split_title
from app.panels.monitor.view import Evidence, View
from app.state.workbench import Workbench
from app.widgets.basic import Choice, Line, LineHolder, plain_tooltip
from app.widgets.plot import Plot, log10_or_nan
from app.widgets.theme import blend
from workbench_core.client.library import Curves
from workbench_core.client.series import envelope, smoothed
from workbench_core.spec.experiment.formatting import metric_axis
from workbench_core.spec.experiment.metric_names import split_and_kind
from workbench_core.spec.experiment.watched import watched_script
from workbench_core.store.contents import Table

_AXIS_TITLES = {"loss": "Loss", "score": "Accuracy (%)", "lr": "Learning rate"}
_SPLITS = ("train", "val", "test", "curve", "held_back", "spot")
_NAMED_LOSSES = {"train/discriminator_loss": "discriminator", "train/generator_loss": "generator"}
"""Further metrics that go on the loss plot, each with its name in the legend."""
_SPEED = "tokens_per_second"
_MOST_MARKED_POINTS = 40
_WIDEST_LINEAR_RATIO = 1000
"""A loss that spans more than this is put on a log scale, if it is evidence or a parent's."""

_Spot = dict[str, object]
"""A point of a pyqtgraph scatter plot."""


class CurvesView(View):
    """Three plots side by side. A branch is drawn against the run that it came from."""

    table_prefixes = ("metrics/", "timing")
    panel_title = "Curves"
    hint_for_watched_run = "What the script passes to watcher.log appears here."

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench, "Loss, accuracy and learning rate appear here.\nPress Train.")
        self.setMinimumWidth(420)
        self._cursor: float | None = None
        self._score_factor = 1
        self._chosen_score = ""
        """The user's choice for the middle plot, which outlasts a change in the list."""
        self._log_scale_is_automatic = False
        self._parent_seen: Curves | None = None
        self._drawn: dict[str, set[str]] = {}
        """The names of the lines that the latest redraw has drawn, by plot."""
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
        self.score = Choice("Metric in the middle plot")
        self.score.setMinimumContentsLength(14)
        self.score.activated.connect(self._on_score_chosen)
        controls = QHBoxLayout()
        for widget in (QLabel("Smoothing"), self.smoothing, self.log_scale, self.score):
            controls.addWidget(widget)
        controls.addStretch()
        self.clear_shading = QToolButton(autoRaise=True)
        self.clear_shading.setText("Clear the shading")
        self.clear_shading.clicked.connect(self._drop_evidence)
        controls.addWidget(self.clear_shading)
        column.addLayout(controls)
        self.plots: dict[str, Plot] = {}
        self._cursor_lines: list[pg.InfiniteLine] = []
        self._points: dict[str, pg.ScatterPlotItem] = {}
        side_by_side = QHBoxLayout()
        for kind, stretch in zip(_AXIS_TITLES, (4, 3, 3), strict=True):
            side_by_side.addWidget(self._add_plot(kind), stretch)
        column.addLayout(side_by_side, 1)
        column.addWidget(LineHolder(self.readout))

    def _add_plot(self, kind: str) -> Plot:
        plot = self.plots[kind] = Plot("Step", _AXIS_TITLES[kind])
        plot.add_legend()
        cursor_line = pg.InfiniteLine()
        cursor_line.hide()
        cursor_line.setProperty("screen_only", True)
        self._cursor_lines.append(cursor_line)
        plot.addItem(cursor_line, ignoreBounds=True)
        self._points[kind] = pg.ScatterPlotItem(size=6, pen=None)
        self._points[kind].setZValue(2)
        plot.addItem(self._points[kind])
        plot.scene().sigMouseMoved.connect(partial(self._on_hover, plot))
        plot.getViewBox().sigRangeChangedManually.connect(self._on_zoom)
        plot.getPlotItem().autoBtn.clicked.connect(self._on_zoom)
        return plot

    def has_data(self) -> bool:
        return bool(self.contents.under("metrics"))

    def _metrics(self) -> dict[str, Table]:
        """The run's metrics, and among them its tokens a second if it counts those."""
        tables = self.contents.under("metrics")
        timing = self.contents.tables.get("timing")
        if tables and timing is not None and _SPEED in timing.columns():
            tables[f"train/{_SPEED}"] = speed = Table()
            speed.append({"step": timing["step"], "value": timing[_SPEED]})
        return tables

    def restyle(self) -> None:
        for plot in self.plots.values():
            plot.set_theme(self.theme)
        for line in self._cursor_lines:
            line.setPen(pg.mkPen(self.theme.muted, style=Qt.PenStyle.DotLine))

    def reset(self) -> None:
        for plot in self.plots.values():
            plot.clear_lines()
            plot.enableAutoRange()

    def shows_metric(self, metric: str) -> bool:
        return not metric.startswith(("memory/", "ranks/", "layers/"))

    def point_to(self, evidence: Evidence) -> None:
        tables = self._metrics()
        metric = split_and_kind(evidence.metric)[1]
        self._choose_score(tables)
        self.score.setCurrentText(metric)  # It stays as it is for a metric that it does not offer.
        self._chosen_score = self.score.currentText()
        self.reset()
        if metric == "loss" and evidence.metric in tables:
            self._use_log_scale_if_wide(tables[evidence.metric]["value"])

    def _use_log_scale_if_wide(self, losses: np.ndarray) -> None:
        losses = losses[np.isfinite(losses)]
        is_wide = len(losses) and 0 < losses.min() < losses.max() / _WIDEST_LINEAR_RATIO
        if is_wide and not self.log_scale.isChecked():
            self.log_scale.setChecked(True)
            self._log_scale_is_automatic = True

    def _choose_scale(self) -> None:
        """A parent that diverged would flatten its branch's loss. The user's own choice stays."""
        parent = self._playback.parent_curves
        if parent is not self._parent_seen:
            self._parent_seen = parent
            if parent is not None and "train/loss" in parent.metrics:
                self._use_log_scale_if_wide(parent.metrics["train/loss"][1])
        needs_log_scale = self.evidence is not None or parent is not None
        if self._log_scale_is_automatic and not needs_log_scale:
            self.log_scale.setChecked(False)

    def draw(self) -> None:
        self._choose_scale()
        tables = self._metrics()
        score = self._choose_score(tables)
        plot_of_metric = {"loss": "loss", "lr": "lr", score: "score"}
        spots: dict[str, list[_Spot]] = {kind: [] for kind in self.plots}
        self._drawn = {kind: set() for kind in self.plots}
        seen = set()
        # Of two names for one curve, such as `train/loss` and `loss`, the usual one is drawn.
        for name, table in sorted(tables.items(), key=lambda item: ("/" not in item[0], item[0])):
            split, metric = split_and_kind(name)
            if name in _NAMED_LOSSES:
                colour = self.theme.series[2 + list(_NAMED_LOSSES).index(name)]
                self._draw_metric("loss", split, table, _NAMED_LOSSES[name], colour)
            elif metric in plot_of_metric and (split, metric) not in seen:
                seen.add((split, metric))
                kind = plot_of_metric[metric]
                colour = self.theme.series[_SPLITS.index(split)]
                spots[kind] += self._draw_metric(kind, split, table, split_title(split), colour)
        if self._playback.parent_curves is not None:
            self._draw_parent(self._playback.parent_curves, score)
        self._mark_branch_point()
        for kind, plot in self.plots.items():
            plot.keep_lines(self._drawn[kind])  # After a rewind, some have no points yet.
            plot.show_placeholder("" if self._drawn[kind] else self._why_plot_is_empty(kind))
            if plot.is_flat():  # An invisible origin gives the axis a scale.
                spots[kind].append({"pos": (0, 0), "size": 0})
            self._points[kind].setData(spots[kind])
        self._shade_evidence(plot_of_metric)
        self._show_readout()

    def _why_plot_is_empty(self, kind: str) -> str:
        if kind == "score" and not watched_script(self.contents.facts):
            return "The score appears after a validation."
        return "None was logged."

    def _shade_evidence(self, plot_of_metric: dict[str, str]) -> None:
        """A metric without a plot of its own, such as a GAN's loss, is shaded in the first."""
        evidence = self.evidence
        self.clear_shading.setVisible(evidence is not None)
        for kind, plot in self.plots.items():
            if evidence and plot_of_metric.get(split_and_kind(evidence.metric)[1], "loss") == kind:
                plot.shade_span(evidence.span)
            else:
                plot.shade_span(None)

    def _drop_evidence(self) -> None:
        self.evidence = None
        self.refresh()

    def _choose_score(self, tables: dict[str, Table]) -> str:
        """Offer the run's scores for the middle plot, and return the one that is chosen."""
        plan = self.contents.facts.get("plan", {})
        _, main = split_and_kind(plan.get("main_metric", "val/accuracy"))
        metrics = {split_and_kind(name)[1] for name in tables if name not in _NAMED_LOSSES}
        others = sorted(metrics - {"loss", "lr", main})
        if main == "loss":  # It has a plot of its own.
            self.score.offer(others or ["accuracy"])
            self.plots["score"].setVisible(bool(others))
        else:
            self.score.offer([main, *others])
            self.plots["score"].show()
        if self._chosen_score in self.score.texts():
            self.score.setCurrentText(self._chosen_score)
        self.score.setVisible(self.score.count() > 1)
        score = self.score.currentText()
        curves = (table for name, table in tables.items() if split_and_kind(name)[1] == score)
        highest = max((np.fmax.reduce(table["value"]) for table in curves), default=0)
        title, self._score_factor = metric_axis(score, highest)
        self.plots["score"].name_axes("Step", title)
        return score

    def _draw_metric(
        self, kind: str, split: str, table: Table, label: str, colour: str
    ) -> list[_Spot]:
        """Return the points to mark. A held-out split has few, and may have only one."""
        plot = self.plots[kind]
        self._drawn[kind] |= {label, f"raw {label}"}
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
        """In grey, behind the branch: its training curves solid, its validation curves dashed."""
        curves = {
            "train/loss": ("loss", "parent train"),
            "val/loss": ("loss", "parent val"),
            f"train/{score}": ("score", "parent train"),
            f"val/{score}": ("score", "parent val"),
            "train/lr": ("lr", "parent"),
        }
        curves |= {name: ("loss", f"parent {label}") for name, label in _NAMED_LOSSES.items()}
        grey = blend(self.theme.base, self.theme.muted, 0.7)
        for name, (kind, label) in curves.items():
            if name not in parent.metrics:
                continue
            is_validation = name.startswith("val/")
            weight = 0 if is_validation or kind == "lr" else self.smoothing.value() / 100
            buckets = max(self.plots[kind].width() // 2, 100)
            steps, values = smoothed(*parent.metrics[name], weight, buckets)
            self._drawn[kind].add(label)
            self.plots[kind].draw_line(
                label,
                steps,
                self._scaled(kind, values),
                grey,
                dots=is_validation and len(steps) <= _MOST_MARKED_POINTS,
                dashed=is_validation or name == "train/generator_loss",
                behind=True,
            )

    def _mark_branch_point(self) -> None:
        """Every plot has the line. The last has room in its legend to say what it is."""
        if parent := self.contents.facts.get("parent"):
            for kind, plot in self.plots.items():
                name = f"branch at {parent['step']:,}" if kind == "lr" else ""
                if self._drawn[kind]:
                    self._drawn[kind].add(name)
                    plot.draw_marker(name, parent["step"], self.theme.text)

    def _scaled(self, kind: str, values: np.ndarray) -> np.ndarray:
        if kind == "score":
            return values * self._score_factor
        return log10_or_nan(values) if self.log_scale.isChecked() else values

    def _set_log_scale(self, on: bool) -> None:
        self._log_scale_is_automatic = False
        for kind in ("loss", "lr"):
            self.plots[kind].getAxis("left").setLogMode(on)
            self.plots[kind].enableAutoRange(axis="y")
        self.refresh()

    def _on_score_chosen(self) -> None:
        self._chosen_score = self.score.currentText()
        self._redraw_from_scratch()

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
        tables = self._metrics()
        if not tables:  # Another run has been opened, and the redraw is still to come.
            return
        if self._cursor is None:
            text = describe_latest(tables)
        else:
            step, text = describe_near(tables, self._cursor)
            for line in self._cursor_lines:
                line.setValue(step)
        self.readout.setText(text)
        self.readout.setToolTip(plain_tooltip(text))
        for line in self._cursor_lines:
            line.setVisible(self._cursor is not None)


def _visible_rows(plot: Plot, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The steps and the values in the plot's range, and one or two beyond each end."""
    steps, values = table["step"], table["value"]
    if plot.getViewBox().autoRangeEnabled()[0]:
        return steps, values
    start, end = np.searchsorted(steps, np.array(plot.viewRange()[0]).astype(np.int64))
    rows = slice(max(start - 1, 0), end + 2)
    return steps[rows], values[rows]
