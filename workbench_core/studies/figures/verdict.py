"""The figure of one verdict: the arms' scores, their curves to a target, and the intervals."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench_core.client.command_line import differing_words
from workbench_core.spec.experiment.formatting import describe_metric
from workbench_core.spec.protocol.verdicts import AblationRow, Quality, TimeToTarget, Verdict
from workbench_core.studies.figures.findings import Measure, better_side, draw_measure, measures_of
from workbench_core.studies.figures.style import (
    DOUBLE_COLUMN,
    PAPER,
    SINGLE_COLUMN,
    Style,
    dress,
    escaped,
    legend_above,
    new_figure,
    score_axis,
    wrapped,
)
from workbench_core.studies.verdicts.timed_wording import describe_time_given
from workbench_core.studies.verdicts.wording import describe_old_arm

_HEIGHT_OF_A_MEASURE = 0.72
_CHARACTERS_PER_INCH = 16


def verdict_figure(verdict: AblationRow, style: Style = PAPER) -> Figure:
    """It fits one column of a paper, or two if it also shows the time to a target."""
    measures = measures_of([verdict])
    target = verdict.time_to_target if isinstance(verdict, Verdict) else None
    has_pairs = bool(verdict.quality.old)
    width = DOUBLE_COLUMN if target else SINGLE_COLUMN
    height = 0.24 + _HEIGHT_OF_A_MEASURE * max(len(measures), 3 if target or has_pairs else 1)
    figure = new_figure((width, height), style)

    widths = {}
    if target:
        widths["curves"] = 3.0
    if has_pairs:
        widths["pairs"] = 1.2
    mosaic = [[*widths, measure.name] for measure in measures]
    panels = figure.subplot_mosaic(mosaic, width_ratios=[*widths.values(), 1.8])  # type: ignore[arg-type]
    for axes in panels.values():
        dress(axes, style)
    if target:
        _draw_curves(panels["curves"], target, style)
    if has_pairs:
        _draw_pairs(panels["pairs"], verdict.quality, style)
    for measure in measures:
        _draw_interval(panels[measure.name], measure, style)

    caption = wrapped(_arms_in_words(verdict), round(_CHARACTERS_PER_INCH * width))
    figure.supxlabel(caption, color=style.text, fontsize=style.small_size)
    return figure


def _arms_in_words(verdict: AblationRow) -> str:
    change = verdict.tried
    if isinstance(verdict, Verdict) and verdict.commands:
        old, new = differing_words(verdict.instead_of or "", change)
        return f"New: {new}. Old: {old}. Intervals cover seeds only."
    if isinstance(verdict, Verdict) and verdict.equal_time:
        change += f" and {describe_time_given(verdict.equal_time)}"
    return f"New: with {change}. Old: {describe_old_arm(verdict)}."


def _draw_pairs(axes: Axes, quality: Quality, style: Style) -> None:
    """Each seed is two joined dots. Beside them are each arm's mean and its interval."""
    assert quality.old and quality.new
    scale, title = score_axis(quality.metric)
    for old, new in zip(quality.old, quality.new, strict=True):
        axes.plot([0, 1], [scale * old, scale * new], color=style.line, linewidth=0.7)
    arms = (
        ("Old", quality.old, quality.old_score, style.old, -0.25),
        ("New", quality.new, quality.new_score, style.new, 1.25),
    )
    labels = []
    for place, (name, scores, interval, colour, beside) in enumerate(arms):
        heights = [scale * score for score in scores]
        axes.plot([place] * len(scores), heights, "o", color=colour, markersize=3, alpha=0.8)
        mean = sum(scores) / len(scores)
        axes.plot(beside, scale * mean, "_", color=colour, markersize=6, markeredgewidth=1.5)
        if interval and interval.low is not None and interval.high is not None:
            axes.vlines(beside, scale * interval.low, scale * interval.high, colour, linewidth=1)
        labels.append(f"{name}\n{describe_metric(quality.metric, mean)}")
    axes.set_xticks([0, 1], labels)
    axes.set(xlim=(-0.5, 1.5), ylabel=escaped(title))
    axes.ticklabel_format(axis="y", useOffset=False)


def _draw_interval(axes: Axes, measure: Measure, style: Style) -> None:
    draw_measure(axes, measure, style)
    axes.set(yticks=[], ylim=(-0.7, 1.3))
    axes.spines["left"].set_visible(False)
    title = f"{measure.name}, {measure.comparison('old', 'new')}"
    axes.set_xlabel(escaped(title), fontsize=style.small_size)
    axes.text(
        1 if measure.higher_is_better else 0,
        1,
        better_side(measure.higher_is_better),
        transform=axes.transAxes,
        ha="right" if measure.higher_is_better else "left",
        va="top",
        color=style.muted,
        fontsize=style.small_size,
        bbox={"facecolor": style.background, "edgecolor": "none", "pad": 0.5},
    )


def _draw_curves(axes: Axes, result: TimeToTarget, style: Style) -> None:
    """Each run's score against its seconds, with a dot where it reached the target."""
    scale, title = score_axis(result.metric)
    target = scale * result.target
    arms = (
        ("Old", result.old_runs, result.old, style.old),
        ("New", result.new_runs, result.new, style.new),
    )
    for name, runs, times, colour in arms:
        for run in runs:
            scores = [scale * score for score in run.scores]
            axes.plot(run.seconds, scores, color=colour, linewidth=0.8, alpha=0.65)
        reached = [seconds for seconds in times if seconds is not None]
        axes.scatter(
            reached, [target] * len(reached), 22, colour, edgecolors=style.background, zorder=3
        )
        if len(reached) < len(times):
            name += f" (reached in {len(reached)} of {len(times)})"
        axes.plot([], [], color=colour, label=name)
    axes.axhline(target, color=style.muted, linewidth=0.7, dashes=(3, 2), label="Target")
    axes.set(xlabel="Training time (s)", ylabel=title, xlim=(0, None))
    _hide_worst_scores(axes, result, scale)
    legend_above(axes, style)


def _hide_worst_scores(axes: Axes, result: TimeToTarget, scale: int) -> None:
    """An untrained model's scores are far from the target, and would flatten the rest."""
    shown = [result.target]
    for run in (*result.old_runs, *result.new_runs):
        shown += run.scores[len(run.scores) // 4 :]
    low, high = scale * min(shown), scale * max(shown)
    if low < high:
        margin = 0.15 * (high - low)
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, low - margin), min(top, high + margin))
