"""The figures of an evaluation: its confusion matrix, its curves and its scores by class."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from workbench_core.errors import InputError
from workbench_core.spec.protocol.curves import ClassCurves, Curves
from workbench_core.spec.protocol.inference import Breakdown, Evaluation, MetricEvaluation, Scatter
from workbench_core.studies.evaluation.curve_kinds import CURVE_KINDS, CurveKind, weakest_classes
from workbench_core.studies.evaluation.views import (
    require_view,
    required_breakdown,
    required_curves,
    views_of,
)
from workbench_core.studies.evaluation.wording import describe_scores, describe_share
from workbench_core.studies.figures.style import (
    DOUBLE_COLUMN,
    PAPER,
    SERIES_COLOURS,
    SINGLE_COLUMN,
    dress,
    escaped,
    legend_above,
    new_figure,
    shortened,
)
from workbench_core.studies.figures.worst_samples import worst_figure

_MOST_NAMED_CURVES = 2 * len(SERIES_COLOURS)
_MOST_NAMED_CLASSES = 200
_MOST_CLASSES_WITH_COUNTS = 25
_LONGEST_NAME = 28
_INCHES_PER_NAME = 0.125


def evaluation_figure(scores: Evaluation, view: str | None = None) -> Figure:
    """One of the evaluation's views. By default, it is the one that says most about the task."""
    view = view or views_of(scores)[0]
    require_view(scores, view)
    if view == "confusion":
        return confusion_figure(scores)
    if view == "curves":
        return _curves_figure(required_curves(scores), list(CURVE_KINDS.values()))
    if view in CURVE_KINDS:
        return _curves_figure(required_curves(scores), [CURVE_KINDS[view]])
    if view == "classes":
        return _breakdown_figure(required_breakdown(scores))
    if view == "worst":
        return worst_figure(scores)
    assert isinstance(scores, MetricEvaluation) and scores.scatter is not None
    return _scatter_figure(scores.scatter)


def _name(text: str) -> str:
    return shortened(text, _LONGEST_NAME)


def confusion_figure(scores: Evaluation) -> Figure:
    """The figure grows with the classes, so that every row and column has its name."""
    if isinstance(scores, MetricEvaluation):
        raise InputError("Only a classifier has a confusion matrix. Ask for a table.")
    if scores.confusion is None:
        raise InputError("There are too many classes for a confusion matrix. Ask for a table.")
    counts = np.array(scores.confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    named = range(0, len(counts), math.ceil(len(counts) / _MOST_NAMED_CLASSES))
    names = [_name(scores.classes[number].name) for number in named]
    has_counts = len(counts) <= _MOST_CLASSES_WITH_COUNTS
    cell = 0.3 if has_counts else _INCHES_PER_NAME
    side = max(cell * len(names), 3) + 0.065 * max(map(len, names)) + 0.6
    figure = new_figure((side + 0.6, side + 0.3), PAPER)
    axes = figure.subplots()
    dress(axes, PAPER)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xlabel="Prediction", ylabel="Label")
    figure.suptitle(textwrap.fill(describe_scores(scores), round(15 * side)), fontsize=8)
    axes.set_yticks(named, names)
    if has_counts:
        axes.set_xticks(named, names, rotation=45, ha="right", rotation_mode="anchor")
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            text = str(counts[row, column])
            axes.text(column, row, text, ha="center", va="center", fontsize=7, color=colour)
    else:
        axes.set_xticks(named, names, rotation=90)
    bar = figure.colorbar(image, shrink=min(2.2 / side, 1), fraction=0.3 / side, pad=0.1 / side)
    bar.ax.tick_params(labelsize=PAPER.small_size)
    bar.set_label("Share of the label's samples", fontsize=PAPER.font_size)
    return figure


def _curves_figure(curves: Curves, kinds: Sequence[CurveKind]) -> Figure:
    """The legend lies below the axes. Of many classes, only the weakest are drawn."""
    drawn = [curves.classes[number] for number in weakest_classes(curves, _MOST_NAMED_CURVES)]
    labels = [_curve_label(each, kinds) for each in (curves.overall, *drawn)]
    width = DOUBLE_COLUMN if len(kinds) > 1 else SINGLE_COLUMN
    columns = max(int(width / (0.056 * max(map(len, labels)) + 0.4)), 1)
    rows = math.ceil((len(labels) + len(kinds)) / columns)
    figure = new_figure((width, width / len(kinds) + 0.145 * rows + 0.35), PAPER)
    legend: dict[object, Line2D] = {}
    for axes, kind in zip(figure.subplots(1, len(kinds), squeeze=False)[0], kinds, strict=True):
        _draw_curves(axes, kind, [curves.overall, *drawn], labels)
        for line in axes.get_lines():
            legend.setdefault(line.get_label(), line)
    title = None
    if len(drawn) == _MOST_NAMED_CURVES < len(curves.classes):
        title = f"The {len(drawn)} of {len(curves.classes):,} with the lowest AP"
    figure.legend(
        handles=list(legend.values()),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=PAPER.small_size,
        title=title,
        title_fontsize=PAPER.small_size,
    )
    return figure


