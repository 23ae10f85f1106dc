"""The result of `evaluate`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from workbench_core.api.results import notebook
from workbench_core.api.results.base import Result, Table, save_result
from workbench_core.spec.protocol import inference
from workbench_core.spec.protocol.curves import Curves
from workbench_core.spec.protocol.worst_samples import WorstSample
from workbench_core.store import tables
from workbench_core.studies.evaluation import wording
from workbench_core.studies.evaluation.views import view_table, views_of
from workbench_core.studies.figure_options import FigureKeywords

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Evaluation(Result):
    """A run's scores on one split. Its attributes are the keys of `trickbench evaluate --json`.

    What only some tasks have is None or empty for the others.
    """

    def __init__(self, scores: inference.Evaluation) -> None:
        self._scores = scores
        self.split: str = scores.split
        self.samples: int = scores.samples
        self.groups: int | None = scores.groups
        """The number of groups that the samples form, if the data is grouped."""
        self.held_back: bool = scores.held_back
        """Whether only the half of the validation split that the run never saw was scored."""
        self.chose_weights: bool = scores.chose_weights
        """Whether the run chose its weights on these samples, which flatters its scores."""
        self.failure: str | None = scores.failure
        """If the run has failed, a sentence that says so, and which weights were scored."""
        self.device: str = scores.device
        """Where the model ran, such as `cuda:0`."""
        self.device_warning: str | None = scores.device_warning
        """Why the CPU took the place of a GPU, if it did."""
        self.summary: str = wording.describe_scores(scores)
        self.notes: list[str] = wording.score_notes(scores)
        self.intervals: dict[str, inference.Bounds] = scores.intervals
        """The `low` and `high` end of the 95% interval of each of `metrics`."""
        self.metrics: dict[str, float]
        """Each overall score by its name, whatever the task."""
        self.labels: list[inference.LabelScore] = []
        """A multi-label model's scores on each label."""
        self.classes: list[inference.ClassScore] = []
        self.confusion: np.ndarray | None = None
        """A row for each label, and a column for each prediction."""
        self.curves: Curves | None = scores.curves
        """The ROC, precision-recall and calibration curves, `overall` and for each of `classes`."""
        self.breakdown: inference.Breakdown | None = None
        """The IoU or AP of each class, or the errors on a regression's target."""
        self.scatter: inference.Scatter | None = None
        self.worst: list[inference.Mistake] | list[WorstSample] = scores.worst
        self.ranked_by: str = ""
        """What the `score` of each of `worst` is, for a task other than classification."""
        self.views: list[str] = views_of(scores)
        """The names that `figure`, `table` and `save` take."""
        if isinstance(scores, inference.MetricEvaluation):
            self.metrics = scores.metrics
            self.labels = scores.labels
            self.breakdown = scores.breakdown
            self.scatter = scores.scatter
            self.ranked_by = scores.ranked_by
        else:
            self.metrics = {name: getattr(scores, name) for name in scores.intervals}
            self.classes = scores.classes
            if scores.confusion is not None:
                self.confusion = np.array(scores.confusion)
        self.accuracy: float | None = self.metrics.get("accuracy")
        self.balanced_accuracy: float | None = self.metrics.get("balanced_accuracy")
        self.macro_f1: float | None = self.metrics.get("macro_f1")

    def to_json(self) -> dict[str, object]:
        """What the command prints with `--json`."""
        return wording.scores_json(self._scores)

    def table(self, view: str | None = None) -> Table:
        """The table of one of `views`. By default, it has the scores with their intervals."""
        return view_table(self._scores, view)

    def figure(self, view: str | None = None) -> "Figure":
        """A new matplotlib figure of one of `views`, by default the first."""
        return notebook.drawable(self._draw(view))

    def save(
        self,
        path: str | os.PathLike[str],
        view: str | None = None,
        **options: Unpack[FigureKeywords],
    ) -> Path:
        """Writes a view's figure (.svg, .pdf, .png) or table (.csv, .tex) to a new file."""
        return save_result(
            path,
            lambda: self._draw(view),
            lambda out: tables.save_table(out, self.table(view)),
            options,
        )

    def _draw(self, view: str | None = None) -> "Figure":
        from workbench_core.studies.figures import evaluation_figure

        return evaluation_figure(self._scores, view)

    def _sentences(self) -> list[str]:
        return [self.summary, *self.notes]

    def _repr_html_(self) -> str:
        pieces = [notebook.headline(self.summary)]
        if self.confusion is not None:
            pieces.append(notebook.picture(self.figure("confusion"), "The confusion matrix"))
        pieces.append(notebook.table(wording.readable_table(self._scores)))
        if self.breakdown is not None:
            pieces.append(notebook.table(wording.readable_breakdown(self.breakdown)))
        pieces.append(notebook.paragraphs([wording.describe_curves(self._scores)]))
        if self.worst:
            pieces.append(notebook.table(wording.mistakes_table(self._scores)))
        return notebook.block(*pieces, notebook.paragraphs(self.notes))
