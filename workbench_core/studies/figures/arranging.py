"""Gives any figure the size, the title and the labels that the user chose, and fits it to them."""

import math
import re
import unicodedata
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from workbench_core.studies.figure_options import LONGEST_SIDE, USUAL_TEXT_SIZE, FigureOptions
from workbench_core.studies.figures.fonts import choose_fonts
from workbench_core.studies.figures.style import LEGEND_SPACING, escaped

THINNEST_LINE = 0.5
"""In points. Thinner lines vanish in print."""

_POINTS_PER_INCH = 72
_MARGIN = 12
_TITLE_SCALE = 1.25
_LINE_HEIGHT = 1.25
_LEGEND_ROW_HEIGHT = 1.5
"""In multiples of the size of the text, as are the next."""
_LEGEND_HANDLE_WIDTH = 3.6
_MOST_LEGEND_ROWS_ABOVE = 4
_SMALLEST_AXES = 20


def arrange(figure: Figure, options: FigureOptions) -> None:
    """Unless its size was chosen, the figure grows by what is added to it."""
    scale = options.text_size / USUAL_TEXT_SIZE
    _scale_text_and_lines(figure, scale)
    width, height = options.size or figure.get_size_inches() * scale
    figure.set_size_inches(min(width, LONGEST_SIDE), min(height, LONGEST_SIDE))
    title = _add_title(figure, options) if options.title else None
    relabelled = _relabel(figure, options)
    choose_fonts(figure)

    added_height = 0.0
    room = figure.get_figwidth() * _POINTS_PER_INCH - _MARGIN
    for text in figure.texts:  # The title and the caption.
        is_title = text is title
        if not is_title and options.size is not None:  # Its lines were broken for another width.
            text.set_text(text.get_text().replace("\n", " "))
        _wrap(text, room)
        if is_title:
            added_height += (text.get_text().count("\n") + 1.4) * _LINE_HEIGHT * _size_of(text)
    for legend in list(figure.legends):
        _refit_figure_legend(figure, legend, room)
    legends = {axes: found for axes in figure.axes if (found := axes.get_legend())}
    if legends or relabelled:
        for legend in legends.values():
            legend.remove()
        for label, _, _ in relabelled:
            label.set_in_layout(False)
        lay_out(figure)
        for label, axes, side in relabelled:
            label.set_in_layout(True)
            _wrap(label, max(_points_of(axes)[side], 8 * _size_of(label)))
        added_height += max((_refit_legend(*each) for each in legends.items()), default=0)
    if options.size is None:
        figure.set_figheight(
            min(figure.get_figheight() + added_height / _POINTS_PER_INCH, LONGEST_SIDE)
        )


def lay_out(figure: Figure) -> None:
    if engine := figure.get_layout_engine():
        engine.execute(figure)


def is_cramped(figure: Figure) -> bool:
    """Whether a figure that has been laid out loses some of its text, or has no room for data."""
    left, bottom, right, top = figure.get_tightbbox().extents
    width, height = figure.get_size_inches()
    if min(left, bottom, width - right, height - top) < -0.03:
        return True
    return max((min(_points_of(axes)) for axes in figure.axes), default=math.inf) < _SMALLEST_AXES


def axis_labels(figure: Figure) -> tuple[str, str] | None:
    """The labels that the options replace, which are the first panel's. None if it has no axes."""
    if not figure.axes or not figure.axes[0].axison:
        return None
    return _plain(figure.axes[0].get_xlabel()), _plain(figure.axes[0].get_ylabel())


def _plain(text: str) -> str:
    return text.replace(r"\$", "$").removeprefix("\N{ZERO WIDTH SPACE}")


def _size_of(text: Text) -> float:
    return text.get_fontproperties().get_size_in_points()


def _points_of(axes: Axes) -> tuple[float, float]:
    factor = _POINTS_PER_INCH / axes.figure.dpi
    return axes.bbox.width * factor, axes.bbox.height * factor


def _scale_text_and_lines(figure: Figure, scale: float) -> None:
    """Lines and dots grow with the text, and no line is left thinner than print can show."""
    texts: list[Text] = figure.findobj(Text)
    sizes = {text: _size_of(text) * scale for text in texts}
    for axes in figure.axes:  # Ticks that are made later take their size from the axis.
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_tick_params(
                which="both", labelsize=_size_of(axis.majorTicks[0].label1) * scale
            )
        for spine in axes.spines.values():
            spine.set_linewidth(max(spine.get_linewidth() * scale, THINNEST_LINE))
        for collection in axes.collections:
            if hasattr(collection, "set_sizes"):
                collection.set_sizes(collection.get_sizes() * scale**2)  # type: ignore[attr-defined]
            elif isinstance(collection, LineCollection):
                collection.set_linewidth([each * scale for each in collection.get_linewidths()])  # type: ignore[attr-defined]
    for text, size in sizes.items():
        text.set_fontsize(size)
    for line in set(figure.findobj(Line2D)):
        line.set_linewidth(max(line.get_linewidth() * scale, THINNEST_LINE))
        line.set_markersize(line.get_markersize() * scale)


