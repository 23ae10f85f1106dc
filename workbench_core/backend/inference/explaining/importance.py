"""Permutation importance (Breiman, 2001): how much worse a score gets with one column shuffled."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.inputs.base import Inputs
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.data.order import in_batches
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.sources.features.table_rows import TableRows
from workbench_core.backend.engine.evaluation import evaluate_batches
from workbench_core.backend.inference.trained import NOT_FINITE, TrainedModel
from workbench_core.backend.probes.eager_pass import forked_rng
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.builders import make_task
from workbench_core.errors import InputError
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.explaining import ColumnImportance, ImportanceRequest, Importances

_MOST_ROWS = 10_000
_FEW_ROWS = 100
_ROWS_AT_ONCE = 1024
_REPEATS_RANGE = (2, 1000)


def check_request(request: ImportanceRequest, inputs: Inputs) -> None:
    """Raises `InputError` unless the importance of such inputs can be measured in that way."""
    fewest, most = _REPEATS_RANGE
    if not fewest <= request.repeats <= most:
        raise InputError(
            f"A column cannot be shuffled {request.repeats} times. Give a number of repeats from "
            f"{fewest} to {most:,}."
        )
    if inputs.has_image_axes:
        raise InputError(
            "Feature importance needs a table, and this run takes images. To see where its model "
            "looked, open one of them in the window, or name an image or a sample to explain."
        )
    if not inputs.are_rows:
        raise InputError(f"Feature importance needs a table, and this run takes {inputs.noun}.")


def measure_importance(
    trained: TrainedModel,
    preprocessing: Preprocessing,
    request: ImportanceRequest,
    progress: Progress,
) -> Importances:
    """The same request always gives the same answer, since the shuffles follow the run's seed."""
    dataset = preprocessing.dataset
    task = make_task(trained.experiment, preprocessing)
    metric = "loss" if request.by_loss else task.entry.main_metric.removeprefix("val/")
    higher_is_better = task.entry.higher_is_better and not request.by_loss
    draws = np.random.default_rng(trained.experiment.seed)
    available = _samples_of(dataset, request.split)
    samples = np.sort(draws.permutation(available)[:_MOST_ROWS])
    columns = _inputs_by_column(dataset.inputs)

    def work(device: torch.device) -> tuple[int, float, list[ColumnImportance]]:
        rows = _Rows(trained, task, _load(preprocessing, samples, device), metric)
        baseline = rows.score(rows.inputs)
        shuffles = np.random.default_rng([trained.experiment.seed, 1])
        orders = [shuffles.permutation(len(rows.inputs)) for _ in range(request.repeats)]
        found = []
        for done, (name, place) in enumerate(columns):
            progress("Shuffling column", done + 1, len(columns))
            scores = np.array([rows.score(rows.shuffled(place, order)) for order in orders])
            harm = baseline - scores if higher_is_better else scores - baseline
            found.append(
                ColumnImportance(name=name, mean=harm.mean(), std=harm.std(), each=harm.tolist())
            )
        return len(rows.inputs), baseline, found

    count, baseline, found = trained.device.run(work)
    notes = [trained.failure] if trained.failure else []
    if len(available) > _MOST_ROWS:
        notes.append(f"The rows are a random choice among the split's {len(available):,}.")
    if count < _FEW_ROWS:
        notes.append("With so few rows, other rows could well give another order.")
    return Importances(
        run=request.run.name,
        split=request.split,
        samples=count,
        metric=metric,
        higher_is_better=higher_is_better,
        baseline=baseline,
        repeats=request.repeats,
        columns=sorted(found, key=lambda column: -column.mean),
        notes=notes + trained.device_warnings,
        device=str(trained.device.current),
    )


class _Rows:
    """Some rows on the models' device, which are scored as the run's validation scores them."""

    def __init__(
        self, trained: TrainedModel, task: Task, batches: list[MicroBatch], metric: str
    ) -> None:
        self._trained = trained
        self._task = task
        self._batches = batches
        self._metric = metric
        self.inputs = torch.cat([batch.data["inputs"] for batch in batches])

    def shuffled(self, place: slice, order: np.ndarray) -> Tensor:
        """A copy of the inputs in which those at `place` come from the rows in `order`."""
        inputs = self.inputs.clone()
        inputs[:, place] = self.inputs[:, place][torch.as_tensor(order, device=inputs.device)]
        return inputs

    def score(self, inputs: Tensor) -> float:
        parts = inputs.split([batch.size for batch in self._batches])
        batches = (
            replace(batch, data=batch.data | {"inputs": part.clone()})  # A model may overwrite it.
            for batch, part in zip(self._batches, parts, strict=True)
        )
        with torch.no_grad(), forked_rng(inputs.device):
            validation = evaluate_batches(self._task, self._trained.predictors, batches)
        if not validation.is_finite:
            raise InputError(NOT_FINITE)
        return validation.scores()[self._metric]


def _samples_of(dataset: SplitDataset, split: str) -> np.ndarray:
    samples = dataset.open_to_inspection(split)
    if len(samples) < 2:
        raise InputError(f"This run's {split} split has no rows to shuffle. Name another split.")
    return samples


def _inputs_by_column(inputs: Inputs) -> list[tuple[str, slice]]:
    """Each of the user's columns, with the model's inputs that it is encoded as."""
    if isinstance(inputs, TableRows):
        widths = [len(encoding.inputs) for encoding in inputs.encodings]
    else:
        widths = [1] * inputs.shape[0]
    names = inputs.columns or [f"value {number + 1}" for number in range(len(widths))]
    ends = np.cumsum(widths).tolist()
    return [
        (name, slice(end - width, end))
        for name, width, end in zip(names, widths, ends, strict=True)
    ]


def _load(
    preprocessing: Preprocessing, samples: np.ndarray, device: torch.device
) -> list[MicroBatch]:
    batches = []
    with closing(make_loader("fast", preprocessing, device, torch.contiguous_format)) as loader:
        for batch in loader.load(in_batches(samples, _ROWS_AT_ONCE)):
            if not batch.size:
                continue
            inputs = batch.data["inputs"]
            if not isinstance(inputs, Tensor) or inputs.shape[1:] != preprocessing.dataset.shape:
                raise InputError(
                    "Feature importance needs rows of equal length, and this run's collate "
                    "function makes something else of them."
                )
            # A loader may use a batch's memory again.
            data = {
                key: value.clone() if isinstance(value, Tensor) else value
                for key, value in batch.data.items()
            }
            batches.append(replace(batch, data=data))
    if not batches:
        raise InputError("No row of that split can be read. Run check-data.")
    return batches
