"""Answers the Python API's request for predictions, which it wants as arrays."""

import numpy as np
from PIL import Image

from workbench_core.backend.inference.in_memory import predict_in_memory
from workbench_core.backend.inference.predict import Prediction, predict
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.service.registry import handles
from workbench_core.backend.service.thumbnails import thumbnail
from workbench_core.backend.tasks.cells import Rounded
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.inference import PreviewedPrediction
from workbench_core.spec.protocol.predicted_arrays import PredictArraysRequest, PredictedArrays

_MOST_PREVIEWED = 12


@handles(PredictArraysRequest)
def predict_arrays(request: PredictArraysRequest, progress: Progress) -> PredictedArrays:
    with TrainedModel.load(request.run).on(request.device) as trained:
        return _predict_arrays(trained, request, progress)


def _predict_arrays(
    trained: TrainedModel, request: PredictArraysRequest, progress: Progress
) -> PredictedArrays:
    problems: list[SampleProblem] = []
    warnings: list[str] = []
    if request.inputs or request.direct:
        predictions = predict(trained, request.inputs, problems, progress, warnings, request.direct)
    else:
        predictions = predict_in_memory(
            trained, request.samples_file, request.are_collated, progress, warnings
        )
    table = _Table(["path", *trained.task.columns])
    previews = []
    for prediction in predictions:
        table.add(prediction)
        if table.count <= _MOST_PREVIEWED and (image := thumbnail(prediction.picture)):
            lines = prediction.answer.lines
            previews.append(PreviewedPrediction(path=prediction.path, lines=lines, image=image))
    np.savez(request.arrays_file, **table.arrays())  # type: ignore[arg-type]
    return PredictedArrays(
        count=table.count,
        columns=table.columns,
        image_columns=table.image_columns(),
        classes=trained.classes,
        previews=previews,
        problems=problems,
        warnings=warnings + trained.device_warnings,
    )


class _Table:
    """The table that `trickbench predict` writes, with values in place of their text."""

    def __init__(self, header: list[str]) -> None:
        self.count = 0
        self._header = header
        self._id_column: str | None = None
        self._rows: list[list[object]] = []
        self._samples: list[int] = []
        self._probabilities: list[np.ndarray] = []

    def add(self, prediction: Prediction) -> None:
        answer, row_id = prediction.answer, prediction.id
        if row_id is not None and self._id_column is None:
            self._id_column = "id" if row_id.column in self._header else row_id.column
        for row in answer.rows:
            # An image without objects has a row of empty cells in a file, and none in an array.
            if any(cell != "" for cell in row):
                cells = [prediction.path, *map(_value_of, row), row_id.value if row_id else ""]
                self._rows.append(cells)
                self._samples.append(self.count)
        if answer.probabilities is not None:
            self._probabilities.append(answer.probabilities)
        self.count += 1

    @property
    def columns(self) -> list[str]:
        return self._header if self._id_column is None else [*self._header, self._id_column]

    def image_columns(self) -> list[str]:
        return [
            name
            for number, name in enumerate(self.columns)
            if any(isinstance(row[number], np.ndarray) for row in self._rows)
        ]

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"sample": np.array(self._samples, np.int64)}
        if self._probabilities:
            arrays["probabilities"] = np.stack(self._probabilities)
        image_columns = self.image_columns()
        for number, name in enumerate(self.columns):
            cells = [row[number] for row in self._rows]
            if name in image_columns:
                arrays |= {f"{number}/{row}": np.asarray(cell) for row, cell in enumerate(cells)}
            else:
                arrays[str(number)] = np.array(cells)
        return arrays


def _value_of(cell: object) -> object:
    if isinstance(cell, Rounded):
        return cell.value
    if isinstance(cell, Image.Image):
        return np.asarray(cell)
    return cell