def _curve_label(curves: ClassCurves, kinds: Sequence[CurveKind]) -> str:
    scores = [
        f"{kind.score.upper()} {describe_share(getattr(curves, kind.score))}" for kind in kinds
    ]
    return f"{_name(curves.name)}: {', '.join(scores)}"


def _draw_curves(
    axes: Axes, kind: CurveKind, curves: Sequence[ClassCurves], labels: Sequence[str]
) -> None:
    """The first of `curves` is that of all classes."""
    dress(axes, PAPER)
    for number, (each, label) in enumerate(zip(curves, labels, strict=True)):
        line = kind.line(each)
        if line is None:
            continue
        (drawn,) = axes.plot(*line, label=label, marker="o" if kind.has_dots else "", markersize=2)
        if number == 0:
            drawn.set(color=PAPER.text, linewidth=1.6, zorder=3)
        else:
            turn, colour = divmod(number - 1, len(SERIES_COLOURS))
            drawn.set(color=SERIES_COLOURS[colour], linewidth=0.9, linestyle="--" if turn else "-")
            drawn.set_alpha(kind.class_opacity)
    if kind.diagonal:
        label = f"Diagonal: {kind.diagonal.lower()}"
        axes.plot([0, 1], [0, 1], ":", color=PAPER.muted, linewidth=0.8, label=label, zorder=1)
    axes.set(xlabel=kind.x_name, ylabel=kind.y_name, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.set_title(kind.title, fontsize=PAPER.font_size)


def _breakdown_figure(breakdown: Breakdown) -> Figure:
    """Each class's scores as dots with their intervals. Of very many, the lowest are shown."""
    rows = breakdown.rows
    main = next(iter(breakdown.titles))
    noun = breakdown.noun
    if len(rows) > _MOST_NAMED_CLASSES:
        scored = [row for row in rows if row.scores[main] is not None]
        noun += f" (the {_MOST_NAMED_CLASSES} lowest of {len(rows):,})"
        rows = sorted(scored, key=lambda row: row.scores[main] or 0)[:_MOST_NAMED_CLASSES]
    figure = new_figure((DOUBLE_COLUMN, max(0.8 + 0.16 * len(rows), 1.3)), PAPER)
    panels = figure.subplots(1, len(breakdown.titles), sharey=True, squeeze=False)[0]
    for axes, (key, title) in zip(panels, breakdown.titles.items(), strict=True):
        dress(axes, PAPER)
        for place, row in enumerate(rows):
            score, bounds = row.scores[key], row.intervals[key]
            if score is None:
                continue
            if bounds.low is not None and bounds.high is not None:
                axes.plot([bounds.low, bounds.high], [place, place], color=PAPER.new, linewidth=1)
            axes.plot(score, place, "o", color=PAPER.new, markersize=3)
        axes.set_xlabel(title)
        axes.grid(axis="y", color=PAPER.line, linewidth=0.3)
    panels[0].set_yticks(range(len(rows)), [_name(row.name) for row in rows])
    panels[0].set(ylabel=noun, ylim=(len(rows) - 0.5, -0.5))
    figure.suptitle("Scores with their 95% intervals", fontsize=PAPER.font_size)
    return figure


def _scatter_figure(scatter: Scatter) -> Figure:
    figure = new_figure((SINGLE_COLUMN, SINGLE_COLUMN), PAPER)
    axes = figure.subplots()
    dress(axes, PAPER)
    ends = [min(scatter.true), max(scatter.true)]
    axes.plot(scatter.true, scatter.predicted, "o", color=PAPER.new, markersize=2, label="Samples")
    axes.plot(ends, ends, ":", color=PAPER.muted, linewidth=0.8, label="No error")
    name = escaped(scatter.name)
    axes.set(xlabel=f"True {name}", ylabel=f"Predicted {name}")
    legend_above(axes, PAPER)
    return figure
