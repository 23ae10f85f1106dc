"""Regression: one number for each row or image."""

import math
from typing import TypedDict

import numpy as np
from torch import Tensor

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.tasks.base import (
    Models,
    Tables,
    TaskPrediction,
    ValidationOutput,
)
from workbench_core.backend.tasks.distance import DistanceTask
from workbench_core.backend.tasks.heads import check_number, linear_head
from workbench_core.backend.tasks.inspection import Comparison, Results, SampleRanking
from workbench_core.backend.tasks.metrics import FromTotals, Mean, Metric, root_mean_square
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.nodes import Node
from workbench_core.spec.protocol.inference import Bounds, Breakdown, BreakdownRow, Scatter
from workbench_core.studies.evaluation.metric_intervals import metric_bounds

MAX_POINTS = 500
"""The most validation samples that a scatter plot shows."""
_TITLES = {"mae": "MAE", "rmse": "RMSE", "r2": "R²", "bias": "Bias"}


class TargetColumn(TypedDict):
    """The column to predict, and the statistics that it is standardised by."""

    name: str
    mean: float
    std: float


def r_squared(true: np.ndarray, predicted: np.ndarray) -> Metric:
    """R². It is NaN on samples whose targets are all equal, apart from rounding."""

    def formula(totals: np.ndarray) -> np.ndarray:
        count, targets, squared_targets, squared_errors = totals.T
        spread = squared_targets - np.square(targets) / count
        return 1 - squared_errors / np.where(spread > 1e-12 * squared_targets, spread, np.nan)

    centred = true - true.mean()  # Sums of the raw squares would lose digits.
    terms = [np.ones_like(true), centred, np.square(centred), np.square(true - predicted)]
    return FromTotals(np.column_stack(terms), formula)


class Regression(DistanceTask):
    """The loss is on the standardised target. Metrics and predictions are in its own units."""

    columns = ("prediction",)
    legend = "Validation samples."

    @property
    def target(self) -> TargetColumn:
        return self.schema.details["target"]

    def outputs(self, model: str) -> int:
        return 1

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        check_number(shape, "model")

    def head_for(self, model: str, shape: tuple[int, ...], last: Node) -> Fix | None:
        return linear_head(shape, last, "outputs")

    def metrics(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        errors = (outputs - targets).abs().flatten() * self.target["std"]
        return {"mae": errors, **super().metrics(outputs, targets)}

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        outputs = models["main"](batch["inputs"]).float()
        targets = batch["targets"]
        pairs = np.hstack([self._in_units(targets), self._in_units(outputs)])
        return ValidationOutput(self.validation_means(outputs, targets), pairs)

    def compute_metrics(self, raw: list[np.ndarray]) -> dict[str, Metric]:
        true, predicted = np.concatenate(raw).T
        if np.ptp(true) == 0:  # R² is undefined if all targets are equal.
            return {}
        return {"r2": r_squared(true, predicted)}

    def visualize(self, raw: list[np.ndarray]) -> Tables:
        true, predicted = _some_pairs(raw).T
        return {"points": {"true": true.copy(), "predicted": predicted.copy()}}

    def breakdown(self, results: Results) -> Breakdown:
        true, predicted = np.concatenate(results.raw).T
        errors = predicted - true
        metrics = {
            **results.metrics,
            "rmse": root_mean_square(np.square(errors)),
            "bias": Mean(errors, np.ones_like(errors)),
        }
        scores: dict[str, float | None] = dict.fromkeys(_TITLES)
        intervals = dict.fromkeys(_TITLES, Bounds(low=None, high=None))
        for name in _TITLES.keys() & metrics.keys():
            scores[name] = metrics[name].score(results.rows)
            intervals[name] = metric_bounds(self.entry, name, results.by_sample(metrics[name]))
        row = BreakdownRow(
            name=self.target["name"], scores=scores, intervals=intervals, support=len(errors)
        )
        return Breakdown(noun="Target", titles=_TITLES, counted="Samples", rows=[row])

    def scatter(self, results: Results) -> Scatter:
        true, predicted = _some_pairs(results.raw).T.tolist()
        return Scatter(name=self.target["name"], true=true, predicted=predicted)

    def rank_samples(self, results: Results) -> SampleRanking:
        true, predicted = np.concatenate(results.raw).T
        return SampleRanking("Absolute error", np.abs(predicted - true), higher_is_better=False)

    def compare(self, models: Models, batch: Batch, index: int) -> Comparison:
        true = self._in_units(batch["targets"]).item()
        predicted = self._in_units(models["main"](batch["inputs"])).item()
        return Comparison(
            truth=self.dataset.targets.view(index).caption or f"{true:.6g}",
            prediction=f"{predicted:.6g}",
        )

    def explain_scores(self) -> list[str]:
        return [
            f"MAE, RMSE and the bias are in the units of '{self.target['name']}'. A bias above 0 "
            "means that the predictions are too high on average."
        ]

    def predict(
        self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]
    ) -> list[TaskPrediction]:
        values = self._in_units(models["main"](inputs))[:, 0].tolist()
        return [
            TaskPrediction([(value,)], [f"{self.target['name']}: {value:.5g}"]) for value in values
        ]

    def script_parts(self) -> ScriptParts:
        mae = Snippet(f"(outputs - targets).abs() * {self.target['std']!r}")
        return self.distance_script_parts("a regression model", mae=mae)

    def _in_units(self, standardised: Tensor) -> np.ndarray:
        return standardised.cpu().double().numpy() * self.target["std"] + self.target["mean"]


def _some_pairs(raw: list[np.ndarray]) -> np.ndarray:
    pairs = np.concatenate(raw)
    return pairs[:: math.ceil(len(pairs) / MAX_POINTS)]
