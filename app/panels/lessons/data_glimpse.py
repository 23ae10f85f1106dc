"""A few samples of an arm's data: as pictures, points, signals or rows, whichever suits them."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QStackedWidget

from app.widgets.picture import Marks
from app.widgets.picture_grid import Picture, PictureGrid
from app.widgets.plot import Plot
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme
from workbench_core.lessons.setup import DataGlimpse, point_of
from workbench_core.lessons.words import ENGLISH, Words
from workbench_core.spec.protocol.samples import ShownSample
from workbench_core.studies.boundary_picture import CLASS_COLOURS

_MOST_SIGNALS = 4
_LONGEST_TEXT = 200
_LONGEST_VALUE = 30
_TALLEST_PLOT = 1.1
"""As a share of its width, so that a circle of points stays round."""
_SYMBOLS = ("o", "t1", "s", "d", "t", "star")


class DataGlimpseView(QStackedWidget):
    """Shows whichever of its three widgets suits the samples."""

    def __init__(self) -> None:
        super().__init__()
        self._glimpse: DataGlimpse | None = None
        self._words = ENGLISH
        self._theme = LIGHT
        self._scatters: list[pg.ScatterPlotItem] = []
        self.pictures = PictureGrid("Samples of the data")
        self.pictures.narrowest = 56
        self.plot = Plot("", "")
        self.plot.add_legend()
        self.rows = TableView("Rows of the data")
        self.rows.setWordWrap(True)
        self.rows.setAlternatingRowColors(True)
        self.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
        for widget in (self.pictures, self.plot, self.rows):
            self.addWidget(widget)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.plot.setMaximumHeight(max(round(_TALLEST_PLOT * self.width()), 100))
        self.plot.resize(self.size())

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.plot.set_theme(theme)
        if self._glimpse is not None:
            self.show_glimpse(self._glimpse, self._words)

    def show_glimpse(self, glimpse: DataGlimpse, words: Words) -> None:
        self._glimpse, self._words = glimpse, words
        self.plot.clear_lines()
        while self._scatters:
            self.plot.removeItem(self._scatters.pop())
        if any(sample.image for sample in glimpse.samples):
            self._show_pictures(glimpse)
        elif any(sample.signal for sample in glimpse.samples):
            self._show_signals(glimpse)
        elif glimpse.is_points:
            self._show_points(glimpse)
        else:
            self._show_rows(glimpse)

    def _colour(self, number: int) -> str:
        """A class has the colour that a decision boundary gives it."""
        return CLASS_COLOURS[number % len(CLASS_COLOURS)]

    def _show_pictures(self, glimpse: DataGlimpse) -> None:
        pictures = []
        for sample in glimpse.samples:
            if sample.image is not None:
                marks = _marks(sample, glimpse)
                lines = (
                    ((sample.caption, self._theme.text),) if sample.caption and not marks else ()
                )
                pixels = sample.image.to_array()
                pictures.append(Picture(pixels, lines, sample.caption, sample.name, marks=marks))
        self.pictures.show_pictures(pictures)
        self.setCurrentWidget(self.pictures)

    def _show_signals(self, glimpse: DataGlimpse) -> None:
        """The first channel of one sample of each class."""
        by_caption = {each.caption: each for each in reversed(glimpse.samples) if each.signal}
        for number, caption in enumerate(sorted(by_caption)[:_MOST_SIGNALS]):
            values = np.array(by_caption[caption].signal[0])
            places = np.linspace(0, glimpse.input_shape[-1] - 1, len(values))
            self.plot.draw_line(caption, places, values, self._colour(number), weight=0.6)
        self._show_plot("", self._words.say("input"))

    def _show_points(self, glimpse: DataGlimpse) -> None:
        groups: dict[str, list[tuple[float, float] | None]] = {}
        for sample in glimpse.samples:
            name = sample.caption if sample.caption in glimpse.classes else ""
            groups.setdefault(name, []).append(point_of(sample, glimpse.classes))
        for number, (name, points) in enumerate(groups.items()):
            colour = self._colour(number)
            symbol = _SYMBOLS[number % len(_SYMBOLS)]
            self._scatters.append(
                pg.ScatterPlotItem(pos=np.array(points), pen=None, brush=colour, symbol=symbol)
            )
            self.plot.addItem(self._scatters[-1])
            if name:  # A line without points puts the class into the legend.
                self.plot.draw_line(name, np.empty(0), np.empty(0), colour, weight=2)
        names = [*(cell.name for cell in glimpse.samples[0].cells), self._words.say("target")]
        self._show_plot(names[0], names[1])

    def _show_plot(self, x_name: str, y_name: str) -> None:
        self.plot.name_axes(x_name, y_name)
        self.plot.enableAutoRange()
        self.setCurrentWidget(self.plot)

    def _show_rows(self, glimpse: DataGlimpse) -> None:
        samples = glimpse.samples
        widest = max((sample.cells for sample in samples), key=len, default=[])
        target = self._words.say("target")
        if widest and not any(each.caption for each in samples):  # A corpus has no targets to show.
            header = [self._words.say("input")]
            rows = [[_opening_of(each.cells[0].text)] for each in samples if each.cells]
        elif len(widest) == 1 or _are_texts(samples):
            # A sentence has the whole width, with its target on the next line.
            header = [f"{self._words.say('input')} → {target}"]
            rows = [
                [f"{_opening_of(each.cells[0].text)}\n→ {each.caption}"]
                for each in samples
                if each.cells
            ]
        else:
            header = [target, *(cell.name for cell in widest)]
            rows = [[each.caption, *(cell.text for cell in each.cells)] for each in samples]
            rows = [row + [""] * (len(header) - len(row)) for row in rows]
        self.rows.show_rows(header, rows)
        heads = self.rows.horizontalHeader()
        modes = heads.ResizeMode
        # A stretched last column never shrinks below its first width, so it would clip its text.
        heads.setStretchLastSection(len(header) > 1)
        self.rows.setShowGrid(len(header) == 1)  # Texts of several lines would run together.
        heads.setSectionResizeMode(modes.Stretch if len(header) == 1 else modes.ResizeToContents)
        self.rows.verticalHeader().setSectionResizeMode(modes.ResizeToContents)
        self.setCurrentWidget(self.rows)


def _are_texts(samples: list[ShownSample]) -> bool:
    """Whether each sample is a text, with at most its length beside it."""
    if any(len(each.cells) > 2 for each in samples):
        return False
    return any(len(each.cells[0].text) > _LONGEST_VALUE for each in samples if each.cells)


def _opening_of(text: str) -> str:
    """A long text would fill the view by itself."""
    text = " ↵ ".join(line for line in text.splitlines() if line.strip())
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _marks(sample: ShownSample, glimpse: DataGlimpse) -> tuple[Marks, ...]:
    if sample.mask is None and not sample.boxes:
        return ()
    mask = sample.mask.to_array() if sample.mask else None
    size = glimpse.input_shape[-2], glimpse.input_shape[-1]
    return (Marks("Masks and boxes", glimpse.classes, mask, sample.boxes, size=size),)
