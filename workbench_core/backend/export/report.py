"""A run as one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from workbench_core.backend.tasks.drawing import as_image
from workbench_core.client.library import read_curves
from workbench_core.client.series import envelope
from workbench_core.spec.experiment.formatting import (
    describe_duration,
    describe_evidence,
    describe_metric,
    metric_title,
)
from workbench_core.spec.protocol.inference import ClassEvaluation, Evaluation
from workbench_core.store.run import Run, read_contents
from workbench_core.store.tables import format_cell
from workbench_core.studies.figures import confusion_figure, curves_figure, figure_bytes
from workbench_core.studies.overlay import Line
from workbench_core.studies.scores import class_table, describe_scores

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d232a }
body { max-width: 70em; margin: 2em auto; padding: 0 1em }
h2 { border-bottom: 1px solid #d3d8de; margin-top: 1.6em }
table { border-collapse: collapse; display: inline-table; vertical-align: top }
td, th { text-align: left; vertical-align: top; padding: 2px 1.5em 2px 0 }
.plot { width: 33em; max-width: 100% }
figure { display: inline-block; min-width: 96px; margin: 0 8px 8px 0 }
figure { font-size: 12px; vertical-align: top }
figure img { height: 96px; image-rendering: pixelated }
pre { background: #f1f3f5; padding: 1em; overflow-x: auto }
"""


def report(path: Path, scores: Evaluation | str) -> str:
    """`scores` are the validation split's, or the reason why there are none."""
    contents, curves = read_contents(path), read_curves(path)
    run, facts = Run(path, contents), contents.facts
    labels, seconds = (
        facts.get("labels", {}),
        describe_duration(facts["progress"].get("seconds", 0)),
    )
    lines = [
        f"{run.status.capitalize()} after {run.steps:,} steps and {seconds}.",
        run.error,
        labels.get("note"),
        ", ".join(labels.get("tags", [])),
    ]
    tricks = [
        (
            name,
            "worked" if trick["effective"] else "no effect",
            describe_evidence(trick["evidence"]),
        )
        for name, trick in run.tricks.items()
        if trick["requested"]
    ]
    kinds = dict.fromkeys(
        name.partition("/")[2] for name in sorted(curves.metrics, key=lambda n: "loss" not in n)
    )
    sections = {
        "Results": _table(
            [
                ("Metric", "Last value"),
                *((k, describe_metric(k, v)) for k, v in run.metrics.items()),
            ]
        ),
        "Warnings": _paragraphs(run.warnings),
        "Changes": _paragraphs(contents.events("change")),
        "Curves": "".join(_curves(curves.metrics, kind) for kind in kinds),
        "Tricks": _table([("Trick", "Outcome", "Evidence"), *tricks]) * bool(tricks),
        "Evaluation": _paragraphs([scores]) if isinstance(scores, str) else _evaluation(scores),
        "The last batch": _batch(contents.tables.get("images/batch"), run.classes),
        "Samples": _sentences(contents.tables.get("images/sentences")),
        "The experiment": f"<pre>{escape(facts['experiment'])}</pre>",
        "The machine": _table([("", ""), *run.environment.items()]),
    }
    body = "".join(f"<h2>{title}</h2>\n{text}\n" for title, text in sections.items() if text)
    title = escape(curves.name)
    head = (
        "<!doctype html>\n"
        f'<html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>'
    )
    return f"{head}\n<h1>{title}</h1>\n{_paragraphs(lines)}\n{body}</html>\n"


def _paragraphs(lines: Iterable[str | None]) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines if line)


def _table(rows: Sequence[Sequence[Any]]) -> str:
    tags = ["th", *["td"] * len(rows)]
    cells = (
        "".join(f"<{tag}>{escape(format_cell(c))}</{tag}>" for c in row)
        for tag, row in zip(tags, rows, strict=False)
    )
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"


def _image(data: bytes, kind: str, text: str, style: str = "") -> str:
    return (
        f'<img class="{style}" alt="{escape(text)}" '
        f'src="data:image/{kind};base64,{base64.b64encode(data).decode()}">'
    )


def _curves(metrics: Mapping[str, tuple[np.ndarray, np.ndarray]], kind: str) -> str:
    lines = [
        Line(name.partition("/")[0], *envelope(*each, 400))
        for name, each in sorted(metrics.items())
        if name.endswith(f"/{kind}")
    ]
    title = metric_title(kind)
    return _image(
        figure_bytes(curves_figure(lines, "Step", title), "svg"), "svg+xml", title, "plot"
    )


def _evaluation(scores: Evaluation) -> str:
    matrix = (
        _image(figure_bytes(confusion_figure(scores), "svg"), "svg+xml", "Confusion matrix", "plot")
        if isinstance(scores, ClassEvaluation) and scores.confusion
        else ""
    )
    return _paragraphs([describe_scores(scores)]) + matrix + _table(class_table(scores))


def _batch(table: Any, classes: list[str]) -> str:
    figures = []
    for i in np.flatnonzero(table["step"] == table["step"][-1]) if table else ():
        if "caption" in table.columns():
            label = guess = table["caption"][i].decode()
        else:
            label, guess = (classes[table[name][i]] for name in ("label", "prediction"))
        as_image(table["pixels"][i]).save(buffer := io.BytesIO(), "PNG")
        picture = _image(buffer.getvalue(), "png", label)
        caption = escape(label) + ("" if label == guess else f"<br>✗ {escape(guess)}")
        figures.append(f"<figure>{picture}<figcaption>{caption}</figcaption></figure>")
    return "".join(figures)


def _sentences(table: Any) -> str:
    if not table:
        return ""
    names, last = (
        ("source", "output", "reference"),
        np.flatnonzero(table["step"] == table["step"][-1]),
    )
    rows = [[table[name][i].decode().replace("\t", "") for name in names] for i in last]
    return _table([[name.capitalize() for name in names], *rows])
