"""Regression: one number for each row or image. The loss is on the standardised target."""

from typing import Any

import numpy as np
from torch import Tensor

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.tasks.base import (
    Answer,
    Models,
    ScriptParts,
    Tables,
    Tally,
    ValidationOutput,
)
from workbench_core.backend.tasks.distance import Distance
from workbench_core.backend.tasks.heads import check_number, linear_head
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.nodes import Node

MOST_POINTS = 500


class Regression(Distance):
    columns = ("prediction",)
    legend = "Validation samples."

    @property
    def target(self) -> dict[str, Any]:
        return self.schema.details["target"]

    def outputs(self, model: str) -> int:
        return 1

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        check_number(shape, "model")

    def head_for(self, model: str, shape: tuple[int, ...], last: Node) -> Fix | None:
        return linear_head(shape, last, "outputs")

    def metrics(self, outputs: Tensor, targets: Tensor) -> dict[str, Tally]:
        error = (outputs - targets).abs().sum() * self.target["std"]
        return {"mae": Tally(error, len(targets)), **super().metrics(outputs, targets)}

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        outputs, targets = models["main"](batch["inputs"]).float(), batch["targets"]
        pairs = np.hstack([self._in_units(targets), self._in_units(outputs)])
        return ValidationOutput(self.held_out(outputs, targets), pairs)

    def compute_metrics(self, findings: list[np.ndarray]) -> dict[str, float]:
        true, predicted = np.concatenate(findings).T
        spread = np.square(true - true.mean()).sum()
        return {"r2": float(1 - np.square(true - predicted).sum() / spread)} if spread else {}

    def visualize(self, findings: list[np.ndarray]) -> Tables:
        pairs = np.concatenate(findings)
        true, predicted = pairs[:: -(-len(pairs) // MOST_POINTS)].T
        return {"points": {"true": true.copy(), "predicted": predicted.copy()}}

    def predict(self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]) -> list[Answer]:
        values = self._in_units(models["main"](inputs))[:, 0].tolist()
        return [Answer([(value,)], [f"{self.target['name']}: {value:.5g}"]) for value in values]

    def script_parts(self) -> ScriptParts:
        return self.worded(
            "a regression model", mae=f"(logits - targets).abs() * {self.target['std']!r}"
        )

    def _in_units(self, standard: Tensor) -> np.ndarray:
        return standard.cpu().double().numpy() * self.target["std"] + self.target["mean"]
