"""Figures for papers, drawn by matplotlib without a window."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench_core.errors import InputError
from workbench_core.spec.protocol.inference import Evaluation, MetricEvaluation
from workbench_core.spec.protocol.verdicts import AblationRow, Finding
from workbench_core.store.outputs import creating
from workbench_core.studies.overlay import Line
from workbench_core.studies.verdicts.wording import quality_scale

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_LINE_STYLES = ("-", "--", ":", "-.")
_VERDICT_COLOURS = {"better": "#009e73", "worse": "#d55e00", "unclear": "#5d6873"}
_MOST_MARKED_POINTS = 29
_MOST_NAMED_CLASSES = 25


def _escaped(text: str) -> str:
    """matplotlib reads text between dollars as mathematics, and hides labels that start with _."""
    text = text.replace("$", r"\$")
    if text.startswith("_"):
        return f"\N{ZERO WIDTH SPACE}{text}"
    return text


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
            label=_escaped(line.name),
        )
        if line.band is not None:
            axes.fill_between(line.x, *line.band, color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel=x_name, ylabel=_escaped(y_name))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize="small")
    return figure


def forest_figure(verdicts: Sequence[AblationRow]) -> Figure:
    """A row for each verdict, with its intervals for speed, memory and quality."""
    metric = verdicts[0].quality.metric
    scale, unit = quality_scale(metric)
    quality_title = f"Change in {metric}"
    if unit:
        quality_title += f", {unit.strip()}"
    figure = Figure((9, 1.1 + 0.32 * len(verdicts)), layout="constrained")
    speed, memory, quality = figure.subplots(1, 3, sharey=True)
    _draw_findings(speed, "Speed, new over old", [row.speed for row in verdicts], neutral=1)
    _draw_findings(memory, "Peak memory, new over old", [row.memory for row in verdicts], neutral=1)
    _draw_findings(
        quality, quality_title, [row.quality for row in verdicts], neutral=0, scale=scale
    )
    speed.set_yticks(-np.arange(len(verdicts)), [_escaped(row.tried) for row in verdicts])
    speed.set_ylim(0.4 - len(verdicts), 0.6)
    return figure


def _draw_findings(
    axes: Axes, title: str, findings: Sequence[Finding], neutral: float, scale: float = 1
) -> None:
    axes.axvline(neutral, color="#999999", linewidth=0.8)
    for row, finding in enumerate(findings):
        if finding.estimate is None or finding.low is None or finding.high is None:
            continue
        colour = _VERDICT_COLOURS[finding.verdict]
        axes.plot([scale * finding.low, scale * finding.high], [-row, -row], color=colour)
        axes.plot(scale * finding.estimate, -row, "o", color=colour)
    axes.set_xlabel(title)
    axes.spines[["top", "right"]].set_visible(False)


def confusion_figure(scores: Evaluation) -> Figure:
    if isinstance(scores, MetricEvaluation):
        raise InputError("Only a classifier has a confusion matrix. Ask for a table.")
    if scores.confusion is None:
        raise InputError("There are too many classes for a confusion matrix. Ask for a table.")
    counts = np.array(scores.confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    names = [_escaped(each.name[:24]) for each in scores.classes]
    figure = Figure((5.5, 5), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="Prediction", ylabel="Label")
    if len(names) <= _MOST_NAMED_CLASSES:
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            text = str(counts[row, column])
            axes.text(column, row, text, ha="center", va="center", fontsize=7, color=colour)
    return figure


def figure_bytes(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    with rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}):  # Keeps text editable.
        figure.savefig(buffer, format=kind, dpi=200)
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    with creating(path) as temporary:
        temporary.write_bytes(figure_bytes(figure, path.suffix[1:].lower()))
