"""Both arms of a race: their training loss, above the scores, histograms or images."""

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QGridLayout, QWidget

from app.widgets.basic import Line
from app.widgets.picture_grid import Picture, PictureGrid
from app.widgets.plot import Plot
from app.widgets.ridges import Ridges
from app.widgets.theme import LIGHT, Theme
from workbench_core.lessons.authoring import loss_curve
from workbench_core.lessons.lesson import Round
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.formatting import metric_title
from workbench_core.spec.experiment.records import Record
from workbench_core.store.contents import RunContents

_REDRAW_MS = 100
_MOST_PICTURES = 2
_LINE_WIDTHS = 1.5, 0.8
"""The first arm's line is wider, so that it still shows where the second covers it."""


class RaceView(QWidget):
    """Collects the records of both arms, and redraws at most ten times a second."""

    def __init__(self) -> None:
        super().__init__()
        self.runs = RunContents(), RunContents()
        self._round: Round | None = None
        self._theme = LIGHT
        self.loss = Plot("Step", "Training loss")
        self.score = Plot("Step", "")
        self.loss.add_legend()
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
        self._round = round
        self.runs = RunContents(), RunContents()
        show = round.options.show
        self._show_lower_row(show != "curves")
        for side, arm in enumerate(round.arms):
            self.names[side].setText(arm.name)
            self.names[side].setVisible(show != "curves")
            self.histograms[side].setVisible(show == "histograms")
            self.pictures[side].setVisible(show == "images")
        for plot in (self.loss, self.score):
            plot.clear_lines()
        self.draw()

    def _show_lower_row(self, shown: bool) -> None:
        """The validation plot stays hidden until its first point, which a run may never reach."""
        self.score.setVisible(
            shown and self._round is not None and self._round.options.show == "curves"
        )
        self._grid.setRowStretch(2, int(shown))

    def add(self, side: int, records: list[Record]) -> None:
        self.runs[side].add(records)
        if not self._redraw.isActive():
            self._redraw.start()

    def draw(self) -> None:
        round = self._round
        if round is None:
            return
        curves = [loss_curve(run) for run in self.runs]
        for side, curve in enumerate(curves):
            self._draw_loss(round, side, curve)
            match round.options.show:
                case "curves":
                    self._draw_score(round, side, curve)
                case "histograms":
                    self._draw_histogram(round, side)
                case "images":
                    self._draw_images(side)
        self._fit_loss([y[np.isfinite(y)] for _, _, y in curves])

    def _draw_loss(self, round: Round, side: int, curve: tuple[np.ndarray, ...]) -> None:
        arm = round.arms[side]
        colour = self._theme.series[side]
        self.loss.name_axes("Seconds" if round.timed else "Step", "Training loss")
        steps, seconds, losses = curve
        x = seconds if round.timed else steps
        self.loss.draw_line(_label(round, side), x, losses, colour, weight=_LINE_WIDTHS[side])
        if recording := arm.recorded:
            x = np.array(recording.seconds if round.timed else recording.steps)
            name = f"{_label(round, side)}, recorded elsewhere"
            self.loss.draw_line(
                name, x, np.array(recording.losses), colour, dashed=True, weight=0.6
            )

    def _fit_loss(self, curves: list[np.ndarray]) -> None:
        """Cap the axis, so that a loss that explodes does not flatten the other arm's curve."""
        self.loss.enableAutoRange()
        if starts := [abs(y[0]) for y in curves if len(y)]:
            values = np.concatenate(curves)
            ceiling = 3 * max(starts)
            if 0 < ceiling < values.max():
                self.loss.setYRange(min(values.min(), 0), ceiling)

    def _draw_score(self, round: Round, side: int, curve: tuple[np.ndarray, ...]) -> None:
        main = TASKS.get(round.arms[0].experiment.task).main_metric
        name = round.options.measure if round.options.measure.startswith("val/") else main
        percent = name.endswith("accuracy")
        title = f"Val. {metric_title(name).lower()}"
        if percent:
            title += " (%)"
        self.score.name_axes("Seconds" if round.timed else "Step", title)
        if table := self.runs[side].tables.get(f"metrics/{name}"):
            steps, seconds, _ = curve
            x = table["step"]
            if round.timed and len(steps):
                x = np.interp(x, steps, seconds)
            y = table["value"] * (100 if percent else 1)
            self.score.draw_line(
                _label(round, side),
                x,
                y,
                self._theme.series[side],
                dots=len(x) < 30,
                weight=_LINE_WIDTHS[side],
            )
            self.score.enableAutoRange()
            self._show_lower_row(True)

    def _draw_histogram(self, round: Round, side: int) -> None:
        kind = "gradients" if "gradient" in round.options.measure else "activations"
        layer = round.options.layer
        table = self.runs[side].tables.get(f"histograms/{kind}/{layer}")
        self.histograms[side].name_axes(f"{kind.capitalize()} of {layer}", "Step")
        self.ridges[side].show_table(table, self._theme.series[side], self._theme)
        self.histograms[side].enableAutoRange()

    def _draw_images(self, side: int) -> None:
        table = self.runs[side].tables.get("images/batch")
        newest = table["pixels"][table["step"] == table["step"][-1]] if table else ()
        self.pictures[side].show_pictures([Picture(each) for each in newest[:_MOST_PICTURES]])


def _label(round: Round, side: int) -> str:
    """An arm's name in the legend. Arms with the same name are told apart by a letter."""
    name = round.arms[side].name
    if round.arms[0].name != round.arms[1].name:
        return name
    return f"{name} (A)" if side == 0 else f"{name} (B)"
