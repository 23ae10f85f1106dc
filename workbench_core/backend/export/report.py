"""Writes a run as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, StrictUndefined

from workbench_core.backend.export.rendering import TEMPLATES
from workbench_core.backend.tasks.drawing import as_image
from workbench_core.client.library import read_curves
from workbench_core.client.series import envelope
from workbench_core.spec.experiment.formatting import (
    describe_duration,
    describe_evidence,
    describe_metric,
    metric_title,
)
from workbench_core.spec.experiment.metric_names import split_and_kind
from workbench_core.spec.experiment.own_code.record import describe_code
from workbench_core.spec.experiment.watched import watched_script
from workbench_core.spec.protocol.inference import Evaluation, MetricEvaluation
from workbench_core.store.contents import Table
from workbench_core.store.run import Run, describe_score, read_contents
from workbench_core.store.tables import format_cell
from workbench_core.studies.evaluation.curve_kinds import readable_curve_scores
from workbench_core.studies.evaluation.views import views_of
from workbench_core.studies.evaluation.wording import (
    describe_scores,
    explain_curves,
    readable_breakdown,
    readable_table,
    score_notes,
)
from workbench_core.studies.figures import curves_figure, evaluation_figure, figure_bytes
from workbench_core.studies.overlay import Line

_CURVE_POINTS = 400
_SVG = "svg+xml"
_PLOT_TITLES = {"confusion": "Confusion matrix", "scatter": "Predicted against true values"}


class _Picture(NamedTuple):
    """One image of the last batch."""

    source: str
    caption: str
    mistake: str
    """The predicted class, if it is not the true one."""


class _CurvesSection(NamedTuple):
    """The ROC, precision-recall and calibration curves."""

    explanation: str
    source: str
    table: list[Sequence[object]]


class _EvaluationSection(NamedTuple):
    summary: str
    plots: list[tuple[str, str]]
    """The title and the image source of each."""
    tables: list[list[Sequence[object]]]
    """Each has a header, and then its rows."""
    curves: _CurvesSection | None


def html_report(path: Path, evaluation: Evaluation | None, evaluation_notes: Sequence[str]) -> str:
    """The page for the run at `path`. If there is no `evaluation`, the notes say why."""
    contents = read_contents(path)
    curves = read_curves(path)
    run = Run(path, contents)
    labels = contents.facts.get("labels", {})
    duration = describe_duration(contents.facts["progress"].get("seconds", 0))
    environment = Environment(
        loader=TEMPLATES,
        undefined=StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["cell"] = format_cell
    return environment.get_template("report.html.jinja").render(
        title=curves.name,
        summary=[
            f"{run.status.capitalize()} after {run.steps:,} steps and {duration}.",
            run.error,
            describe_score(run),
            labels.get("note"),
            ", ".join(labels.get("tags", [])),
        ],
        results=[(name, describe_metric(name, value)) for name, value in run.metrics.items()],
        warnings=run.warnings,
        changes=contents.events("change"),
        curves=_curve_plots(curves.metrics),
        tricks=_trick_rows(run),
        evaluation=_evaluation_section(evaluation) if evaluation else None,
        evaluation_notes=evaluation_notes,
        pictures=_last_batch(contents.tables.get("images/batch"), run.classes),
        sentences=_last_sentences(contents.tables.get("images/sentences")),
        classified=_last_texts(contents.tables.get("images/texts"), run.classes),
        written=_written_samples(contents.tables.get("images/samples")),
        experiment=contents.facts["experiment"],
        is_watched=watched_script(contents.facts) is not None,
        code=describe_code(run.files, run.git) if run.files or run.git else "",
        files=run.files,
        machine=run.environment.items(),
    )


def _data_url(image: bytes, image_type: str) -> str:
    return f"data:image/{image_type};base64,{base64.b64encode(image).decode()}"


def _trick_rows(run: Run) -> list[tuple[str, str, str]]:
    rows = []
    for name, status in run.tricks.items():
        if status["requested"]:
            outcome = "worked" if status["effective"] else "no effect"
            rows.append((name, outcome, describe_evidence(status["evidence"])))
    return rows


def _curve_plots(metrics: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> list[tuple[str, str]]:
    """The title and image source of a plot for each metric, with the losses first.

    A plot has a line for each split, such as `train/loss` and `val/loss`.
    """
    losses_first = sorted(metrics, key=lambda name: "loss" not in name)
    plots = []
    for metric in dict.fromkeys(split_and_kind(name)[1] for name in losses_first):
        lines = []
        for name in sorted(metrics):
            split, kind = split_and_kind(name)
            if kind == metric:
                lines.append(Line(split, *envelope(*metrics[name], _CURVE_POINTS)))
        title = metric_title(metric)
        image = figure_bytes(curves_figure(lines, "Step", title), "svg")
        plots.append((title, _data_url(image, _SVG)))
    return plots


def _evaluation_section(evaluation: Evaluation) -> _EvaluationSection:
    def source_of(view: str) -> str:
        return _data_url(figure_bytes(evaluation_figure(evaluation, view), "svg"), _SVG)

    views = views_of(evaluation)
    plots = [(title, source_of(view)) for view, title in _PLOT_TITLES.items() if view in views]
    tables = [readable_table(evaluation)]
    if isinstance(evaluation, MetricEvaluation) and evaluation.breakdown is not None:
        tables.append(readable_breakdown(evaluation.breakdown))
    curves = None
    if evaluation.curves is not None:
        table = readable_curve_scores(evaluation.curves)
        curves = _CurvesSection(explain_curves(evaluation), source_of("curves"), table)
    summary = " ".join([describe_scores(evaluation), *score_notes(evaluation)])
    return _EvaluationSection(summary, plots, tables, curves)


def _rows_of_last_step(table: Table) -> np.ndarray:
    return np.flatnonzero(table["step"] == table["step"][-1])


def _last_batch(table: Table | None, classes: Sequence[str]) -> list[_Picture]:
    if not table:
        return []
    pictures = []
    for row in _rows_of_last_step(table):
        mistake = ""
        if "caption" in table.columns():
            caption = table["caption"][row].decode()
        else:
            caption = classes[table["label"][row]]
            if table["prediction"][row] != table["label"][row]:
                mistake = classes[table["prediction"][row]]
        buffer = io.BytesIO()
        as_image(table["pixels"][row]).save(buffer, "PNG")
        pictures.append(_Picture(_data_url(buffer.getvalue(), "png"), caption, mistake))
    return pictures


def _last_sentences(table: Table | None) -> list[list[str]]:
    if not table:
        return []
    columns = (table["source"], table["output"], table["reference"])
    return [
        [column[row].decode().replace("\t", "") for column in columns]  # Tabs separate the tokens.
        for row in _rows_of_last_step(table)
    ]


def _last_texts(table: Table | None, classes: Sequence[str]) -> list[tuple[str, str, str]]:
    """Each text of the last batch, with its label and its prediction."""
    if not table:
        return []
    texts, labels, predictions = table["text"], table["label"], table["prediction"]
    return [
        (texts[row].decode(), classes[labels[row]], classes[predictions[row]])
        for row in _rows_of_last_step(table)
    ]


def _written_samples(table: Table | None) -> list[tuple[int, str, str]]:
    """The step, the prompt and the text of each of a language model's samples."""
    if not table:
        return []
    rows = zip(table["step"], table["prompt"], table["text"], strict=True)
    return [(int(step), prompt.decode(), text.decode()) for step, prompt, text in rows]
