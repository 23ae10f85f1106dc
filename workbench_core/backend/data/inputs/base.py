"""What every kind of input provides."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
from pydantic import JsonValue
from torch import Tensor

from workbench_core.backend.data.augment_plan import AugmentPlan
from workbench_core.backend.data.input_group import ModelInputs
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.scaling import Scaling
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.views import InputView
from workbench_core.errors import InputError
from workbench_core.spec.catalog.augmentations import KEY, Operation
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.samples import Cell

Details = dict[str, JsonValue]
"""JSON values that a model must know of its data. Each kind of input or target has its own keys."""
TrainingSamples = Callable[[int], Iterator[np.ndarray]]
"""Reads up to the given number of evenly spaced training samples."""
BatchWriter = Callable[[Tensor, Tensor], object]
"""Writes a batch of stored samples into a float tensor of the same shape, normalised."""
Sized = tuple[np.ndarray, tuple[int, ...]]
"""A sample at the model's size, and its size before resizing, which is () if it has none."""
UNNAMED_FEATURES = ("Feature 1", "Feature 2")
"""What the axes of a plane are called if the data has no names for them."""


class SavedInputs(NamedTuple):
    """What a run's plan keeps of its inputs."""

    shape: tuple[int, ...]
    columns: list[str]
    details: Details


class RowId(NamedTuple):
    """What a table calls one of its rows."""

    column: str
    value: str


class NewSample(NamedTuple):
    """A sample to predict, which has been found but not yet read."""

    name: str
    read: Callable[[], Sized]
    """Raises `BadSample`."""
    id: RowId | None = None
    warnings: tuple[str, ...] = ()
    """What is doubtful about it. The first sample of a file has those about the whole file."""
    text: str | None = None
    """The user's own words, if the sample is a sentence."""


