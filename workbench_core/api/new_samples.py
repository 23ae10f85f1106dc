"""Turns whatever `predict` is given into paths, or into samples that the service can be sent."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from numbers import Integral
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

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


def samples_in(inputs: Any) -> Iterator[object]:
    """Each sample, made of arrays, images, tuples, dicts and plain values."""
    if hasattr(inputs, "batch_sampler"):
        raise InputError("Pass the DataLoader's dataset, so that the predictions are in its order.")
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
    return map(_without_torch, samples)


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


def _without_torch(value: Any) -> object:
    """A tensor becomes an array, since pickling one row of a tensor would pickle all its rows."""
    if hasattr(value, "detach"):
        is_bfloat = "bfloat16" in str(value.dtype)  # NumPy has no such type.
        return (value.float() if is_bfloat else value).numpy(force=True)
    if isinstance(value, Image.Image):
        return ImageOps.exif_transpose(value)
    if isinstance(value, Mapping):
        return {key: _without_torch(item) for key, item in value.items()}
    if hasattr(value, "_asdict"):  # A namedtuple, whose class the service may not know.
        return _without_torch(value._asdict())
    if isinstance(value, list):
        return list(map(_without_torch, value))
    if isinstance(value, tuple):
        return tuple(map(_without_torch, value))
    return value
