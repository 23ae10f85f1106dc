"""Picks the figure that shows a saved study's answer."""

from matplotlib.figure import Figure

from workbench_core.studies.figures.ablation import forest_figure, staircase_figure
from workbench_core.studies.figures.folds import folds_figure
from workbench_core.studies.figures.style import PAPER, Style
from workbench_core.studies.figures.verdict import verdict_figure
from workbench_core.studies.saved.study import Study


def study_figure(study: Study, style: Style = PAPER) -> Figure | None:
    """None if the study has no answer yet, or is of a kind that has no such figure."""
    if study.cross_validation is not None:
        return folds_figure(study.cross_validation, style)
    if not study.rows:
        return None
    if study.question.has_one_verdict:
        return verdict_figure(study.rows[0], style)
    if study.question.settings.cumulative:
        return staircase_figure(study.rows, style)
    return forest_figure(study.rows, style)
