"""A run as the Python API hands it out, with its curves as arrays and as a figure."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from workbench_core.api.results import notebook
from workbench_core.api.results.base import Result, Table
from workbench_core.client.library import Curves, curves_of
from workbench_core.diagnosis.diagnose import diagnose as findings_of
from workbench_core.diagnosis.finding import Finding, first_problem
from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment.formatting import counted, describe_evidence, describe_metric
from workbench_core.store import run as stored
from workbench_core.studies.overlay import AXES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Axis = Literal["step", "epoch", "seconds"]


class Curve(NamedTuple):
    """Every point of one metric."""

    x: np.ndarray
    """The step of each point, or its epoch or seconds of training."""
    values: np.ndarray


class Run(stored.Run, Result):
    """The run as it stood when it was opened. `train`, `resume` and `open_run` return one."""

    def curve(self, metric: str, by: Axis = "step") -> Curve:
        """A metric such as `train/loss`, against the step, the epoch or the seconds of training."""
        steps, values = super().curve(metric)
        if by == "step":
            return Curve(steps.copy(), values.copy())
        x, _ = self._curves(by).along(metric, by)
        return Curve(x, values.copy())

    def curves(self, by: Axis = "step") -> dict[str, Curve]:
        """The curve of each metric, by its name."""
        return {metric: self.curve(metric, by) for metric in self.metrics}

    def figure(self, *metrics: str, by: Axis = "step") -> "Figure":
        """A new matplotlib figure of these curves, by default the losses and the main metric."""
        from workbench_core.studies.figures.training import training_figure

        curves = {metric: self.curve(metric, by) for metric in metrics or self._chief_metrics()}
        if not curves:
            raise InputError(f"{self.path} has no curve to draw yet.")
        return notebook.drawable(training_figure(curves, AXES[by]))

    def diagnose(self) -> list[Finding]:
        """What is wrong with the run: its problems, each cause before its symptoms, then advice."""
        return findings_of(self._contents)

    def table(self) -> Table:
        """A header, and then the metric, the step and the value of every point."""
        rows: list[tuple[object, ...]] = [("metric", "step", "value")]
        for metric, (steps, values) in self.curves().items():
            points = zip(steps.tolist(), values.tolist(), strict=True)
            rows += [(metric, step, value) for step, value in points]
        return rows

    def _curves(self, by: str) -> Curves:
        if by not in AXES:
            raise InputError(f"A curve cannot go by '{by}'. {suggest(by, AXES)}")
        return curves_of(self.path, self._contents)

    def _chief_metrics(self) -> list[str]:
        """Each loss, and then the main metric on every split. Failing those, all the metrics."""
        names = list(self.metrics)
        main = self._contents.facts["plan"]["main_metric"].rpartition("/")[2]
        losses = [name for name in names if name.endswith("loss")]
        scores = [name for name in names if name.rpartition("/")[2] == main]
        return list(dict.fromkeys(losses + scores)) or names

    def _draw(self) -> "Figure":
        return self.figure()

    def _sentences(self) -> list[str]:
        name = self._curves("step").name
        sentences = [f"{name}: {self.status}, {counted(self.steps, 'step')}."]
        if self.error:
            sentences.append(self.error)
        if problem := first_problem(self.diagnose()):
            sentences.append(str(problem))
        if score := stored.describe_score(self):
            sentences.append(score)
        for trick, status in self.tricks.items():
            if status["requested"] and not status["effective"]:
                sentences.append(
                    f"{trick} has had no effect. {describe_evidence(status['evidence'])}"
                )
        return sentences + [f"Warning: {warning}" for warning in self.warnings]

    def __str__(self) -> str:
        return repr(self)

    def _repr_html_(self) -> str:
        headline, *remarks = self._sentences()
        pieces = [notebook.headline(headline)]
        if metrics := self.metrics:
            last = [(name, describe_metric(name, value)) for name, value in metrics.items()]
            pieces.append(notebook.picture(self.figure(), "The run's curves"))
            pieces.append(notebook.table([("Metric", "Last value"), *last]))
        return notebook.block(*pieces, notebook.paragraphs([*remarks, f"Saved as {self.path}."]))


def open_run(path: str | os.PathLike[str]) -> Run:
    """Reads a run file, and whatever its writer has recorded beside it. It changes nothing."""
    return Run(Path(path), stored.read_contents(Path(path)))


def diagnose(run: stored.Run | str | os.PathLike[str]) -> list[Finding]:
    """What is wrong with a run as it stands now, even if it is still training."""
    return open_run(path_of(run)).diagnose()


def path_of(run: stored.Run | str | os.PathLike[str]) -> Path:
    return run.path if isinstance(run, stored.Run) else Path(run).expanduser()
