"""The tensors of a user's own Dataset, which reach the model as they are."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from pydantic import JsonValue, TypeAdapter
from pydantic_core import to_jsonable_python
from torch import Tensor

from workbench_core.backend.data.augment_plan import AugmentPlan
from workbench_core.backend.data.channels import showable
from workbench_core.backend.data.input_form import InputForm
from workbench_core.backend.data.input_group import InputGroup, ModelInputs
from workbench_core.backend.data.inputs.base import (
    UNNAMED_FEATURES,
    Details,
    Inputs,
    NewSample,
    SavedInputs,
    Sized,
)
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.scaling import Scaling
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.views import InputView
from workbench_core.errors import InputError
from workbench_core.spec.catalog.augmentations import KEY, Operation
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.data_options import DataOptions

DISPLAY_RANGE = "display_range"
"""The key among a run's details for the values that pictures show as black and as white."""
_RECORDED = ("fields", "shapes_vary", "are_collated")
_OWN_TENSORS = "own_tensors"
"""The key among a run's details that marks such inputs, and holds the fields in `_RECORDED`."""


def as_array(tensor: Tensor) -> np.ndarray:
    """NumPy lacks bfloat16, of which float32 holds every value."""
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).cpu().numpy()


def packed(tensors: Sequence[Tensor]) -> np.ndarray:
    """A sample's inputs as one array. Several become the fields of one record."""
    return _packed_arrays([as_array(tensor) for tensor in tensors])


def _packed_arrays(arrays: Sequence[np.ndarray]) -> np.ndarray:
    if len(arrays) == 1:
        return arrays[0]
    record = np.zeros((), [(str(n), each.dtype, each.shape) for n, each in enumerate(arrays)])
    for number, array in enumerate(arrays):
        record[str(number)] = array
    return record


def unpacked(sample: np.ndarray) -> list[np.ndarray]:
    """Undoes `packed`, for one sample or for stacked ones."""
    return [sample[name] for name in sample.dtype.names] if sample.dtype.names else [sample]


