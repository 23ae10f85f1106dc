"""Stores for a user's own Datasets: one converts each sample, and one makes untouched batches."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from workbench_core.backend.data import images
from workbench_core.backend.data.input_group import InputGroup, ModelInputs, tensors_of
from workbench_core.backend.data.inputs.tensors import as_array, packed
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.seeding import item_seeds, restoring_generators, seed_generators
from workbench_core.backend.data.sources.datasets.fields import Field, as_tensor, pick, stacked
from workbench_core.backend.data.sources.datasets.items import (
    Items,
    as_bad_sample,
    describe_failure,
)
from workbench_core.backend.data.stores import Store
from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code

_ORDER_CHECKED = 32


class Roles(NamedTuple):
    """Which fields of an item the model gets, and which it learns."""

    inputs: tuple[Field, ...]
    target: Field | None = None

    @property
    def input_names(self) -> list[str]:
        """The names that several inputs are passed by, or none if they are passed in order."""
        keys = [field.key for field in self.inputs]
        are_keys = all(isinstance(field.path[-1], str) for field in self.inputs if field.path)
        return keys if are_keys and all(keys) and len(set(keys)) == len(keys) else []


class LoadedBatch(NamedTuple):
    """The samples of a micro-batch that could be read, on the CPU."""

    samples: list[int]
    failures: dict[int, str]
    inputs: Any = None
    targets: Any = None


class _UserStore(Store):
    runs_user_code = True

    def __init__(self, items: Items, roles: Roles) -> None:
        self.items = items
        self.roles = roles

    def __len__(self) -> int:
        return len(self.items)

    def name(self, index: int) -> str:
        return self.items.name(index)

    @cached_property
    def digest(self) -> bytes:
        """The fingerprint adds some samples to this, and the run compares the code itself."""
        return hashlib.sha256(repr((self.items.starts, self.roles)).encode()).digest()


class ConvertedStore(_UserStore):
    """Gives the one input as 8-bit pixels, or if it has one axis as a row of float32."""

    def header(self, index: int) -> tuple[int, ...]:
        sample = self.read(index, 0)
        if sample.ndim == 1:
            return sample.shape
        height, width, channels = sample.shape
        return 3 if channels == 4 else channels, height, width  # A fourth is transparency.

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        sample = self.items.value(index, self.items.alone(index), self.roles.inputs[0])
        with as_bad_sample():
            return converted(sample, channels)


def converted(sample: Any, channels: int = 0) -> np.ndarray:
    """A sample as the image pipeline or a table's model takes it. Raises `BadSample`."""
    if isinstance(sample, Image.Image):
        return images.to_pixels(sample, channels or (1 if sample.mode == "L" else 3))
    array = as_array(as_tensor(sample))
    if array.ndim == 1:
        if channels and len(array) != channels:
            raise BadSample(f"has shape {array.shape}, unlike the other samples")
        return array.astype(np.float32)
    pixels = np.array(images.to_uint8(images.channels_last(array[None])[0]))
    return images.with_channels(pixels, channels) if channels else pixels


