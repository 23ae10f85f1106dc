"""Both arms of a race: their training loss, and the round's measure, histograms or images."""

import html

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QSizePolicy, QVBoxLayout, QWidget

from app.widgets.basic import Line, Note
from app.widgets.picture_grid import Picture, PictureGrid
from app.widgets.plot import Plot
from app.widgets.ridges import Ridges
from app.widgets.theme import LIGHT, Theme
from workbench_core.lessons.authoring import loss_curve
from workbench_core.lessons.measure_curves import axis_title, measure_curve, plotted_measure
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.words import ENGLISH, Words, has_right_to_left_letters, isolated
from workbench_core.store.contents import RunContents

_REDRAW_MS = 100
_MOST_PICTURES = 2
_MOST_DOTS = 30
_LINE_WIDTHS = 1.5, 0.8
"""The first arm's line is wider, so that it still shows where the second covers it."""


class RaceView(QWidget):
    """Draws the records of both arms, at most ten times a second.

    The plots have their titles above them, where a long one has room, and share one legend.
    """

    def __init__(self) -> None:
        super().__init__()
        self.runs = RunContents(), RunContents()
        self._round: Round | None = None
        self._words = ENGLISH
        self._theme = LIGHT
        self.legend = Note(tone="plain")
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.legend.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.loss = Plot("Step", "")
        self.score = Plot("Step", "")
        self.loss_title = Note(tone="plain")
        self.score_title = Note(tone="plain")
        self.names = Line("question"), Line("question")
        self.histograms = Plot("", "Step"), Plot("", "Step")
        self.ridges = Ridges(), Ridges()
        self.pictures = (
            PictureGrid("Images of the first arm"),
            PictureGrid("Images of the second arm"),
        )
        self._lay_out()
        self._redraw = QTimer(self, singleShot=True, interval=_REDRAW_MS)
        self._redraw.timeout.connect(self.draw)

    def _lay_out(self) -> None:
        self.setObjectName("race")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        for plot in (self.loss, self.score, *self.histograms):  # They take whatever room is left.
            plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._loss_box = _titled(self.loss_title, self.loss)
        self._score_box = _titled(self.score_title, self.score)
        self._pair_box = QWidget()
        grid = QGridLayout(self._pair_box)
        grid.setContentsMargins(0, 0, 0, 0)
        for side, plot in enumerate(self.histograms):
            plot.invertY()
            plot.getAxis("left").lowest = 0
            plot.addItem(self.ridges[side])
            self.names[side].setAlignment(Qt.AlignmentFlag.AlignCenter)
            grid.addWidget(self.names[side], 0, side)
            grid.addWidget(plot, 1, side)
            grid.addWidget(self.pictures[side], 1, side)
            grid.setColumnStretch(side, 1)
        self._plots = QBoxLayout(QBoxLayout.Direction.TopToBottom)
        for box in (self._loss_box, self._score_box, self._pair_box):
            self._plots.addWidget(box, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(6, 4, 10, 2)
        column.setSpacing(2)
        column.addWidget(self.legend)
        column.addLayout(self._plots, 1)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Above a view there is room for only one row of plots."""
        is_low = self.width() > 1.8 * self.height()
        directions = QBoxLayout.Direction
        self._plots.setDirection(directions.LeftToRight if is_low else directions.TopToBottom)
        self._plots.setStretchFactor(self._pair_box, 2 if is_low else 1)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.setStyleSheet(f"#race {{ background: {theme.base}; }}")
        for plot in (self.loss, self.score, *self.histograms):
            plot.set_theme(theme)
        for name, colour in zip(self.names, theme.series, strict=False):
            name.setStyleSheet(f"color: {colour}")
        self._write_legend()
        self.draw()

    def begin(self, round: Round, words: Words, runs: tuple[RunContents, RunContents]) -> None:
        """Shows a race. While it runs, call `draw_soon` whenever `runs` have grown."""
        self._round = round
        self._words = words
        self.runs = runs
        show = round.options.show
        self._score_box.hide()  # Until its first point, which a run may never reach.
        self._pair_box.setVisible(show != "curves")
        for side, arm in enumerate(round.arms):
            self.names[side].setText(arm.name)
            self.histograms[side].setVisible(show == "histograms")
            self.pictures[side].setVisible(show == "images")
        titles = words.say("training_loss"), axis_title(plotted_measure(round), words)
        self.loss_title.say(titles[0])
        self.score_title.say(titles[1])
        for plot, title in zip((self.loss, self.score), titles, strict=True):
            plot.clear_lines()
            plot.name_axes(words.say("seconds" if round.timed else "step"), title)
            plot.getAxis("left").showLabel(False)  # It is kept for a saved figure.
            plot.getAxis("bottom").integers_only = not round.timed
        self._write_legend()
        self.draw()

    def draw_soon(self) -> None:
        if not self._redraw.isActive():
            self._redraw.start()

    def draw(self) -> None:
        round = self._round
        if round is None:
            return
        curves = _drawable([loss_curve(run) for run in self.runs])
        for side, curve in enumerate(curves):
            self._draw_loss(round, side, curve)
            match round.options.show:
                case "curves":
                    self._draw_score(round, side, curve)
                case "histograms":
                    self._draw_histogram(round, side)
                case "images":
                    self._draw_images(side)
        _fit(self.loss, [losses for _, _, losses in curves])
        for plot in (self.loss, self.score):
            plot.getAxis("left").showLabel(False)

    def _write_legend(self) -> None:
        if self._round is None:
            return
        entries = []
        for side, arm in enumerate(self._round.arms):
            colour = self._theme.series[side]
            entries.append(_legend_entry("▬", colour, _label(self._round, side)))
            if arm.recorded:
                entries.append(_legend_entry("╍", colour, self._recorded_label(self._round, side)))
        self.legend.say(f'<div dir="ltr">{" &nbsp; &nbsp; ".join(entries)}</div>')

    def _recorded_label(self, round: Round, side: int) -> str:
        return self._words.say("recorded_line", arm=_label(round, side))

    def _draw_loss(self, round: Round, side: int, curve: tuple[np.ndarray, ...]) -> None:
        colour = self._theme.series[side]
        steps, seconds, losses = curve
        x = seconds if round.timed else steps
        self.loss.draw_line(_label(round, side), x, losses, colour, weight=_LINE_WIDTHS[side])
        if recording := round.arms[side].recorded:
            x = np.array(recording.seconds if round.timed else recording.steps)
            name = self._recorded_label(round, side)
            self.loss.draw_line(
                name, x, np.array(recording.losses), colour, dashed=True, weight=0.6
            )

    def _draw_score(self, round: Round, side: int, losses: tuple[np.ndarray, ...]) -> None:
        name = plotted_measure(round)
        curves = [measure_curve(name, run, round.options.layer) for run in self.runs]
        curve = curves[side]
        if curve is None:
            return
        steps, seconds, _ = losses
        x = curve.steps
        if round.timed and len(steps):
            x = np.interp(x, steps, seconds)
        self.score.draw_line(
            _label(round, side),
            x,
            curve.values,
            self._theme.series[side],
            dots=len(x) < _MOST_DOTS,
            weight=_LINE_WIDTHS[side],
        )
        if name.endswith("loss"):
            _fit(self.score, [each.values for each in curves if each])
        else:
            self.score.enableAutoRange()
        self._score_box.show()

    def _draw_histogram(self, round: Round, side: int) -> None:
        kind = "gradients" if "gradient" in round.options.measure else "activations"
        layer = round.options.layer
        table = self.runs[side].tables.get(f"histograms/{kind}/{layer}")
        plot = self.histograms[side]
        plot.name_axes(self._words.say(f"{kind}_of", layer=layer), self._words.say("step"))
        self.ridges[side].show_table(table, self._theme.series[side], self._theme)
        plot.enableAutoRange()

    def _draw_images(self, side: int) -> None:
        table = self.runs[side].tables.get("images/batch")
        newest = table["pixels"][table["step"] == table["step"][-1]] if table else ()
        self.pictures[side].show_pictures([Picture(each) for each in newest[:_MOST_PICTURES]])


def _titled(title: Note, plot: Plot) -> QWidget:
    title.setAlignment(Qt.AlignmentFlag.AlignCenter)
    box = QWidget()
    column = QVBoxLayout(box)
    column.setContentsMargins(0, 0, 0, 0)
    column.setSpacing(0)
    column.addWidget(title)
    column.addWidget(plot, 1)
    return box


def _drawable(curves: list[tuple[np.ndarray, ...]]) -> list[tuple[np.ndarray, ...]]:
    """Cuts losses off far above the plot. Qt would drop a huge one's line, and those before it."""
    starts = [abs(losses[0]) for _, _, losses in curves if len(losses) and np.isfinite(losses[0])]
    limit = 50 * max(starts, default=0) or np.inf
    return [(steps, seconds, np.minimum(losses, limit)) for steps, seconds, losses in curves]


def _fit(plot: Plot, losses: list[np.ndarray]) -> None:
    """Cap the axis, so that a loss that explodes does not flatten the other arm's curve."""
    plot.enableAutoRange()
    curves = [each[np.isfinite(each)] for each in losses]
    if starts := [abs(curve[0]) for curve in curves if len(curve)]:
        values = np.concatenate(curves)
        ceiling = 3 * max(starts)
        if 0 < ceiling < values.max():
            plot.setYRange(min(values.min(), 0), ceiling)


def _legend_entry(sample: str, colour: str, name: str) -> str:
    if has_right_to_left_letters(name):
        name = isolated(name)
    return f'<span style="color: {colour}">{sample}</span>&nbsp;{html.escape(name)}'


def _label(round: Round, side: int) -> str:
    """An arm's name in the legend. Arms with the same name are told apart by a letter."""
    name = round.arms[side].name
    if round.arms[0].name != round.arms[1].name:
        return name
    return f"{name} (A)" if side == 0 else f"{name} (B)"
