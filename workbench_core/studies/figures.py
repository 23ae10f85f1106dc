"""Figures for papers, drawn by matplotlib with no window."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from workbench_core.errors import InputError
from workbench_core.store.outputs import creating
from workbench_core.studies.overlay import Line
from workbench_core.studies.sentences import quality_scale

KINDS = (".svg", ".pdf", ".png")
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_VERDICTS = {"better": "#009e73", "worse": "#d55e00", "unclear": "#5d6873"}


def _plain(text: str) -> str:
    """Or matplotlib would read dollars as mathematics, and hide a label that starts with _."""
    return "\u200b" * text.startswith("_") + text.replace("$", r"\$")


def curves_figure(lines: Sequence[Line], x_name: str, y_name: str) -> Figure:
    figure = Figure((5.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for number, line in enumerate(lines):
        colour, style = _COLOURS[number % 6], ("-", "--", ":", "-.")[number // 6 % 4]
        axes.plot(
            line.x,
            line.y,
            style,
            color=colour,
            linewidth=1.2,
            marker="." * (len(line.x) < 30),
            label=_plain(line.name),
        )
        if line.band is not None:
            axes.fill_between(line.x, *line.band, color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel=x_name, ylabel=_plain(y_name))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize="small")
    return figure


def forest_figure(verdicts: Sequence[Mapping[str, Any]]) -> Figure:
    scale, unit = quality_scale(metric := verdicts[0]["quality"]["metric"])
    titles = {
        "speed": "Speed, new over old",
        "memory": "Peak memory, new over old",
        "quality": f"Change in {metric}{unit.replace(' ', ', ')}",
    }
    figure = Figure((9, 1.1 + 0.32 * len(verdicts)), layout="constrained")
    for axes, (part, title) in zip(figure.subplots(1, 3, sharey=True), titles.items(), strict=True):
        factor = scale if part == "quality" else 1
        axes.axvline(part != "quality", color="#999999", linewidth=0.8)
        for row, found in enumerate(verdict[part] for verdict in verdicts):
            if found["low"] is not None:
                axes.plot(
                    [factor * found["low"], factor * found["high"]],
                    [-row] * 2,
                    color=_VERDICTS[found["verdict"]],
                )
                axes.plot(factor * found["estimate"], -row, "o", color=_VERDICTS[found["verdict"]])
        axes.set_yticks(
            -np.arange(len(verdicts)), [_plain(verdict["tried"]) for verdict in verdicts]
        )
        axes.set(xlabel=title, ylim=(0.4 - len(verdicts), 0.6))
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def confusion_figure(scores: Mapping[str, Any]) -> Figure:
    if "metrics" in scores:
        raise InputError("Only a classifier has a confusion matrix. Ask for a table.")
    if scores["confusion"] is None:
        raise InputError("There are too many classes for a confusion matrix. Ask for a table.")
    counts, names = (
        np.array(scores["confusion"]),
        [_plain(each["name"][:24]) for each in scores["classes"]],
    )
    figure = Figure((5.5, 5), layout="constrained")
    axes, shares = figure.subplots(), counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="Prediction", ylabel="Label")
    if len(names) <= 25:
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(
                column,
                row,
                str(counts[row, column]),
                ha="center",
                va="center",
                fontsize=7,
                color=colour,
            )
    return figure


def figure_bytes(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    with rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}):  # Text stays text.
        figure.savefig(buffer, format=kind, dpi=200)
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    with creating(path) as draft:
        draft.write_bytes(figure_bytes(figure, path.suffix[1:].lower()))
