"""Figures for papers and for the window, drawn by matplotlib without a display."""

from workbench_core.studies.figures.ablation import forest_figure, staircase_figure
from workbench_core.studies.figures.attention import attention_figure
from workbench_core.studies.figures.bars import bars_figure
from workbench_core.studies.figures.boundary import boundary_figure
from workbench_core.studies.figures.evaluation import confusion_figure, evaluation_figure
from workbench_core.studies.figures.explaining import heat_map_figure, importance_figure
from workbench_core.studies.figures.files import figure_bytes, save_figure
from workbench_core.studies.figures.folds import folds_figure
from workbench_core.studies.figures.runs import curves_figure
from workbench_core.studies.figures.snapshots import snapshot_figure
from workbench_core.studies.figures.study import study_figure
from workbench_core.studies.figures.sweeps import parallel_figure, sweep_figure, sweep_scores_figure
from workbench_core.studies.figures.verdict import verdict_figure

__all__ = [
    "attention_figure",
    "bars_figure",
    "boundary_figure",
    "confusion_figure",
    "curves_figure",
    "evaluation_figure",
    "figure_bytes",
    "folds_figure",
    "forest_figure",
    "heat_map_figure",
    "importance_figure",
    "parallel_figure",
    "save_figure",
    "snapshot_figure",
    "staircase_figure",
    "study_figure",
    "sweep_figure",
    "sweep_scores_figure",
    "verdict_figure",
]
