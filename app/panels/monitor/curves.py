"""Loss, accuracy and learning rate against the step, with smoothing and a cursor readout."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QSlider, QVBoxLayout

from app.panels.monitor.view import View
from app.widgets.basic import Choice, Line
from app.widgets.plot import Plot
from app.widgets.theme import blend
from workbench_core.client.library import Curves
from workbench_core.client.series import envelope, smoothed
from workbench_core.spec.experiment.formatting import describe_metric, metric_title
from workbench_core.store.contents import Table

_AXES = {"loss": "Loss", "accuracy": "Accuracy (%)", "lr": "Learning rate"}
_SPLITS = ("train", "val", "test")
_RIVALS = ("train/discriminator_loss", "train/generator_loss")
"""A GAN's losses, which share the first plot."""


class CurvesView(View):
    topics = ("metrics/",)

    def __init__(self) -> None:
        super().__init__("Loss, accuracy and learning rate appear here.\nPress Train.")
        self.setMinimumWidth(420)
        self._cursor: float | None = None
        self._parent: Curves | None = None

    def show_parent(self, parent: Curves | None) -> None:
        """For a branch to race against."""
        if parent is not self._parent:
            self._parent = parent
            if self._built:
                self.forget()
                self.refresh()

    def build(self, column: QVBoxLayout) -> None:
        self.smoothing = QSlider(Qt.Orientation.Horizontal)
        self.smoothing.setAccessibleName("Smoothing")
        self.smoothing.setRange(0, 99)
        self.smoothing.setValue(80)
        self.smoothing.setFixedWidth(90)
        self.smoothing.valueChanged.connect(self.refresh)
        self.log_scale = QCheckBox("Log scale")
        self.log_scale.toggled.connect(self._rescale)
        self.readout = Line("muted")
        self.readout.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.score = Choice("Metric in the middle plot")
        self.score.setMinimumContentsLength(14)
        self.score.activated.connect(self._choose_metric)
        controls = QHBoxLayout()
        for widget in (QLabel("Smoothing"), self.smoothing, self.log_scale, self.score):
            controls.addWidget(widget)
        controls.addStretch()
        column.addLayout(controls)
        side_by_side = QHBoxLayout()
        self.plots: dict[str, Plot] = {}
        self._rules: list[pg.InfiniteLine] = []
        self._points: dict[str, pg.ScatterPlotItem] = {}
        for kind, stretch in zip(_AXES, (4, 3, 3), strict=True):
            plot = self.plots[kind] = Plot("Step", _AXES[kind])
            side_by_side.addWidget(plot, stretch)
            self._rules.append(pg.InfiniteLine())
            self._rules[-1].hide()
            plot.addItem(self._rules[-1], ignoreBounds=True)
            self._points[kind] = pg.ScatterPlotItem(size=6, pen=None)
            self._points[kind].setZValue(2)
            plot.addItem(self._points[kind])
            plot.scene().sigMouseMoved.connect(partial(self._hover, plot))
            plot.getViewBox().sigRangeChangedManually.connect(self._zoomed)
            plot.getPlotItem().autoBtn.clicked.connect(self._zoomed)
        self.plots["loss"].add_legend((-1, 1))
        column.addLayout(side_by_side, 1)
        column.addWidget(self.readout)

    def restyle(self) -> None:
        for plot, rule in zip(self.plots.values(), self._rules, strict=True):
            plot.set_theme(self.theme)
            rule.setPen(pg.mkPen(self.theme.muted, style=Qt.PenStyle.DotLine))

    def forget(self) -> None:
        for plot in self.plots.values():
            plot.clear_lines()
            plot.enableAutoRange()

    def draw(self) -> None:
        spots: dict[str, list[dict[str, object]]] = {kind: [] for kind in self.plots}
        tables = self.contents.under("metrics")
        main = (
            self.contents.facts.get("plan", {}).get("main_metric", "val/accuracy").partition("/")[2]
        )
        others = sorted(
            {name.partition("/")[2] for name in tables if name not in _RIVALS} - {"loss", "lr"}
            | {main},
            key=lambda n: (n != main, n),
        )
        if others != [self.score.itemText(i) for i in range(self.score.count())]:
            self.score.clear()
            self.score.addItems(others)
        self.score.setVisible(len(others) > 1)
        middle = self.score.currentText()
        self._percent = middle.endswith("accuracy")
        self.plots["accuracy"].name_axes("Step", metric_title(middle) + " (%)" * self._percent)
        for name, table in sorted(tables.items()):
            split, _, metric = name.partition("/")
            kind = "accuracy" if metric == middle else metric * (metric in ("loss", "lr"))
            if name in _RIVALS:
                self._draw_metric(split, "loss", table, name)
            elif kind and split in _SPLITS:
                spots[kind] += self._draw_metric(split, kind, table)
        for name, curve in self._parent.metrics.items() if self._parent else ():
            kinds = {"train/loss": "loss", f"val/{middle}": "accuracy", "train/lr": "lr"}
            if kind := kinds.get(name, ""):
                weight = self.smoothing.value() / 100 * (kind == "loss")
                steps, values = smoothed(*curve, weight, 300)
                self.plots[kind].draw_line(
                    "parent", steps, self._scaled(kind, values), self.theme.muted
                )
        for kind, points in self._points.items():
            origin = [{"pos": (0, 0), "size": 0}] * self.plots[kind].is_flat()
            points.setData(spots[kind] + origin)  # One value alone gives an axis no scale.
        self._read_out()

    def _draw_metric(
        self, split: str, kind: str, table: Table, rival: str = ""
    ) -> list[dict[str, object]]:
        """Returns the points to mark: a held-out split has few, and may have only one."""
        plot, colour = self.plots[kind], self.theme.series[_SPLITS.index(split)]
        label = rival.removeprefix("train/").removesuffix("_loss") or split
        colour = self.theme.series[2 + _RIVALS.index(rival)] if rival else colour
        x, y, buckets = table["step"], table["value"], max(plot.width() // 2, 100)
        if not plot.getViewBox().autoRangeEnabled()[0]:
            start, end = np.searchsorted(x, np.array(plot.viewRange()[0]).astype(np.int64))
            x, y = (values[max(start - 1, 0) : end + 2] for values in (x, y))
        steps, values = envelope(x, y, buckets)
        values = self._scaled(kind, values)
        weight = self.smoothing.value() / 100
        if split == "train" and kind != "lr":
            faint = blend(self.theme.base, colour, 0.3)
            plot.draw_line(f"raw{rival}", steps, values, faint, bold=False)
            if weight:
                steps, values = smoothed(x, y, weight, buckets)
                values = self._scaled(kind, values)
        plot.draw_line(label, steps, values, colour)
        if len(steps) > (1 if split == "train" else 40):
            return []
        marked = zip(steps[np.isfinite(values)], values[np.isfinite(values)], strict=True)
        return [{"pos": point, "brush": pg.mkBrush(colour)} for point in marked]

    def _scaled(self, kind: str, values: np.ndarray) -> np.ndarray:
        if kind == "accuracy":
            return values * 100 if self._percent else values
        if self.log_scale.isChecked():
            return np.log10(np.where(values > 0, values, np.nan))
        return values

    def _rescale(self, log: bool) -> None:
        for kind in ("loss", "lr"):
            self.plots[kind].getAxis("left").setLogMode(log)
            self.plots[kind].enableAutoRange(axis="y")
        self.refresh()

    def _choose_metric(self) -> None:
        self.forget()
        self.refresh()

    def _zoomed(self, *_: object) -> None:
        self.refresh()

    def _hover(self, plot: Plot, position: QPointF) -> None:
        self._cursor = plot.getViewBox().mapSceneToView(position).x()
        self._read_out()

    def leaveEvent(self, event: object) -> None:
        self._cursor = None
        if self.currentIndex():
            self._read_out()

    def _read_out(self) -> None:
        """The recorded values nearest the cursor, or the newest ones."""
        tables, parts, step = self.contents.under("metrics"), [], 0
        for name in sorted(
            tables, key=lambda name: (name[:5] != "train", name[-4:] != "loss", name)
        ):
            index = -1 if self._cursor is None else _nearest(tables[name]["step"], self._cursor)
            step = step or int(tables[name]["step"][index])
            label = name.removeprefix("train/").replace("/", " ")
            parts.append(f"{label} {describe_metric(name, tables[name]['value'][index])}")
        self.readout.setText("  ·  ".join([f"Step {step:,}", *parts]))
        for rule in self._rules:
            rule.setVisible(self._cursor is not None)
            if self._cursor is not None:
                rule.setValue(step)


def _nearest(steps: np.ndarray, step: float) -> int:
    after = min(int(np.searchsorted(steps, round(min(max(step, 0), 2**62)))), len(steps) - 1)
    return after - 1 if after and step - steps[after - 1] < steps[after] - step else after
