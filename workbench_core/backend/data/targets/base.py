"""What every kind of target provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.affine import Transforms
from workbench_core.backend.data.batch import Batch, RowType
from workbench_core.backend.data.framing import Frame
from workbench_core.backend.data.inputs.base import Details
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.splits import hold_out, stratified_folds
from workbench_core.backend.data.views import TargetView
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import Snippet

IGNORED = -100
"""The target that cross-entropy leaves out."""


class Targets(ABC):
    """A kind of target, and what the model should put out for each sample of one dataset.

    A subclass needs only `pair`, and for script export `arrays` and the two snippets.
    """

    one_class_each: ClassVar[bool] = False
    """Whether each sample has exactly one class, which `labels` then holds."""
    spatial: ClassVar[bool] = False
    """Whether they lie on the image, and so must follow its augmentation."""
    may_be_unreadable: ClassVar[bool] = False
    """Whether they are read sample by sample, which can fail. Loaders then use `read`."""
    has_pixels: bool = False
    """Whether `read` works on whole pictures, so that a batch is worth several threads."""
    script_setup: ClassVar[Snippet] = Snippet("")
    """The lines of an exported script that take the results of `arrays()` out of `arrays`."""
    script_batch: ClassVar[Snippet]
    """The lines that make `targets` from `inputs`, `samples` and, if `spatial`, `transforms`."""
    frame: Frame
    """How images are fitted to the model's input. Spatial targets get it before `prepare`."""

    def __init__(self, count: int, classes: Sequence[str] = (), digest: bytes = b"") -> None:
        self.classes = list(classes)
        """The names of the classes, if this kind has any."""
        self.labels = np.zeros(count, np.int64)
        """Each sample's class. They are all 0 unless `one_class_each`."""
        self.digest = digest
        """Changes when any target does, apart from `classes` and `labels`."""

    # Opening the data.

    def join(self, parts: Sequence["Targets"]) -> "Targets":
        """The targets of several sources, in order. This one is the first of `parts`."""
        raise InputError("This task reads one source. Put the data together in one.")

    @property
    def strata(self) -> np.ndarray:
        """A number for each sample. Splits take the same share of the samples of each number."""
        return self.labels

    def hold_out(self, samples: np.ndarray, share: float, seed: int) -> np.ndarray:
        """Picks a share of some ungrouped samples for validation."""
        return hold_out(samples, self.strata, share, seed)

    def folds(self, samples: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
        """Divides some ungrouped samples into `count` folds."""
        return stratified_folds(samples, self.strata, count, seed)

    def prepare(self, train: np.ndarray, shape: tuple[int, ...]) -> Details:
        """Called once, with the training samples and the inputs' shape.

        Returns what a model must know of the targets.
        """
        self.shape = shape
        return {}

    @property
    def amounts(self) -> np.ndarray | None:
        """Each sample's one number to predict, or None if the targets are of another kind."""
        return None

    def split_warnings(self, split: str, samples: np.ndarray) -> Iterator[str]:
        """What is doubtful about the split that holds `samples`."""
        yield from ()

    # Making batches.

    def classes_in(self, index: int) -> list[int]:
        """The classes that occur in a sample. Raises `BadSample` if its target cannot be read."""
        return []

    def in_epoch(self, epoch: int) -> Self:
        """The targets that go with `Store.in_epoch`. Loaders call `batch` on the result."""
        return self

    def batch(self, inputs: Tensor, samples: np.ndarray, transforms: Transforms) -> Batch:
        """The batch that the task gets. The loader moves a tensor of targets to the device."""
        if not len(samples):
            return {"inputs": inputs}
        inputs, targets = self.pair(inputs, samples, transforms)
        return {"inputs": inputs, "targets": targets, "samples": torch.tensor(samples)}

    @abstractmethod
    def pair(
        self, inputs: Tensor, samples: np.ndarray, transforms: Transforms
    ) -> tuple[Tensor, object]:
        """The inputs, which are usually unchanged, and the targets of `samples`."""

    def read(self, index: int, matrices: list[np.ndarray]) -> Any:
        """One sample's target, moved by its own transforms. Raises `BadSample`.

        Write it if `may_be_unreadable`: loaders then call it in threads, instead of `pair`. It
        returns an array if there is a `row_type`, and otherwise anything that holds tensors.
        """
        raise NotImplementedError

    def stacked(self) -> np.ndarray | None:
        """A row for each sample, if `pair` only looks them up. They can then live on the GPU."""
        return None

    def row_type(self) -> RowType | None:
        """What each sample's target is kept as on the GPU, or None if it cannot be kept there."""
        stacked = self.stacked()
        if stacked is None:
            return None
        return RowType(stacked.shape[1:], torch.tensor(stacked[:0]).dtype)

    def finish(self, rows: Any, transforms: Transforms) -> Any:
        """A batch's targets, from its rows of `stacked` or of `read`, now on the device.

        On a GPU, targets with a `row_type` get their `transforms` here rather than in `read`.
        """
        return rows

    # Looking at the data.

    def notes(self) -> Iterator[str]:
        """Sentences on how the targets are taken, such as the share of pixels that is ignored."""
        yield from ()

    def class_name(self, index: int) -> str:
        """The name of a sample's one class, or "" if it has no such thing."""
        return ""

    def view(self, index: int) -> TargetView:
        """What the sample browser shows of a sample's target. Raises `BadSample`."""
        return TargetView(caption=self.class_name(index))

    def has_class(self, class_index: int) -> np.ndarray:
        """Whether the class occurs in each sample. Override it if `classes_in` reads files."""
        found = np.zeros(len(self.labels), bool)
        for index in range(len(found)):
            with suppress(BadSample):
                found[index] = class_index in self.classes_in(index)
        return found

    def class_counts(self, samples: np.ndarray) -> np.ndarray:
        """How many terms of the loss each class has in `samples`: samples, pixels or the like."""
        return np.zeros(len(self.classes), np.int64)

    def balancing_weights(self, samples: np.ndarray) -> np.ndarray:
        """The weight of each class with which all count equally in the loss on `samples`."""
        counts = self.class_counts(samples)
        mean_count = counts.sum() / np.count_nonzero(counts)
        # A class without samples gets 1, because label smoothing still gives it a share.
        return np.where(counts > 0, mean_count / np.maximum(counts, 1), 1)

    def audit_warnings(self, train_counts: list[int]) -> Iterator[str]:
        """`train_counts` has, for each class, the readable training samples that it occurs in."""
        yield from ()

    def files(self) -> list[Path]:
        """The files that the targets were read from, other than the source itself."""
        return []

    # Exporting.

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        """The targets of `samples`, to save beside a script. Each keeps its index among `count`."""
        return {}