def _add_title(figure: Figure, options: FigureOptions) -> Text:
    """A sentence that stood in the title's place becomes the caption, so that it is never lost."""
    title, sentence = escaped(options.title), figure.get_suptitle()
    if sentence and figure.legends:  # They are where the caption would be.
        title += f"\n{sentence}"
    elif sentence:
        caption = f"{sentence} {figure.get_supxlabel()}".strip()
        figure.supxlabel(caption, fontsize=options.text_size * 0.875)
    return figure.suptitle(title, x=0.5, ha="center", fontsize=options.text_size * _TITLE_SCALE)


def _relabel(figure: Figure, options: FigureOptions) -> list[tuple[Text, Axes, int]]:
    """Renames the first panel's axes, and those of other panels that have the same names."""
    if axis_labels(figure) is None:
        return []
    changed = []
    for side, text in enumerate((options.x_label, options.y_label)):
        if text is None:
            continue
        labels = [(axes.xaxis, axes.yaxis)[side].label for axes in figure.axes]
        old = labels[0].get_text()
        for label, axes in zip(labels, figure.axes, strict=True):
            if label is labels[0] or (old and label.get_text() == old):
                label.set_text(escaped(text))
                changed.append((label, axes, side))
    return changed


def _width_of(line: str, font: FontProperties) -> float:
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] if line else 0


def _wrap(text: Text, room: float) -> float:
    """Breaks its lines so that they are at most `room` points wide, and returns the widest."""
    font = text.get_fontproperties()
    lines = []
    for paragraph in _plain(text.get_text()).split("\n"):
        line = ""
        for piece in _pieces(paragraph, font, room):
            if line and _width_of((line + piece).rstrip(), font) > room:
                lines.append(line.rstrip())
                line = ""
            line += piece
        lines.append(line.rstrip())
    text.set_text("\n".join(map(escaped, lines)))
    return max(_width_of(line, font) for line in lines)


def _pieces(paragraph: str, font: FontProperties, room: float) -> list[str]:
    """Its words. One that is too long, such as a Chinese sentence, may break between letters."""
    if _width_of(paragraph, font) <= room:
        return [paragraph]
    pieces: list[str] = []
    for word in re.findall(r"\s*\S+\s*", paragraph):
        if _width_of(word.rstrip(), font) <= room:
            pieces.append(word)
            continue
        for character in word:
            if pieces and unicodedata.category(character).startswith("M"):  # An accent or a vowel.
                pieces[-1] += character
            else:
                pieces.append(character)
    return pieces


def _columns_for(legend: Legend, room: float) -> tuple[int, float, float]:
    """How many columns fit the room, the width of one, and the height of the whole, in points."""
    texts = legend.get_texts()
    size = _size_of(texts[0])
    handle = _LEGEND_HANDLE_WIDTH * size
    widths = [_wrap(text, max(room - handle, 8 * size)) + handle for text in texts]
    columns = len(texts) if sum(widths) <= room else max(int(room // max(widths)), 1)
    extra_lines = sum(text.get_text().count("\n") for text in texts)
    rows = math.ceil(len(texts) / columns) * _LEGEND_ROW_HEIGHT
    return columns, max(widths), (rows + math.ceil(extra_lines / columns) * _LINE_HEIGHT) * size


def _contents_of(legend: Legend) -> dict[str, Any]:
    texts = legend.get_texts()
    title = legend.get_title()
    return {
        "handles": legend.legend_handles,
        "labels": [text.get_text() for text in texts],
        "prop": texts[0].get_fontproperties(),
        "labelcolor": texts[0].get_color(),
        "title": title.get_text() or None,
        "title_fontproperties": title.get_fontproperties(),
        **LEGEND_SPACING,
    }


def _refit_legend(axes: Axes, legend: Legend) -> float:
    """Puts it above the axes, or a long one beside them. Returns the height that it newly takes."""
    texts = legend.get_texts()
    if not texts:
        return 0
    width, height = _points_of(axes)
    columns, column_width, legend_height = _columns_for(legend, width)
    row_height = _LEGEND_ROW_HEIGHT * _size_of(texts[0])
    fits_beside = column_width < 0.45 * width and len(texts) * row_height < height
    is_long = legend_height > _MOST_LEGEND_ROWS_ABOVE * row_height
    if (is_long and fits_beside) or axes.get_title():
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), **_contents_of(legend))
        return 0
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, **_contents_of(legend))
    return legend_height - row_height


def _refit_figure_legend(figure: Figure, legend: Legend, room: float) -> None:
    if legend.get_texts():
        columns, _, _ = _columns_for(legend, room)
        legend.remove()
        figure.legend(loc="outside lower center", ncols=columns, **_contents_of(legend))