@dataclass(frozen=True, kw_only=True)
class Inputs(ABC):
    """A kind of input, such as images or rows of features, and its shape in one dataset.

    The defaults suit float32 arrays of one fixed shape that reach the model unchanged, so a
    subclass overrides only what differs. Loaders, the audit, previews, prediction and script
    export all ask this object, and know no kind by name.
    """

    shape: tuple[int, ...] = ()
    """The shape of one sample as the model sees it. It is empty until `sized` has chosen it."""
    columns: list[str] = field(default_factory=list)
    """The names of the features, if they have names."""

    are_images: ClassVar[bool] = False
    """Whether they go through the image pipeline, with its resizing, augmentation and DALI."""
    options_used: ClassVar[tuple[str, ...]] = ()
    """The options that it looks at, of those that apply to some data only."""
    are_untouched: ClassVar[bool] = False
    """Whether they are a user's own tensors, whose store makes whole batches of them."""
    stored_dtype: ClassVar[torch.dtype] = torch.float32
    """The type of the samples that its stores return."""

    @property
    @abstractmethod
    def noun(self) -> str:
        """What messages call the samples, such as "images"."""

    @property
    def has_image_axes(self) -> bool:
        """Whether a batch is count x channels x height x width, as previews and CutMix need."""
        return self.are_images

    @property
    def can_be_blended(self) -> bool:
        """Whether a weighted sum of two samples means anything, as MixUp needs."""
        return True

    @property
    def can_be_stacked(self) -> bool:
        """Whether `to_tensor` takes several samples at once."""
        return True

    @property
    def are_rows(self) -> bool:
        """Whether a sample is one row of numbers, each of which has a meaning of its own."""
        return self.shape == (self.audited_channels,)

    @property
    def plane_names(self) -> tuple[str, str] | None:
        """The names of the two numbers that make up a sample, if it is a point in a plane."""
        return None

    # Opening the data.

    def sized(
        self, shapes: Counter[tuple[int, ...]], options: DataOptions, channels: int | None
    ) -> Self:
        """A copy with its shape chosen, given how often each of `shapes` occurs in the data.

        `channels` is the number that the task's reader wants of grey and colour images, if any.
        """
        return replace(self, shape=shapes.most_common(1)[0][0])

    def fitted(
        self, store: Store, train: np.ndarray, held_out: np.ndarray, options: DataOptions
    ) -> Self:
        """A copy that has learned from the training samples, and has set `store` to suit that."""
        return self

    def warnings(self) -> Iterator[str]:
        """What `fitted` found doubtful."""
        yield from ()

    @property
    def digest(self) -> bytes:
        """What the data's fingerprint needs besides the store's digest and the shape."""
        return b""

    def join_key(self, store: Store) -> Hashable:
        """Two sources of this kind can be joined if their keys are equal."""
        return (*store.header(0), *self.columns)

    def details(self) -> Details:
        """What `restore` needs besides the shape and the columns."""
        return {}

    @classmethod
    def restore(cls, saved: SavedInputs) -> Self | None:
        """The inputs of a trained run, or None if the run took another kind."""
        return cls(shape=saved.shape, columns=saved.columns)

    # Making batches.

    def check_augmentation(self, operations: tuple[Operation, ...]) -> None:
        """Raises `InputError` unless the operations can be done on this kind of input."""
        if operations:
            raise InputError(f"Augmentation needs images, not {self.noun}. Empty the list.", KEY)

    def find_scaling(
        self, operations: tuple[Operation, ...], training_samples: TrainingSamples
    ) -> Scaling | None:
        """What the inputs are normalised by, or None if they are not normalised."""
        return None

    @property
    def stored_shape(self) -> tuple[int, ...]:
        """The shape of what `resized` returns."""
        return self.shape

    @property
    def batch_dtype(self) -> torch.dtype:
        """The type of the batches that the model gets."""
        return torch.float32

    def resized(self, sample: np.ndarray) -> np.ndarray:
        """A stored sample at the model's size."""
        return sample

    def resized_from(self, store: Store, index: int, sample: np.ndarray) -> np.ndarray:
        """Like `resized`, for a sample that `store` may have read at a reduced size."""
        return self.resized(sample)

    def in_model_order(self, stacked: Tensor) -> Tensor:
        """A view of stacked samples, with the axes in the order that the model expects."""
        return stacked

    def batch_writer(self, scaling: Scaling | None, example: Tensor) -> BatchWriter:
        """The last step of loading. `example` is an uninitialised batch of one sample.

        It has the device and the memory layout of the batches, and the writer may keep it.
        """
        return lambda stacked, out: out.copy_(stacked)

    # Looking at the data.

    def notes(self) -> Iterator[str]:
        """Sentences on how the samples are taken, such as the range of their pixels."""
        yield from ()

    def picture(self, sample: np.ndarray) -> np.ndarray | None:
        """Height x width x channels in uint8, or None if this kind cannot be pictured."""
        return None

    def view(self, sample: np.ndarray) -> InputView:
        """What the sample browser shows of a sample, which `resized` has been applied to."""
        picture = self.picture(sample)
        if picture is not None:
            return InputView(picture=picture)
        values = sample.ravel()
        names = self.columns or [f"value {number + 1}" for number in range(len(values))]
        pairs = zip(names, values, strict=False)
        return InputView(cells=[Cell(name=name, text=f"{value:.7g}") for name, value in pairs])

    def size_of(self, sample: np.ndarray) -> tuple[int, int] | None:
        """A stored sample's height and width, or None if this kind has none."""
        return None

    @property
    def audited_channels(self) -> int:
        """How many channels or features the audit reports a mean and a standard deviation of."""
        return 0

    def audited_values(self, sample: np.ndarray) -> np.ndarray:
        """The sample's values, with a column for each of the `audited_channels`."""
        return np.empty((1, 0))

    # Predicting.

    def find_new(
        self, path: Path, options: DataOptions, problems: list[SampleProblem], progress: Progress
    ) -> list[NewSample] | None:
        """The samples in a file that has no targets, or None if `path` is no such file.

        On None, the caller lists the path's images, or else reads it as it would training data.
        """
        return None

    def samples_of_text(self, texts: Mapping[str, str], options: DataOptions) -> list[NewSample]:
        """A sample for each of some sentences, which are keyed by their names."""
        raise InputError(f"The model takes {self.noun}, and not text. Name files instead.")

    def new_samples_in(self, store: Store, options: DataOptions) -> list[NewSample]:
        """Every sample of a store, which may hold another kind of input than the model takes."""
        return [
            NewSample(store.name(index), partial(self._read_new, store, index, options))
            for index in range(len(store))
        ]

    def warnings_about_new(self, store: Store, options: DataOptions) -> Iterator[str]:
        """Says how the samples that are to be predicted differ from the training samples."""
        yield from ()

    def _read_new(self, store: Store, index: int, options: DataOptions) -> Sized:
        sample = store.read(index, 0)
        if sample.shape != self.stored_shape:
            raise BadSample(f"the model takes {self.noun}")
        return sample, ()

    def to_tensor(self, samples: np.ndarray, scaling: Scaling | None) -> ModelInputs:
        """The model's input for stacked samples, made on the CPU without a loader."""
        inputs = self._as_floats(torch.from_numpy(samples))
        if scaling is None:
            return inputs
        per_channel = (-1,) + (1,) * (inputs.ndim - 2)
        mean, std = (inputs.new_tensor(values).view(per_channel) for values in scaling)
        return (inputs - mean) / std

    def _as_floats(self, stacked: Tensor) -> Tensor:
        return stacked.float()

    # Exporting.

    def describe(self) -> dict[str, JsonValue]:
        """For an exported model's metadata: the steps that come before normalising, in order."""
        return {"columns": list(self.columns)}

    def script_setup(self) -> Snippet:
        """The lines of an exported script that prepare for `script_batch`, given `self.samples`."""
        return Snippet("")

    def script_batch(self, plan: AugmentPlan, scaling: Scaling | None, from_files: bool) -> Snippet:
        """The lines of an exported script that make `inputs` from `samples` and `epoch`.

        The samples are in `self.samples`, or with `from_files` their paths are in `self.files`.
        """
        return Snippet("inputs = torch.from_numpy(self.samples[samples]).to(self.device)")