@dataclass(frozen=True, kw_only=True)
class Tensors(Inputs):
    """One or several tensors of any type. `shape` is the first one's, or its commonest."""

    form: InputForm
    fields: tuple[str, ...]
    """What the items call the inputs."""
    shapes_vary: bool = False
    are_collated: bool = False
    """Whether the user's own collate function makes the batches."""
    display_range: tuple[float, float] = (0.0, 1.0)

    are_untouched = True

    @property
    def noun(self) -> str:
        return "your Dataset's tensors"

    @property
    def has_image_axes(self) -> bool:
        return not self.form.grouped and self._first_is_an_image

    @property
    def are_plain_pixels(self) -> bool:
        """Whether they are images whose values lie between 0 and 1."""
        return self.has_image_axes and self.display_range == (0, 1)

    @property
    def _first_is_an_image(self) -> bool:
        """Channels come first, and there may be many, but a last axis this short is no width."""
        return len(self.shape) == 3 and (self.shape[2] > 4 or self.shape[0] <= self.shape[2])

    @property
    def can_be_blended(self) -> bool:
        return not self.form.grouped and self.batch_dtype.is_floating_point

    @property
    def plane_names(self) -> tuple[str, str] | None:
        is_one_pair = self.shape == (2,) and not self.shapes_vary and not self.are_collated
        return UNNAMED_FEATURES if is_one_pair and self.can_be_blended else None

    @property
    def can_be_stacked(self) -> bool:
        return self.form.has_rows

    @property
    def batch_dtype(self) -> torch.dtype:
        return self._dtypes[0]

    @property
    def _dtypes(self) -> list[torch.dtype]:
        return [getattr(torch, tensor.dtype) for tensor in self.form.tensors]

    def sized(
        self, shapes: Counter[tuple[int, ...]], options: DataOptions, channels: int | None
    ) -> Self:
        return self

    def details(self) -> Details:
        recorded = to_jsonable_python({name: getattr(self, name) for name in _RECORDED})
        details: Details = {_OWN_TENSORS: recorded, DISPLAY_RANGE: list(self.display_range)}
        return self.form.details() | details

    @classmethod
    def restore(cls, saved: SavedInputs) -> Self | None:
        recorded = saved.details.get(_OWN_TENSORS)
        if not isinstance(recorded, dict):
            return None
        others = {"form": InputForm.among(saved.details), "shape": saved.shape}
        display_range = {"display_range": saved.details[DISPLAY_RANGE]}
        return TypeAdapter(cls).validate_python({**recorded, **others, **display_range})

    def check_augmentation(self, operations: tuple[Operation, ...]) -> None:
        if operations:
            names = ", ".join(operation.op for operation in operations)
            raise InputError(
                f"data.augment holds {names}, but {self.noun} reach the model untouched. Set "
                "data.augment to [], and transform them in the Dataset.",
                KEY,
            )

    def notes(self) -> Iterator[str]:
        yield f"The model gets the Dataset's own tensors, such as {self.form.describe()}."
        if self._first_is_an_image and self.display_range != (0, 1):
            low, high = self.display_range
            yield f"Pictures show {low:.3g} as black and {high:.3g} as white, for display only."

    def picture(self, sample: np.ndarray) -> np.ndarray | None:
        first = unpacked(sample)[0]
        if first.ndim != 3 or len(self.shape) != 3 or first.dtype.kind == "c":
            return None
        low, high = self.display_range
        levels = np.nan_to_num((first.astype(np.float32) - low) * (255 / (high - low)))
        pixels = levels.clip(0, 255).round().astype(np.uint8)
        if self._first_is_an_image:
            pixels = np.ascontiguousarray(pixels.transpose(1, 2, 0))
        return showable(pixels)

    def view(self, sample: np.ndarray) -> InputView:
        first = unpacked(sample)[0]
        if first.ndim == 2 and first.dtype.kind == "f" and first.size:
            return InputView(signal=first if len(first) <= first.shape[1] else first.T)
        return super().view(first if 0 < first.ndim <= 3 else first.ravel()[:1000])

    @property
    def are_rows(self) -> bool:
        return len(self.shape) == 1 and not (self.shapes_vary or self.form.grouped)

    @property
    def audited_channels(self) -> int:
        return self.shape[0] if self.are_rows or self.has_image_axes else 1

    def audited_values(self, sample: np.ndarray) -> np.ndarray:
        values = unpacked(sample)[0].real.astype(np.float64)
        if not values.size or values.size % self.audited_channels:
            return np.zeros((1, self.audited_channels))
        return values.reshape(self.audited_channels, -1).T

    def new_samples_in(self, store: Store, options: DataOptions) -> list[NewSample]:
        samples = range(len(store))
        return [NewSample(store.name(n), partial(self._read_stored, store, n)) for n in samples]

    def _read_stored(self, store: Store, index: int) -> Sized:
        return self.checked(store.read(index, 0))

    def from_arrays(self, arrays: Sequence[np.ndarray]) -> Sized:
        """A new sample, from an array for each input. Raises `BadSample`."""
        if any(np.asarray(array).dtype.kind not in "biufc" for array in arrays):
            raise BadSample("it is not made of numbers")
        return self.checked(_packed_arrays([np.asarray(array) for array in arrays]))

    def checked(self, sample: np.ndarray) -> Sized:
        """A new sample, as `packed` gives it. Raises `BadSample` unless the model can take it."""
        arrays = unpacked(sample)
        if len(arrays) != len(self.fields):
            raise BadSample(f"the model takes {len(self.fields)} inputs: {', '.join(self.fields)}")
        for array, dtype in zip(arrays, self._dtypes, strict=True):
            if (array.dtype.kind == "f") != dtype.is_floating_point:
                raise BadSample(f"it holds {array.dtype}, and the model takes {dtype}")
        shape = arrays[0].shape or (1,)
        if len(shape) != len(self.shape) or not (self.shapes_vary or shape == self.shape):
            raise BadSample(f"it has shape {shape}, and the model takes {self.shape}")
        return sample, shape[1:] if self._first_is_an_image else ()

    def to_tensor(self, samples: np.ndarray, scaling: Scaling | None) -> ModelInputs:
        arrays = unpacked(samples)
        if not self.form.has_rows:  # The one sample is a whole batch already.
            arrays = [array[0] for array in arrays]
        pairs = zip(arrays, self._dtypes, strict=True)
        tensors = [torch.from_numpy(np.array(array)).to(dtype) for array, dtype in pairs]
        if not self.form.grouped:
            return tensors[0]
        names = self.form.names
        return InputGroup(
            dict(zip(names, tensors, strict=True)) if names else tensors, len(samples)
        )

    def describe(self) -> dict[str, JsonValue]:
        return {"prepared_by": "your own Dataset"}

    def script_batch(self, plan: AugmentPlan, scaling: Scaling | None, from_files: bool) -> Snippet:
        tensor = f"torch.from_numpy(self.samples[samples]).to(self.device, {self.batch_dtype})"
        return Snippet(f"inputs = {tensor}")
