"""Picks what verdicts have measured, and draws each finding as a dot with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from workbench_core.spec.experiment.formatting import metric_title
from workbench_core.spec.protocol.verdicts import AblationRow, Finding, Verdict
from workbench_core.studies.figures.style import Style
from workbench_core.studies.numbers import quality_scale
from workbench_core.studies.verdicts.timed_wording import describe_target

_WITHOUT_FIGURES = {
    "better": "better: the old arm fails",
    "worse": "worse: the new arm fails",
}
"""An arm whose runs all fail, or never reach the target, decides a verdict without a figure."""


@dataclass(frozen=True)
class Measure:
    """One thing that verdicts measure, such as speed, with each verdict's finding on it."""

    name: str
    findings: Sequence[Finding | None]
    higher_is_better: bool
    is_ratio: bool = True
    scale: int = 1
    unit: str = ""

    @property
    def neutral(self) -> float:
        """The value that means no change."""
        return 1 if self.is_ratio else 0

    def comparison(self, old: str, new: str) -> str:
        """Which way round the arms are compared, such as `new / old`."""
        sign = "/" if self.is_ratio else "\N{MINUS SIGN}"
        unit = f" ({self.unit})" if self.unit else ""
        return f"{new} {sign} {old}{unit}"


def measures_of(rows: Sequence[AblationRow]) -> list[Measure]:
    """Leaves out what no row has measured. If that is everything, it keeps quality."""
    scale, unit = quality_scale(rows[0].quality.metric)
    quality = Measure(
        metric_title(rows[0].quality.metric),
        [_drawn_quality(row) for row in rows],
        higher_is_better=all(row.quality.higher_is_better is not False for row in rows),
        is_ratio=False,
        scale=scale,
        unit=unit.strip(),
    )
    speed = Measure("Speed", [row.speed for row in rows], higher_is_better=True)
    memory = Measure("Peak memory", [row.memory for row in rows], higher_is_better=False)
    measures = [
        measure
        for measure in (quality, speed, memory)
        if any(each is not None and each.estimate is not None for each in measure.findings)
    ]
    times = [row.time_to_target if isinstance(row, Verdict) else None for row in rows]
    if first := next((each for each in times if each is not None), None):
        name = f"Time to {describe_target(first)}"
        measures.insert(0, Measure(name, times, higher_is_better=False))
    return measures or [quality]


def _drawn_quality(row: AblationRow) -> Finding:
    """Arms that are the very same run differ by nothing, so an interval would mislead."""
    if isinstance(row, Verdict) and row.same_run:
        return row.quality.model_copy(update={"low": None, "high": None})
    return row.quality


def draw_measure(axes: Axes, measure: Measure, style: Style) -> None:
    """Draws the line of no change, and the findings from the top down, at heights 0, -1, ..."""
    axes.axvline(measure.neutral, color=style.muted, linewidth=0.7, linestyle=(0, (3, 2)))
    axes.update_datalim([(measure.neutral, 0)])
    for row, finding in enumerate(measure.findings):
        draw_finding(axes, finding, -row, style, scale=measure.scale)
    axes.margins(x=0.08)
    axes.autoscale_view()
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="x", useOffset=False)


def draw_finding(
    axes: Axes,
    finding: Finding | None,
    height: float,
    style: Style,
    scale: float = 1,
    offset: float = 0,
) -> None:
    """Draws each value at `offset + scale * value`. An arrow marks an interval with no end."""
    if finding is None or (finding.estimate is None and finding.low is None):
        verdict = "unclear" if finding is None else finding.verdict
        axes.text(
            0.5,
            height,
            _WITHOUT_FIGURES.get(verdict, "no answer"),
            transform=axes.get_yaxis_transform(),
            ha="center",
            va="center",
            color=style.colour_of(verdict),
            fontsize=style.small_size,
            bbox={"facecolor": style.background, "edgecolor": "none", "pad": 1},
        )
        return
    colour = style.colour_of(finding.verdict)
    if finding.low is not None:
        low = offset + scale * finding.low
        if finding.high is None:
            axes.plot(low, height, "|", color=colour)
            axes.update_datalim([(1.3 * low, height)])  # Leaves room for the arrow.
            axes.annotate(
                "",
                xy=(1, height),
                xycoords=axes.get_yaxis_transform(),
                xytext=(low, height),
                textcoords="data",
                arrowprops={"arrowstyle": "->", "color": colour, "shrinkA": 0, "linewidth": 1.5},
            )
        else:
            axes.plot([low, offset + scale * finding.high], [height, height], color=colour)
    if finding.estimate is not None:
        axes.plot(offset + scale * finding.estimate, height, "o", color=colour, markersize=4.5)


def better_side(higher_is_better: bool) -> str:
    if higher_is_better:
        return "better \N{RIGHTWARDS ARROW}"
    return "\N{LEFTWARDS ARROW} better"
