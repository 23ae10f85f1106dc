"""Autoencoding: each image is its own target."""

import numpy as np
from torch import Tensor

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.tasks.base import Answer, Models, ScriptParts, Tables, ValidationOutput
from workbench_core.backend.tasks.distance import Distance
from workbench_core.backend.tasks.drawing import as_image, captioned, side_by_side, to_pictures
from workbench_core.backend.tasks.heads import check_map, conv_head
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.nodes import Node

PREVIEW_COUNT = 8


def checkering(errors: Tensor) -> Tensor:
    """For each image, how far its mean error differs among the four places of a 2x2 tile."""
    height, width = (side // 2 * 2 for side in errors.shape[2:])
    tiles = errors[..., :height, :width].unflatten(3, (-1, 2)).unflatten(2, (-1, 2))
    return tiles.mean(dim=(1, 2, 4)).flatten(1).std(dim=1, correction=0).nan_to_num(0)


class Autoencoder(Distance):
    columns = ("rmse", "reconstruction")
    legend = "Each image, and its reconstruction."

    def outputs(self, model: str) -> int:
        return self.schema.shape[0]

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        check_map(shape, self.schema.shape, "model")

    def head_for(self, model: str, shape: tuple[int, ...], last: Node) -> Fix | None:
        return conv_head(shape, self.schema.shape)

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        outputs, targets = models["main"](batch["inputs"]).float(), batch["targets"]
        errors = self.schema.unscaled(outputs) - self.schema.unscaled(targets)
        each = errors.square().flatten(1).mean(dim=1), checkering(errors)
        return ValidationOutput(
            self.held_out(outputs, targets), np.array([v.tolist() for v in each])
        )

    def compute_metrics(self, findings: list[np.ndarray]) -> dict[str, float]:
        squares, checkers = np.hstack(findings).mean(axis=1).tolist()
        return {"rmse": squares**0.5, "checkerboard": checkers}

    def preview(self, models: Models, batch: Batch, outputs: Tensor) -> Tables:
        answers = self._compare(batch["targets"][:PREVIEW_COUNT], outputs[:PREVIEW_COUNT])
        pictures = [each.picture for each in answers if each.picture is not None]
        return captioned(pictures, [each.lines[0] for each in answers])

    def predict(self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]) -> list[Answer]:
        return self._compare(inputs, models["main"](inputs.clone()))

    def script_parts(self) -> ScriptParts:
        return self.worded("an autoencoder")

    def _compare(self, images: Tensor, outputs: Tensor) -> list[Answer]:
        given, made = self.schema.unscaled(images), self.schema.unscaled(outputs)
        errors = (made - given).square().flatten(1).mean(dim=1).sqrt().tolist()
        whole = to_pictures(made, None)
        return [
            Answer([(error, as_image(full))], [f"RMSE {error:.3f}"], side_by_side(left, right))
            for error, full, left, right in zip(
                errors, whole, to_pictures(given), to_pictures(made), strict=True
            )
        ]
