"""The figure of a sweep: score against each key, parallel coordinates, and the importances."""

import math
import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from workbench_core.studies.figures.style import (
    DOUBLE_COLUMN,
    PAPER,
    SINGLE_COLUMN,
    dress,
    escaped,
    new_figure,
    wrapped,
)
from workbench_core.studies.sweeps.charts import Charts, Mark, lay_out, title_lines
from workbench_core.studies.sweeps.explanation import Explanation
from workbench_core.studies.sweeps.wording import (
    IMPORTANCE_TITLE,
    describe_marks,
    describe_result,
    importance_rows,
)

_MOST_COLUMNS = 4
_ROW_INCHES = 1.8
_MARGIN = 0.07
_CHARACTERS_PER_INCH = 18
_WINNER_COLOUR = "#e69f00"


def sweep_figure(sweep: Explanation) -> Figure:
    """The result's sentence is part of it, so that the best score is never shown without it."""
    charts = lay_out(sweep)
    rows = math.ceil(len(charts.axes) / _MOST_COLUMNS)
    if sweep.plan.varied_keys:
        figure = new_figure((DOUBLE_COLUMN, _ROW_INCHES * (rows + 1) + 0.4), PAPER)
        grid = figure.add_gridspec(2, height_ratios=[rows, 1])
        upper, lower = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
        _draw_scores(upper, charts, rows)
        if importances := importance_rows(sweep):
            left, right = lower.subplots(1, 2, width_ratios=[3, 1])
            _draw_importances(right, importances)
        else:
            left = lower.subplots()
        _draw_parallel_coordinates(left, charts)
    else:
        figure = new_figure((SINGLE_COLUMN, _ROW_INCHES + 0.6), PAPER)
        _draw_scores(figure, charts, rows)
    line_length = int(figure.get_figwidth() * _CHARACTERS_PER_INCH)
    caption = f"{describe_result(sweep)} {describe_marks(sweep)}"
    sentence = textwrap.fill(caption, line_length)
    figure.suptitle(escaped(sentence), x=0.01, ha="left", fontsize=PAPER.small_size)
    return figure


def sweep_scores_figure(charts: Charts) -> Figure:
    """Only the score against each key."""
    rows = math.ceil(len(charts.axes) / _MOST_COLUMNS)
    width = DOUBLE_COLUMN if len(charts.axes) > 1 else SINGLE_COLUMN
    figure = new_figure((width, _ROW_INCHES * rows + 0.4), PAPER)
    _draw_scores(figure, charts, rows)
    return figure


def parallel_figure(charts: Charts) -> Figure:
    figure = new_figure((DOUBLE_COLUMN, _ROW_INCHES + 0.8), PAPER)
    _draw_parallel_coordinates(figure.subplots(), charts)
    return figure


def _colour(mark: Mark, charts: Charts) -> str:
    if mark.mean is None:
        return PAPER.worse
    return _WINNER_COLOUR if mark.row == charts.winner else PAPER.new


def _score_limits(charts: Charts) -> tuple[float, float]:
    lowest, highest = charts.span
    return lowest - _MARGIN, highest + _MARGIN


def _draw_scores(figure: Figure | SubFigure, charts: Charts, rows: int) -> None:
    columns = math.ceil(len(charts.axes) / rows)
    for index, axis in enumerate(charts.axes):
        axes = figure.add_subplot(rows, columns, index + 1)
        dress(axes, PAPER)
        for mark in charts.marks:
            x = mark.places[index]
            axes.plot([x] * len(mark.seeds), mark.seeds, ".", color=PAPER.line, ms=3, zorder=1)
            if mark.mean is not None:
                axes.plot(x, mark.mean, "o", color=_colour(mark, charts), ms=3.5)
            if mark.has_failed:
                axes.plot(x, charts.failed_at, "x", color=PAPER.worse, ms=4)
        room = 100 // columns // len(axis.ticks)
        is_crowded = any(len(label) > room for _, label in axis.ticks)
        labels = [wrapped(label, 18 if is_crowded else room) for _, label in axis.ticks]
        axes.set_xticks([place for place, _ in axis.ticks], labels)
        if is_crowded:
            for text in axes.get_xticklabels():
                text.set(rotation=30, horizontalalignment="right", rotation_mode="anchor")
        axes.set_yticks(*zip(*charts.score_ticks, strict=True))
        axes.set(xlim=(-_MARGIN, 1 + _MARGIN), ylim=_score_limits(charts))
        axes.set_xlabel(escaped(axis.label))
        if index % columns == 0:
            axes.set_ylabel(escaped(charts.score.label))
        else:
            axes.tick_params(labelleft=False)


def _draw_parallel_coordinates(axes: Axes, charts: Charts) -> None:
    dress(axes, PAPER)
    titles = ["\n".join(title_lines(axis.title)) for axis in (*charts.axes, charts.score)]
    for mark in charts.marks:
        is_winner = mark.row == charts.winner
        axes.plot(
            [*mark.places, charts.height_of(mark)],
            color=_colour(mark, charts),
            linestyle="--" if mark.mean is None else "-",
            linewidth=1.6 if is_winner else 0.8,
            alpha=charts.opacity_of(mark),
        )
    backing = {"facecolor": PAPER.background, "edgecolor": "none", "alpha": 0.75, "pad": 0.6}
    all_ticks = [*(axis.ticks for axis in charts.axes), charts.score_ticks]
    for x, ticks in enumerate(all_ticks):
        axes.axvline(x, color=PAPER.muted, linewidth=0.6)
        is_last = x == len(charts.axes)
        for place, label in ticks:
            axes.annotate(
                wrapped(label, 14),
                (x, place),
                xytext=(3 if is_last else -3, 0),
                textcoords="offset points",
                ha="left" if is_last else "right",
                va="center",
                fontsize=PAPER.small_size,
                bbox=backing,
            )
    axes.set_xticks(range(len(titles)), [escaped(title) for title in titles])
    axes.set(xlim=(-0.01, len(titles) - 0.99), ylim=_score_limits(charts))
    axes.set_yticks([])
    axes.spines[:].set_visible(False)


def _draw_importances(axes: Axes, rows: list[tuple[str, float, str]]) -> None:
    dress(axes, PAPER)
    for row, (name, share, text) in enumerate(rows):
        axes.barh(-row, share, height=0.25, color=PAPER.new)
        label = escaped(f"{name}: {text}")
        axes.text(0.02, 0.17 - row, label, va="bottom", fontsize=PAPER.small_size)
    axes.set(xlim=(0, 1), ylim=(0.6 - max(len(rows), 3), 0.8), yticks=[])
    axes.set_xticks([0, 0.5, 1], ["0%", "50%", "100%"])
    axes.set_xlabel(IMPORTANCE_TITLE, fontsize=PAPER.small_size)
