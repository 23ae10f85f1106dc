"""The figure of a cross-validation: each fold's score, and their mean with its interval."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from workbench_core.spec.experiment.formatting import describe_metric
from workbench_core.spec.protocol.folds import CrossValidation
from workbench_core.studies.figures.style import (
    PAPER,
    SINGLE_COLUMN,
    Style,
    dress,
    legend_above,
    new_figure,
    score_axis,
)


def folds_figure(result: CrossValidation, style: Style = PAPER) -> Figure:
    figure = new_figure((SINGLE_COLUMN, 2.4), style)
    axes = figure.subplots()
    dress(axes, style)
    scale, title = score_axis(result.metric)

    places, scores, failed = [], [], []
    for run in result.each:
        # A fold's repeats stand side by side.
        place = run.fold + 0.5 * ((run.repeat - 0.5) / result.repeats - 0.5)
        if run.score is None:
            failed.append(place)
        else:
            places.append(place)
            scores.append(scale * run.score)
    axes.plot(places, scores, "o", color=style.new, markersize=4, zorder=3)
    if failed:
        at_the_bottom = axes.get_xaxis_transform()
        heights = [0.03] * len(failed)
        axes.plot(failed, heights, "x", color=style.worse, transform=at_the_bottom, label="Failed")

    mean = result.score
    if mean.estimate is not None:
        label = f"Mean, {describe_metric(result.metric, mean.estimate)}"
        axes.axhline(scale * mean.estimate, color=style.new, linewidth=1, label=label)
    if mean.low is not None and mean.high is not None:
        low, high = scale * mean.low, scale * mean.high
        axes.axhspan(low, high, color=style.new, alpha=0.15, linewidth=0, label="95% interval")

    axes.set(xlabel="Fold", ylabel=title, xlim=(0.5, result.folds + 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.ticklabel_format(axis="y", useOffset=False)
    legend_above(axes, style)
    return figure
