"""Autoencoding: each image is its own target."""

import numpy as np
from torch import Tensor

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.tasks.base import Models, Tables, TaskPrediction, ValidationOutput
from workbench_core.backend.tasks.distance import DistanceTask
from workbench_core.backend.tasks.drawing import (
    COMPARISON_SIDE,
    batch_table,
    side_by_side,
    to_files,
    to_pictures,
)
from workbench_core.backend.tasks.heads import check_map, conv_head
from workbench_core.backend.tasks.inspection import Comparison, Results, SampleRanking
from workbench_core.backend.tasks.metrics import Metric, root_mean_square
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.nodes import Node

PREVIEW_COUNT = 8


def checkerboard_strength(errors: Tensor) -> Tensor:
    """For each image, how much its mean error differs among the four pixels of a 2x2 tile."""
    height, width = (side // 2 * 2 for side in errors.shape[2:])
    tiles = errors[..., :height, :width].unflatten(3, (-1, 2)).unflatten(2, (-1, 2))
    return tiles.mean(dim=(1, 2, 4)).flatten(1).std(dim=1, correction=0).nan_to_num(0)


class Autoencoder(DistanceTask):
    """Reconstructs images. Its metrics are in pixels between 0 and 1, not normalised ones."""

    columns = ("rmse", "reconstruction")
    legend = "Each image, and its reconstruction."

    def outputs(self, model: str) -> int:
        return self.schema.shape[0]

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        check_map(shape, self.schema.shape, "model")

    def head_for(self, model: str, shape: tuple[int, ...], last: Node) -> Fix | None:
        return conv_head(shape, self.schema.shape)

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        outputs = models["main"](batch["inputs"]).float()
        targets = batch["targets"]
        errors = self.schema.denormalised(outputs) - self.schema.denormalised(targets)
        means = self.validation_means(outputs, targets)
        squared_errors = errors.square().flatten(1).mean(dim=1).cpu().double().numpy()
        return ValidationOutput(
            {"checkerboard": checkerboard_strength(errors), **means}, squared_errors
        )

    def compute_metrics(self, raw: list[np.ndarray]) -> dict[str, Metric]:
        return {"rmse": root_mean_square(np.concatenate(raw))}

    def rank_samples(self, results: Results) -> SampleRanking:
        return SampleRanking("RMSE", np.sqrt(np.concatenate(results.raw)), higher_is_better=False)

    def compare(self, models: Models, batch: Batch, index: int) -> Comparison:
        images = (batch["targets"], models["main"](batch["inputs"]))
        original, reconstruction = (
            to_pictures(self.schema.unscaled(each), COMPARISON_SIDE)[0] for each in images
        )
        return Comparison(picture=original, output=reconstruction)

    def preview(self, models: Models, batch: Batch, outputs: Tensor) -> Tables:
        predictions = self._predictions(batch["targets"][:PREVIEW_COUNT], outputs[:PREVIEW_COUNT])
        pictures = [each.picture for each in predictions if each.picture is not None]
        return batch_table(pictures, [each.lines[0] for each in predictions])

    def predict(
        self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]
    ) -> list[TaskPrediction]:
        return self._predictions(inputs, models["main"](inputs.clone()))

    def script_parts(self) -> ScriptParts:
        return self.distance_script_parts("an autoencoder")

    def _predictions(self, images: Tensor, outputs: Tensor) -> list[TaskPrediction]:
        originals = self.schema.unscaled(images)
        reconstructions = self.schema.unscaled(outputs)
        differences = self.schema.denormalised(outputs) - self.schema.denormalised(images)
        errors = differences.square().flatten(1).mean(dim=1).sqrt().tolist()
        files = to_files(reconstructions)
        pairs = map(side_by_side, to_pictures(originals), to_pictures(reconstructions))
        return [
            TaskPrediction([(error, file)], [f"RMSE {error:.3f}"], pair)
            for error, file, pair in zip(errors, files, pairs, strict=True)
        ]
