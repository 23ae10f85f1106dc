"""The result of `evaluate`."""

from typing import TYPE_CHECKING

import numpy as np

from workbench_core.api.results import notebook
from workbench_core.api.results.base import Result, Table
from workbench_core.spec.protocol import inference
from workbench_core.studies.evaluation import wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Evaluation(Result):
    """A run's scores on one split. Its attributes are the keys of `trickbench evaluate --json`.

    What only a classifier has is None or empty for the other tasks.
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
        self.worst: list[inference.Mistake] = []
        if isinstance(scores, inference.MetricEvaluation):
            self.metrics = scores.metrics
            self.labels = scores.labels
        else:
            self.metrics = {name: getattr(scores, name) for name in scores.intervals}
            self.classes = scores.classes
            self.worst = scores.worst
            if scores.confusion is not None:
                self.confusion = np.array(scores.confusion)
        self.accuracy: float | None = self.metrics.get("accuracy")
        self.balanced_accuracy: float | None = self.metrics.get("balanced_accuracy")
        self.macro_f1: float | None = self.metrics.get("macro_f1")

    def to_json(self) -> dict[str, object]:
        """What the command prints with `--json`."""
        return wording.scores_json(self._scores)

    def table(self) -> Table:
        return wording.score_table(self._scores)

    def _draw(self) -> "Figure":
        from workbench_core.studies.figures import confusion_figure

        return confusion_figure(self._scores)

    def _sentences(self) -> list[str]:
        return [self.summary, *self.notes]

    def _repr_html_(self) -> str:
        pieces = [notebook.headline(self.summary)]
        if self.confusion is not None:
            pieces.append(notebook.picture(self._draw(), "The confusion matrix"))
        pieces.append(notebook.table(wording.readable_table(self._scores)))
        if isinstance(self._scores, inference.ClassEvaluation) and self.worst:
            pieces.append(notebook.table(wording.mistakes_table(self._scores)))
        return notebook.block(*pieces, notebook.paragraphs(self.notes))
