"""Turns whatever `predict` is given into paths, or into samples that the service can be sent."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from numbers import Integral
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from workbench_core.client.live import Collate
from workbench_core.errors import InputError

_WHAT_IT_TAKES = (
    "paths, an array or a tensor of samples, PIL images, a Dataset or a table's columns"
)


def paths_in(inputs: Any) -> list[Path]:
    """The paths, if that is what was given. A GAN's number of images stands for a path."""
    if isinstance(inputs, Integral):
        return [Path(str(inputs))]
    listed = inputs if isinstance(inputs, list | tuple) else [inputs]
    if all(isinstance(each, str | os.PathLike) for each in listed):
        return [Path(each).expanduser() for each in listed]
    return []


def unwrap_loader(inputs: Any, collate: Collate | None) -> tuple[object, Collate | None]:
    """A DataLoader stands for its Dataset, and for its collate function if it has its own."""
    if not hasattr(inputs, "batch_sampler"):
        return inputs, collate
    sampler = getattr(inputs.batch_sampler, "sampler", None)
    if type(sampler).__name__ != "SequentialSampler":
        raise InputError(
            "This DataLoader may not give its samples in order, so the predictions could not be "
            "matched with them. Pass its dataset."
        )
    is_default = getattr(inputs.collate_fn, "__name__", "") == "default_collate"
    return inputs.dataset, collate or (None if is_default else inputs.collate_fn)


def samples_in(inputs: Any, collate: Collate | None) -> Iterator[object]:
    """Each sample, or the batch that `collate` makes of it alone."""
    if isinstance(inputs, Image.Image):
        samples: Iterable[object] = [inputs]
    elif hasattr(inputs, "keys"):  # A mapping of columns or of batches, or a DataFrame.
        samples = _rows_of({name: inputs[name] for name in inputs.keys()})  # noqa: SIM118
    elif getattr(inputs, "ndim", None) == 0:
        raise InputError(f"predict takes {_WHAT_IT_TAKES}, and not a single number.")
    elif hasattr(inputs, "__iter__"):
        samples = inputs
    elif hasattr(inputs, "__len__") and hasattr(inputs, "__getitem__"):
        samples = (inputs[index] for index in range(len(inputs)))
    else:
        raise InputError(f"predict takes {_WHAT_IT_TAKES}, and not a {type(inputs).__name__}.")
    if collate is not None:
        samples = (collate([sample]) for sample in samples)
    return map(_picklable, samples)


def _rows_of(columns: Mapping[str, Any]) -> Iterator[dict[str, object]]:
    are_columns = all(map(_is_column, columns.values()))
    if not are_columns or len(set(map(len, columns.values()))) != 1:
        raise InputError(
            "Each key needs a value for every sample. To predict one sample, put it in a list."
        )
    for values in zip(*columns.values(), strict=True):
        yield dict(zip(columns, values, strict=True))


def _is_column(values: object) -> bool:
    is_one_value = isinstance(values, str) or getattr(values, "ndim", None) == 0
    return isinstance(values, Sized) and not is_one_value


def _picklable(value: Any) -> object:
    """The value without the user's own containers, whose classes the service may not know."""
    if hasattr(value, "detach"):  # Pickling one row of a tensor would pickle all its rows.
        return value.detach().cpu().clone()
    if isinstance(value, Image.Image):
        return ImageOps.exif_transpose(value)
    if isinstance(value, Mapping):
        return {key: _picklable(item) for key, item in value.items()}
    if hasattr(value, "_asdict"):
        return _picklable(value._asdict())
    if isinstance(value, list):
        return list(map(_picklable, value))
    if isinstance(value, tuple):
        return tuple(map(_picklable, value))
    return value
