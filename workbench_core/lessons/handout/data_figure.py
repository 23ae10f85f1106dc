"""Draws a few samples of a round's data, for paper."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.patches import Rectangle

from workbench_core.lessons.handout.charts import STYLE
from workbench_core.lessons.setup import DataGlimpse, point_of
from workbench_core.lessons.words import Words
from workbench_core.spec.protocol.samples import ShownSample
from workbench_core.studies.boundary_picture import CLASS_COLOURS
from workbench_core.studies.figures.style import dress, escaped, shortened

_MARKERS = "o^sDv"
_MOST_SIGNALS = 3
_MOST_ROWS = 4
_TYPE_SIZE = 8.5


def draw_data(figure: SubFigure, glimpse: DataGlimpse, words: Words, is_narrow: bool) -> None:
    if any(sample.image for sample in glimpse.samples):
        _draw_pictures(figure, glimpse, columns=4 if is_narrow else 6)
        return
    axes = figure.subplots()
    dress(axes, STYLE)
    if any(sample.signal for sample in glimpse.samples):
        _draw_signals(axes, glimpse)
    elif glimpse.is_points:
        _draw_points(axes, glimpse, words)
    else:
        _draw_rows(axes, glimpse, letters=46 if is_narrow else 74)
    if axes.get_legend_handles_labels()[1]:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=_TYPE_SIZE)


def _draw_pictures(figure: SubFigure, glimpse: DataGlimpse, columns: int) -> None:
    is_tall = figure.bbox.height > figure.bbox.width * 0.65
    all_axes = figure.subplots(3 if is_tall else 2, 4 if is_tall else columns).ravel()
    for axes in all_axes:
        axes.set_axis_off()
    for axes, sample in zip(all_axes, glimpse.samples, strict=False):
        if sample.image is not None:
            _draw_picture(axes, sample.image.to_array(), sample, glimpse.input_shape)


def _draw_picture(
    axes: Axes, pixels: np.ndarray, sample: ShownSample, input_shape: tuple[int, ...]
) -> None:
    extent = (0, input_shape[-1], input_shape[-2], 0)  # Boxes are measured at the model's size.
    coloured = np.broadcast_to(pixels, (*pixels.shape[:2], 3))
    axes.imshow(coloured, extent=extent, interpolation="nearest")
    if sample.mask is not None:
        mask = np.ma.masked_less(sample.mask.to_array(), 0) % 10
        axes.imshow(
            mask, "tab10", vmin=0, vmax=9, alpha=0.5, extent=extent, interpolation="nearest"
        )
    for box in sample.boxes:
        size = box.right - box.left, box.bottom - box.top
        colour = CLASS_COLOURS[box.class_index % len(CLASS_COLOURS)]
        axes.add_patch(Rectangle((box.left, box.top), *size, fill=False, edgecolor=colour))
    if sample.mask is None and not sample.boxes:
        axes.set_title(shortened(sample.caption, 11), fontsize=_TYPE_SIZE, pad=2)


def _draw_signals(axes: Axes, glimpse: DataGlimpse) -> None:
    """The first channel of one sample of each class."""
    by_caption = {each.caption: each for each in reversed(glimpse.samples) if each.signal}
    for number, caption in enumerate(sorted(by_caption)[:_MOST_SIGNALS]):
        values = by_caption[caption].signal[0]
        places = np.linspace(0, glimpse.input_shape[-1] - 1, len(values))
        axes.plot(places, values, color=CLASS_COLOURS[number], label=shortened(caption, 14))


def _draw_points(axes: Axes, glimpse: DataGlimpse, words: Words) -> None:
    groups: dict[str, list[tuple[float, float] | None]] = {}
    for sample in glimpse.samples:
        name = sample.caption if sample.caption in glimpse.classes else ""
        groups.setdefault(name, []).append(point_of(sample, glimpse.classes))
    for name, points in groups.items():
        x, y = np.array(points).T
        # A class has the same colour here as in a decision boundary.
        number = glimpse.classes.index(name) if name in glimpse.classes else 0
        colour = CLASS_COLOURS[number % len(CLASS_COLOURS)]
        marker = _MARKERS[number % len(_MARKERS)]
        axes.plot(x, y, marker, color=colour, markersize=3, label=shortened(name, 14))
    names = [*(cell.name for cell in glimpse.samples[0].cells), words.say("target")]
    axes.set_xlabel(escaped(names[0]))
    axes.set_ylabel(escaped(names[1]))
    axes.set_box_aspect(1)


def _draw_rows(axes: Axes, glimpse: DataGlimpse, letters: int) -> None:
    axes.set_axis_off()
    axes.set_ylim(_MOST_ROWS, 0)
    for row, sample in enumerate(glimpse.samples[:_MOST_ROWS]):
        cells = [f"{cell.name} {cell.text}" for cell in sample.cells]
        inputs = sample.cells[0].text if len(cells) == 1 else ", ".join(cells)
        lines = f"{shortened(inputs, letters)}\n→ {shortened(sample.caption, letters - 2)}"
        axes.text(0, row + 0.5, lines, va="center", size=_TYPE_SIZE, in_layout=False)
