"""Predicts for samples that a caller of the Python API held in memory."""

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from workbench_core.backend.data import images
from workbench_core.backend.data.inputs.base import Inputs, NewSample
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.inputs.tensors import Tensors, as_array
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.datasets.new_samples import samples_of_items
from workbench_core.backend.data.stores import ImageStore, Store
from workbench_core.backend.inference.predict import Prediction, predict, predict_found
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.errors import InputError, first_line
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem

_LONGEST_CHANNEL_AXIS = 4


def predict_in_memory(
    trained: TrainedModel, file: Path, are_collated: bool, progress: Progress, warnings: list[str]
) -> Iterator[Prediction]:
    """`file` has the pickled samples. None is left out, since its place is all that names it."""
    items = list(_unpickled(file))
    if not items:
        raise InputError("There is nothing to predict, since no sample was given.")
    inputs = trained.inputs
    problems: list[SampleProblem] = []
    if isinstance(inputs, Tensors):
        samples = samples_of_items(items, inputs, trained.experiment.data, are_collated)
        found: list[tuple[Inputs, NewSample]] = [(inputs, sample) for sample in samples]
        predictions = predict_found(trained, found, problems, progress, warnings)
    elif are_collated:
        raise InputError("This run had no collate function. Pass the samples without one.")
    elif inputs.columns or _are_cells(items[0]):
        table = _save_as_table(items, inputs.columns, file.with_name("inputs.parquet"))
        predictions = predict(trained, [table], problems, progress, warnings)
    else:
        store = _ImageItems(items, inputs) if isinstance(inputs, Images) else _Items(items, inputs)
        samples = inputs.new_samples_in(store, trained.experiment.data)
        found = [(inputs, sample) for sample in samples]
        predictions = predict_found(trained, found, problems, progress, warnings)
    count = 0
    for prediction in predictions:
        _refuse(problems)
        yield replace(prediction, path=_name(count))
        count += 1
    _refuse(problems)
    if count != len(items):
        raise InputError(f"Only {count:,} of the {len(items):,} rows hold values. Drop the others.")


def _unpickled(file: Path) -> Iterator[Any]:
    with file.open("rb") as stream:
        while stream.peek(1):
            yield pickle.load(stream)


def _refuse(problems: list[SampleProblem]) -> None:
    if problems:
        raise InputError(f"Cannot predict for {problems[0].path}: {problems[0].reason}.")


def _name(index: int) -> str:
    return f"inputs[{index}]"


def _are_cells(item: object) -> bool:
    """Whether the item is a table's row, with a word or a number under each name."""
    return isinstance(item, Mapping) and all(
        cell is None or np.isscalar(cell) for cell in item.values()
    )


def _save_as_table(items: list[Any], columns: list[str], path: Path) -> Path:
    """Rows go through a file, so that their cells are read by the same rules as any table's."""
    import pyarrow
    import pyarrow.parquet

    rows = [_as_row(item, columns, index) for index, item in enumerate(items)]
    try:
        names = dict.fromkeys(name for row in rows for name in row)
        table = {str(name): [_as_cell(row.get(name)) for row in rows] for name in names}
        arrays = {name: pyarrow.array(cells, from_pandas=True) for name, cells in table.items()}
        pyarrow.parquet.write_table(pyarrow.table(arrays), path)
    except pyarrow.ArrowException as error:
        raise InputError(f"These rows make no table: {first_line(error)}.") from None
    return path


def _as_cell(value: object) -> object:
    return value.tolist() if isinstance(value, Tensor | np.ndarray | np.generic) else value


def _as_row(item: Any, columns: list[str], index: int) -> Mapping[Any, Any]:
    if isinstance(item, Mapping):
        return item
    cells = item[0] if isinstance(item, tuple) and item and np.ndim(item[0]) else item
    if np.shape(cells) != (len(columns),):
        raise InputError(
            f"{_name(index)} has shape {np.shape(cells)}, and the model takes rows with the "
            f"columns {', '.join(columns)}. To predict one row, put it in a list."
        )
    return dict(zip(columns, cells, strict=True))


def _sample_of(item: Any) -> Any:
    """The sample alone, from an item of a Dataset that may also hold its label."""
    if isinstance(item, tuple) and item and not np.isscalar(item[0]):
        return item[0]
    if not isinstance(item, Mapping):
        return item
    samples = [each for each in item.values() if isinstance(each, Image.Image) or np.ndim(each)]
    if len(samples) != 1:
        raise BadSample(f"it is unclear which of its keys is the input: {', '.join(item)}")
    return samples[0]


def _numbers(sample: Any) -> np.ndarray:
    try:
        values = as_array(sample) if isinstance(sample, Tensor) else np.asarray(sample)
    except ValueError:
        raise BadSample("its rows differ in length") from None
    if values.dtype.kind not in "biuf":
        raise BadSample("it is not made of numbers")
    if not np.isfinite(values).all():
        raise BadSample("it holds NaN or infinity")
    return values


class _Items(Store):
    """Rows or signals, which must have the shape that the model takes."""

    def __init__(self, items: list[Any], inputs: Inputs) -> None:
        self._items = items
        self._inputs = inputs

    def __len__(self) -> int:
        return len(self._items)

    def name(self, index: int) -> str:
        return _name(index)

    @property
    def digest(self) -> bytes:
        return b""  # No run records these samples.

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        values = _numbers(_sample_of(self._items[index]))
        if values.shape != self._inputs.stored_shape:
            raise BadSample(
                f"it has shape {values.shape}, and the model takes {self._inputs.noun}. To predict "
                "one sample, put it in a list"
            )
        return values.astype(np.float32)


class _ImageItems(ImageStore, _Items):
    """PIL images, and arrays with the model's number of channels, first or last."""

    def raw(self, index: int) -> np.ndarray:
        sample = _sample_of(self._items[index])
        channels = self._inputs.shape[0]
        if not isinstance(sample, Image.Image):
            pixels = _with_channels_last(_numbers(sample), channels)
        elif sample.mode.startswith(("I", "F")):  # It has more than 8 bits.
            pixels = np.asarray(sample)[..., None]
        else:
            return images.to_pixels(sample, channels)
        return pixels if self.conversion.window else _as_eight_bit(pixels)


def _with_channels_last(values: np.ndarray, channels: int) -> np.ndarray:
    """It is strict, so that the rows or the channels of one image are never taken for images."""
    if values.ndim == 2 and channels == 1 and min(values.shape) > _LONGEST_CHANNEL_AXIS:
        return values[..., None]
    if values.ndim == 3 and values.shape[2] == channels:
        return values
    if values.ndim == 3 and values.shape[0] == channels:
        return values.transpose(1, 2, 0)
    raise BadSample(
        f"it has shape {values.shape}, and the model takes images of shape ({channels}, height, "
        "width). To predict one image, put it in a list"
    )


def _as_eight_bit(pixels: np.ndarray) -> np.ndarray:
    """For a model of 8-bit images. Pixels that were normalised would be clipped, unnoticed."""
    white = 1 if pixels.dtype.kind in "bf" else 255
    if pixels.min() < 0 or pixels.max() > white:
        raise BadSample(
            f"its pixels run from {pixels.min():.3g} to {pixels.max():.3g}. The run normalises "
            "them itself, so give floats from 0 to 1, or integers from 0 to 255"
        )
    return (pixels * (255 / white)).round().astype(np.uint8)
