"""Figures of single runs: their curves, and a classifier's confusion matrix."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from workbench_core.errors import InputError
from workbench_core.spec.protocol.inference import Evaluation, MetricEvaluation
from workbench_core.studies.evaluation.wording import describe_scores
from workbench_core.studies.figures.style import escaped
from workbench_core.studies.overlay import Line

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_LINE_STYLES = ("-", "--", ":", "-.")
_MOST_MARKED_POINTS = 29
_MOST_NAMED_CLASSES = 25


def curves_figure(lines: Sequence[Line], x_name: str, y_name: str) -> Figure:
    figure = Figure((5.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for number, line in enumerate(lines):
        colour = _COLOURS[number % len(_COLOURS)]
        style = _LINE_STYLES[number // len(_COLOURS) % len(_LINE_STYLES)]
        axes.plot(
            line.x,
            line.y,
            style,
            color=colour,
            linewidth=1.2,
            marker="." if len(line.x) <= _MOST_MARKED_POINTS else "",
            label=escaped(line.name),
        )
        if line.band is not None:
            axes.fill_between(line.x, *line.band, color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel=x_name, ylabel=escaped(y_name))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize="small")
    return figure


def confusion_figure(scores: Evaluation) -> Figure:
    if isinstance(scores, MetricEvaluation):
        raise InputError("Only a classifier has a confusion matrix. Ask for a table.")
    if scores.confusion is None:
        raise InputError("There are too many classes for a confusion matrix. Ask for a table.")
    counts = np.array(scores.confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    names = [escaped(each.name[:24]) for each in scores.classes]
    figure = Figure((5.5, 5), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="Prediction", ylabel="Label")
    figure.suptitle(textwrap.fill(describe_scores(scores), 80), fontsize=8)
    if len(names) <= _MOST_NAMED_CLASSES:
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            text = str(counts[row, column])
            axes.text(column, row, text, ha="center", va="center", fontsize=7, color=colour)
    return figure