class TensorStore(_UserStore):
    """Gives the inputs as they are, and makes whole batches with their targets."""

    def __init__(self, items: Items, roles: Roles, as_float32: bool = False) -> None:
        super().__init__(items, roles)
        self.as_float32 = as_float32
        self.batch_targets: Callable[[Any], Any] | None = None
        """Turns a batch's target field into what the task's loss takes."""
        self.lists_inputs = False
        """Whether images that differ in size are handed over in a list, as detectors allow."""
        self.has_rows = True
        """Whether every input of a batch has a row for each sample."""
        self.shapes: list[tuple[int, ...]] | None = None
        """The shape of each input, if all samples must have the same."""
        self.can_be_saved = False
        """Whether one array of the samples and the listed targets could stand in for it."""
        self._relabelling: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def is_relabelled(self) -> bool:
        return self._relabelling is not None

    def relabel(self, own_labels: np.ndarray, labels: np.ndarray) -> None:
        """Gives batches `labels` in place of the items' own. Raises `InputError` if it cannot."""
        self._relabelling = own_labels, labels
        if self.items.are_collated:  # A batch in each order shows now whether it is reordered.
            samples = evenly_spaced(len(self), _ORDER_CHECKED)
            for order in (samples, samples[::-1]):
                self.load(order, None, 0)

    def header(self, index: int) -> tuple[int, ...]:
        return tuple(self._sample(index)[0].shape) or (1,)

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        """A sample's inputs as validation sees them."""
        return packed(self._sample(index))

    def _sample(self, index: int) -> list[torch.Tensor]:
        try:
            batch = self.load([index], None, 0, with_targets=False)
        except user_code.UntrustedCode:
            raise
        except InputError as error:
            raise BadSample(str(error)) from None
        if batch.failures:
            raise BadSample(batch.failures[index])
        tensors = tensors_of(batch.inputs)
        return [tensor[0] for tensor in tensors] if self.has_rows else list(tensors)

    def example(self, index: int, copies: int = 2) -> ModelInputs:
        """The inputs of a batch that holds one sample several times. Raises `InputError`."""
        samples = [index] * copies
        with restoring_generators():
            seeds = item_seeds(np.array(samples), 0, None)
            batch = self._load(samples, seeds, with_targets=False)
        if batch.failures:
            raise InputError(f"{self.name(index)} cannot be read: {batch.failures[index]}.")
        return batch.inputs

    def load(
        self, samples: list[int], epoch: int | None, seed: int | None, with_targets: bool = True
    ) -> LoadedBatch:
        """Reads and collates samples. Without a `seed`, their random draws are left to chance.

        Raises `InputError` if they can be read but not put together.
        """
        if seed is None:
            return self._load(samples, None, with_targets)
        with restoring_generators():
            return self._load(samples, item_seeds(np.array(samples), seed, epoch), with_targets)

    def _load(self, samples: list[int], seeds: list[int] | None, with_targets: bool) -> LoadedBatch:
        fields = list(self.roles.inputs)
        if with_targets and self.batch_targets is not None and self.roles.target is not None:
            fields.append(self.roles.target)
        collate = self.items.collate_of(samples)
        kept, items, failures = [], [], {}
        for row, index in enumerate(samples):
            if seeds is not None:
                seed_generators(seeds[row])
            try:
                item = self.items.item(index)
                items.append(item if collate is not None else self._checked_values(item, fields))
                kept.append(index)
            except BadSample as error:
                failures[index] = str(error)
        if not items:
            return LoadedBatch([], failures)
        try:
            if collate is None:
                columns = list(zip(*items, strict=True))
            else:
                batch = collate(items)
                columns = [pick(batch, field.path) for field in fields]
            inputs = self._inputs(columns[: len(self.roles.inputs)], len(items))
            targets = None
            if self.batch_targets is not None and len(fields) > len(self.roles.inputs):
                targets = self.batch_targets(columns[-1])
                if len(targets) != len(items):
                    raise BadSample(f"{len(targets)} targets came of {len(items)} samples")
        except Exception as error:
            fix = "Fix the collate function."
            if collate is None:
                fix = "Give them one shape, or name a function that pads them in data.collate."
            raise InputError(
                f"The samples of {self.items.source_name} cannot be put into a batch "
                f"({describe_failure(error)}). {fix}",
                "data.collate",
            ) from None
        return LoadedBatch(kept, failures, inputs, self._corrected(kept, targets))

    def _corrected(self, samples: list[int], targets: Any) -> Any:
        if self._relabelling is None or targets is None:
            return targets
        own_labels, labels = self._relabelling
        if targets.tolist() != own_labels[samples].tolist():
            raise InputError(
                f"The samples of {self.items.source_name} cannot be relabelled, because its "
                "batches do not have the items' labels in the items' order. Keep that order in "
                "the collate function, or exclude the samples instead.",
                "data.corrections",
            )
        return torch.from_numpy(labels[samples]).to(targets.dtype)

    def _checked_values(self, item: Any, fields: list[Field]) -> list[Any]:
        with as_bad_sample():
            values = [pick(item, field.path) for field in fields]
            for number in range(len(self.roles.inputs)):
                values[number] = as_tensor(values[number])
        for value, shape in zip(values, self.shapes or (), strict=False):
            if value.shape != shape:
                raise BadSample(f"has shape {tuple(value.shape)}, unlike the other samples")
        return values

    def _inputs(self, columns: list[Any], size: int) -> ModelInputs | list[torch.Tensor]:
        if self.lists_inputs and len({tuple(image.shape) for image in columns[0]}) > 1:
            return [self._typed(as_tensor(image)) for image in columns[0]]
        tensors = [self._typed(stacked(column)) for column in columns]
        if len(tensors) == 1 and self.has_rows:
            return tensors[0]
        names = self.roles.input_names
        return InputGroup(dict(zip(names, tensors, strict=True)) if names else tensors, size)

    def _typed(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.float() if self.as_float32 else tensor
