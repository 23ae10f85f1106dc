"""Draws a round's networks beside its data, for paper."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure, FigureBase
from matplotlib.patches import Rectangle

from workbench_core.lessons.handout.charts import PAGE_INCHES, STYLE
from workbench_core.lessons.handout.data_figure import draw_data
from workbench_core.lessons.outline import Layer, Outline
from workbench_core.lessons.setup import Setup
from workbench_core.lessons.words import Words
from workbench_core.spec.experiment.nodes import INPUT
from workbench_core.studies.figures.style import SERIES_COLOURS, escaped, new_figure, shortened

_ROW_INCHES = 0.25
_TITLE_INCHES = 0.6
_DATA_INCHES = 2.3
_BOX_HEIGHT = 0.76
"""As a share of a row. A box runs from 0 to 1 across."""
_LETTERS_A_BOX = 40
_TYPE_SIZE = 9


def setup_figure(setup: Setup, arm_names: Sequence[str], words: Words) -> Figure:
    """What both arms share is drawn once. What one arm alone has is in its colour."""
    rows = max((len(outline.layers) for outline in setup.networks), default=0)
    height = max(rows * _ROW_INCHES + _TITLE_INCHES, _DATA_INCHES * len(setup.data), _DATA_INCHES)
    figure = new_figure((PAGE_INCHES, height), STYLE)
    widths = [3, 3, 3.7] if len(setup.networks) == 2 else [4, 5]
    *network_places, data_place = figure.subfigures(
        1, len(widths), squeeze=False, width_ratios=widths
    )[0]

    def set_title(place: FigureBase, key: str, side: int, count: int, detail: str) -> None:
        name = shortened(arm_names[side], 32) if count == 2 else escaped(words.say(key))
        place.suptitle(f"{name}\n{escaped(detail)}", fontsize=_TYPE_SIZE + 1, color=STYLE.text)

    for side, outline in enumerate(setup.networks):
        weights = words.say("weight_count", count=f"{outline.parameters:,}")
        set_title(network_places[side], "the_network", side, len(setup.networks), weights)
        axes = network_places[side].subplots()
        _draw_network(axes, outline, SERIES_COLOURS[side], words)
        axes.set_ylim((height - _TITLE_INCHES) / _ROW_INCHES - 0.5, -0.5)
    if setup.data:
        places = data_place.subfigures(len(setup.data), squeeze=False)[:, 0]
        for side, glimpse in enumerate(setup.data):
            train, val = f"{glimpse.training_count:,}", f"{glimpse.validation_count:,}"
            counts = words.say("sample_counts", train=train, val=val)
            set_title(places[side], "the_data", side, len(setup.data), counts)
            draw_data(places[side], glimpse, words, is_narrow=len(widths) == 3)
    return figure


def _draw_network(axes: Axes, outline: Outline, colour: str, words: Words) -> None:
    axes.set_axis_off()
    axes.set_xlim(-0.09, 1.16 if outline.repeats else 1.03)
    for row, layer in enumerate(outline.layers):
        _draw_layer(axes, row, layer, colour, words)
        for source in layer.reads:
            _draw_link(axes, source, row)
    for repeat in outline.repeats:
        top, bottom = repeat.first - _BOX_HEIGHT / 2, repeat.last + _BOX_HEIGHT / 2
        line_colour = colour if repeat.differs else STYLE.muted
        axes.plot([1.01, 1.03, 1.03, 1.01], [top, top, bottom, bottom], color=line_colour, lw=1.2)
        axes.text(1.04, (top + bottom) / 2, f"×{repeat.times}", va="center", size=_TYPE_SIZE)


def _draw_layer(axes: Axes, row: int, layer: Layer, colour: str, words: Words) -> None:
    title = f"{layer.title} {layer.difference}"
    if layer.left_out:
        title = words.say("more_layers", count=layer.left_out)
    elif layer.family == INPUT:
        title = ": ".join(filter(None, (layer.title, words.say("input"))))
    box = Rectangle((0, row - _BOX_HEIGHT / 2), 1, _BOX_HEIGHT, linewidth=0.8)
    if layer.differs:
        box.set(edgecolor=colour, facecolor=to_rgba(colour, 0.22))
    else:
        shade = 0.15 if layer.family == "weights" else 0
        box.set(edgecolor=STYLE.line, facecolor=to_rgba(STYLE.muted, shade))
    axes.add_patch(box)
    shape = "×".join(map(str, layer.shape))
    title = shortened(title, max(_LETTERS_A_BOX - len(shape) - 6, 8))
    axes.text(0.02, row, title, va="center_baseline", size=_TYPE_SIZE, color=STYLE.text)
    axes.text(0.98, row, shape, va="center_baseline", ha="right", size=_TYPE_SIZE, c=STYLE.muted)


def _draw_link(axes: Axes, source: int, row: int) -> None:
    """A line from the row above, or an arrow around the side from any other row."""
    if source == row - 1:
        ends = [source + _BOX_HEIGHT / 2, row - _BOX_HEIGHT / 2]
        axes.plot([0.5, 0.5], ends, color=STYLE.muted, lw=1)
    else:
        axes.plot([0, -0.06, -0.06, -0.02], [source, source, row, row], color=STYLE.muted, lw=1)
        axes.plot([-0.02], [row], marker=">", markersize=4, color=STYLE.muted)
