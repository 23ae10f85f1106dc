"""The figures of ablations: a forest plot, and a staircase for tricks that are added in turn."""

from collections.abc import Sequence
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from workbench_core.spec.protocol.verdicts import AblationRow, Finding
from workbench_core.studies.figures.findings import (
    Measure,
    better_side,
    draw_finding,
    draw_measure,
    measures_of,
)
from workbench_core.studies.figures.style import (
    DOUBLE_COLUMN,
    PAPER,
    SINGLE_COLUMN,
    Style,
    dress,
    new_figure,
    score_axis,
    wrapped,
)
from workbench_core.studies.verdicts.clauses import format_of

_LONGEST_LINE_OF_A_LABEL = 26
Step = tuple[float, float] | None
"""The level before a trick is added, and the level after. None if they are not known."""


def forest_figure(rows: Sequence[AblationRow], style: Style = PAPER) -> Figure:
    """A row for each trick, with its interval for each thing that was measured."""
    measures = measures_of(rows)
    figure, columns = _table_of_axes([row.tried for row in rows], measures, style)
    for axes, measure in zip(columns, measures, strict=True):
        draw_measure(axes, measure, style)
        axes.set_xlabel(f"{measure.name}\n{measure.comparison('without', 'with')}")
        _write_beside(axes, _changes(rows, measure), style)
    _add_caption(figure, "Bars are 95% intervals, corrected for the number of rows.", style)
    return figure


def staircase_figure(rows: Sequence[AblationRow], style: Style = PAPER) -> Figure:
    """Each trick is a step from the level before it. The interval is that of the step."""
    measures = measures_of(rows)
    labels = ["No tricks", *(f"+ {row.tried}" for row in rows)]
    figure, columns = _table_of_axes(labels, measures, style)
    for axes, measure in zip(columns, measures, strict=True):
        if measure.is_ratio:
            steps = ratio_steps(rows, measure)
            axes.set_xlabel(f"{measure.name}\nrelative to no tricks")
        else:
            steps = score_steps(rows, measure.scale)
            axes.set_xlabel(score_axis(rows[0].quality.metric)[1])
        _draw_stairs(axes, measure, steps, style)
        _write_beside(axes, _levels_and_changes(rows, measure, steps), style)
    _add_caption(figure, "Each bar is the corrected 95% interval of its own step.", style)
    return figure


def _changes(rows: Sequence[AblationRow], measure: Measure) -> list[str]:
    """Each row's estimate, such as "+1.2". A ratio is written as a factor."""
    texts = []
    for row, finding in zip(rows, measure.findings, strict=True):
        if finding is None or finding.estimate is None:
            texts.append("")
        elif measure.is_ratio:
            texts.append(f"\N{MULTIPLICATION SIGN}{finding.estimate:.2f}")
        else:
            form = format_of(row.quality)
            texts.append(form.change(finding.estimate).removesuffix(form.unit))
    return texts


def _levels_and_changes(
    rows: Sequence[AblationRow], measure: Measure, steps: Sequence[Step]
) -> list[str]:
    """Such as "84.0% (+4.0)" for each step, after the level with no tricks."""

    def level(row: AblationRow, value: float) -> str:
        if measure.is_ratio:
            return f"{value:.2f}"
        return format_of(row.quality).score(value / measure.scale)

    texts = [level(rows[0], steps[0][0]) if steps[0] else ""]
    for row, step, change in zip(rows, steps, _changes(rows, measure), strict=True):
        texts.append(f"{level(row, step[1])} ({change})" if step else "")
    return texts


def _write_beside(axes: Axes, texts: Sequence[str], style: Style) -> None:
    """Writes a column of figures to the right of the axes, where no bar can cover them."""
    for row, text in enumerate(texts):
        if text:
            axes.annotate(
                text,
                xy=(1, -row),
                xycoords=axes.get_yaxis_transform(),
                xytext=(3, 0),
                textcoords="offset points",
                va="center",
                color=style.text,
                fontsize=style.small_size,
            )


def _add_caption(figure: Figure, text: str, style: Style) -> None:
    figure.supxlabel(text, color=style.muted, fontsize=style.small_size)


def score_steps(rows: Sequence[AblationRow], scale: int) -> list[Step]:
    steps: list[Step] = []
    for row in rows:
        old, new = row.quality.old, row.quality.new
        steps.append((scale * fmean(old), scale * fmean(new)) if old and new else None)
    return steps


def ratio_steps(rows: Sequence[AblationRow], measure: Measure) -> list[Step]:
    """Multiplies the ratios up. Nothing is known on top of a trick whose ratio is not."""
    steps: list[Step] = []
    level = 1.0
    unknown: set[str | None] = set()
    for row, finding in zip(rows, measure.findings, strict=True):
        if finding is None or finding.estimate is None or unknown & set(row.on_top_of or ()):
            unknown.add(row.trick)
            steps.append(None)
        else:
            steps.append((level, level * finding.estimate))
            level *= finding.estimate
    return steps


def _draw_stairs(axes: Axes, measure: Measure, steps: Sequence[Step], style: Style) -> None:
    corners: list[tuple[float, float]] = []
    for row, (finding, step) in enumerate(zip(measure.findings, steps, strict=True), 1):
        if step is None:
            draw_finding(axes, _without_figures(finding), -row, style)
            continue
        before, after = step
        if not corners:
            corners.append((before, 1.0 - row))
            axes.plot(before, 1 - row, "o", color=style.text, markersize=4.5, zorder=3)
        corners += [(before, 0.5 - row), (after, 0.5 - row), (after, -row)]
        if measure.is_ratio:
            draw_finding(axes, finding, -row, style, scale=before)
        else:
            draw_finding(axes, finding, -row, style, scale=measure.scale, offset=before)
    if corners:
        axes.plot(*zip(*corners, strict=True), color=style.new, linewidth=1, zorder=1)
    axes.margins(x=0.08)
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="x", useOffset=False)


def _without_figures(finding: Finding | None) -> Finding | None:
    """Figures cannot be placed on a step whose level is unknown. A bare verdict needs no place."""
    return finding if finding and finding.estimate is None and finding.low is None else None


def _table_of_axes(
    labels: Sequence[str], measures: Sequence[Measure], style: Style
) -> tuple[Figure, list[Axes]]:
    """A column for each measure. They share a row for each label, at heights 0, -1, ..."""
    width = DOUBLE_COLUMN if len(measures) > 1 else SINGLE_COLUMN
    figure = new_figure((width, 1.05 + 0.25 * len(labels)), style)
    columns = list(figure.subplots(1, len(measures), sharey=True, squeeze=False)[0])
    for axes, measure in zip(columns, measures, strict=True):
        dress(axes, style)
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0, labelsize=style.font_size)
        axes.grid(axis="y", color=style.line, linewidth=0.4, alpha=0.5)
        axes.set_axisbelow(True)
        axes.set_title(
            better_side(measure.higher_is_better),
            loc="right" if measure.higher_is_better else "left",
            color=style.muted,
            fontsize=style.small_size,
            pad=2,
        )
    heights = [-row for row in range(len(labels))]
    columns[0].set_yticks(heights, [wrapped(text, _LONGEST_LINE_OF_A_LABEL) for text in labels])
    columns[0].set_ylim(0.4 - len(labels), 0.6)
    return figure, columns
