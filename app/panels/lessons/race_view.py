"""Both arms of a race: their training loss, and beside it what the round is about."""

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QGridLayout, QWidget

from app.widgets.basic import Line
from app.widgets.picture_grid import Picture, PictureGrid
from app.widgets.plot import Plot
from app.widgets.ridges import Ridges
from app.widgets.theme import LIGHT, Theme
from workbench_core.lessons.lesson import Round
from workbench_core.lessons.making import loss_curve
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.formatting import metric_title
from workbench_core.spec.experiment.records import Record
from workbench_core.store.contents import RunContents

_REDRAW_MS, _MOST_PICTURES = 100, 2
_WEIGHTS = 1.5, 0.8
"""The first curve is the wider, and so still shows where the second lies on it."""


class RaceView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.runs = RunContents(), RunContents()
        self._round: Round | None = None
        self._theme = LIGHT
        self.loss, self.score = Plot("Step", "Training loss"), Plot("Step", "")
        self.loss.add_legend((-1, 1))
        self.names = Line("question"), Line("question")
        self.histograms = Plot("", "Step"), Plot("", "Step")
        self.ridges = Ridges(), Ridges()
        self.pictures = (
            PictureGrid("Images of the first arm"),
            PictureGrid("Images of the second arm"),
        )
        grid = self._grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self.loss, 0, 0, 1, 2)
        grid.addWidget(self.score, 2, 0, 1, 2)
        for side, plot in enumerate(self.histograms):
            plot.invertY()
            plot.getAxis("left").lowest = 0
            plot.addItem(self.ridges[side])
            grid.addWidget(self.names[side], 1, side)
            grid.addWidget(plot, 2, side)
            grid.addWidget(self.pictures[side], 2, side)
            grid.setColumnStretch(side, 1)
        grid.setRowStretch(0, 1)
        self._redraw = QTimer(self, singleShot=True, interval=_REDRAW_MS)
        self._redraw.timeout.connect(self.draw)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        for plot in (self.loss, self.score, *self.histograms):
            plot.set_theme(theme)
        for name, colour in zip(self.names, theme.series, strict=False):
            name.setStyleSheet(f"color: {colour}")
        self.draw()

    def begin(self, round: Round) -> None:
        self._round, self.runs, show = round, (RunContents(), RunContents()), round.asks.show
        self._show_beside(show != "curves")
        for side, arm in enumerate(round.arms):
            self.names[side].setText(arm.name)
            self.names[side].setVisible(show != "curves")
            self.histograms[side].setVisible(show == "histograms")
            self.pictures[side].setVisible(show == "images")
        for plot in (self.loss, self.score):
            plot.clear_lines()
        self.draw()

    def _show_beside(self, shown: bool) -> None:
        """The validation curve waits for its first point, which a run may not live to see."""
        self.score.setVisible(
            shown and self._round is not None and self._round.asks.show == "curves"
        )
        self._grid.setRowStretch(2, int(shown))

    def add(self, side: int, records: list[Record]) -> None:
        self.runs[side].add(records)
        if not self._redraw.isActive():
            self._redraw.start()

    def draw(self) -> None:
        if (round := self._round) is None:
            return
        curves = [loss_curve(run) for run in self.runs]
        for side, curve in enumerate(curves):
            self._loss(round, side, curve)
            match round.asks.show:
                case "curves":
                    self._score(round, side, curve)
                case "histograms":
                    self._histogram(round, side)
                case "images":
                    self._images(side)
        self._fit_loss([y[np.isfinite(y)] for _, _, y in curves])

    def _loss(self, round: Round, side: int, curve: tuple[np.ndarray, ...]) -> None:
        arm, colour = round.arms[side], self._theme.series[side]
        self.loss.name_axes("Seconds" if round.timed else "Step", "Training loss")
        steps, seconds, losses = curve
        x = seconds if round.timed else steps
        self.loss.draw_line(_label(round, side), x, losses, colour, weight=_WEIGHTS[side])
        if elsewhere := arm.recorded:
            x = np.array(elsewhere.seconds if round.timed else elsewhere.steps)
            name = f"{_label(round, side)}, recorded elsewhere"
            self.loss.draw_line(
                name, x, np.array(elsewhere.losses), colour, dashed=True, weight=0.6
            )

    def _fit_loss(self, curves: list[np.ndarray]) -> None:
        """A loss that explodes leaves by the top, and does not flatten the other."""
        self.loss.enableAutoRange()
        if starts := [abs(y[0]) for y in curves if len(y)]:
            values = np.concatenate(curves)
            if values.max() > (ceiling := 3 * max(starts)) > 0:
                self.loss.setYRange(min(values.min(), 0), ceiling)

    def _score(self, round: Round, side: int, curve: tuple[np.ndarray, ...]) -> None:
        main = TASKS.get(round.arms[0].experiment.task).main_metric
        name = round.asks.measure if round.asks.measure.startswith("val/") else main
        percent = name.endswith("accuracy")
        title = f"Val. {metric_title(name).lower()}" + " (%)" * percent
        self.score.name_axes("Seconds" if round.timed else "Step", title)
        if table := self.runs[side].tables.get(f"metrics/{name}"):
            steps, seconds, _ = curve
            x = (
                np.interp(table["step"], steps, seconds)
                if round.timed and len(steps)
                else table["step"]
            )
            y = table["value"] * (100 if percent else 1)
            self.score.draw_line(
                _label(round, side),
                x,
                y,
                self._theme.series[side],
                dots=len(x) < 30,
                weight=_WEIGHTS[side],
            )
            self.score.enableAutoRange()
            self._show_beside(True)

    def _histogram(self, round: Round, side: int) -> None:
        gradient = "gradient" in round.asks.measure
        kind, layer = "gradients" if gradient else "activations", round.asks.layer
        table = self.runs[side].tables.get(f"histograms/{kind}/{layer}")
        self.histograms[side].name_axes(f"{kind.capitalize()} of {layer}", "Step")
        self.ridges[side].show_table(table, self._theme.series[side], self._theme)
        self.histograms[side].enableAutoRange()

    def _images(self, side: int) -> None:
        table = self.runs[side].tables.get("images/batch")
        newest = table["pixels"][table["step"] == table["step"][-1]] if table else ()
        self.pictures[side].show_pictures([Picture(each) for each in newest[:_MOST_PICTURES]])


def _label(round: Round, side: int) -> str:
    a, b = (arm.name for arm in round.arms)
    return (a, b)[side] if a != b else f"{a} ({'AB'[side]})"
