"""Decides where each operation of `data.augment` is done, and with which random draws.

An image goes through three stages. It is decoded and resized to its *base*, which is the same in
every epoch and so can be cached. An early crop is then cut from the base. The other operations
are done on the whole batch, at the model's size.
"""

import math
from collections.abc import Collection, Container
from copy import copy
from functools import partial
from typing import Self

import numpy as np
from torch import Tensor

from workbench_core.backend.data import affine, augment, keyed
from workbench_core.backend.data.augment_batch import (
    FASTER_ON_CPU_BELOW,
    WHOLE_BATCH,
    reflected_shift_batch,
)
from workbench_core.backend.data.images import resize
from workbench_core.spec.catalog.augmentations import (
    AUGMENTATIONS,
    Flip,
    FramedCrop,
    Normalise,
    Operation,
    ReflectedShift,
    ResizedCrop,
    Shift,
)
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.data_options import DataOptions

CROP_HEADROOM = 4
"""An image is cropped from at most this many times the pixels that the model sees."""
DRAFT_HEADROOM = 1.1
"""The same limit with draft decoding, which decodes a JPEG at 1/2, 1/4 or 1/8 size."""
DRAFT_SIDE = 0.8
"""A draft's sides are at least this share of the model's side."""


def decoded_side(shape: tuple[int, ...], crops: bool, draft: bool) -> int:
    """The shortest side that a JPEG may be decoded at, for a model that takes `shape`."""
    side = max(shape[1:], default=0)
    if draft:
        return math.ceil(side * DRAFT_SIDE)
    return side * (4 if crops else 2)


def _framed(operation: Operation, options: DataOptions, shape: tuple[int, ...]) -> Operation:
    """Gives a resized crop the proportions of the model's input."""
    if not isinstance(operation.arguments, ResizedCrop):
        return operation
    _, height, width = shape
    crop = FramedCrop(
        **operation.arguments.to_table(),
        aspect=1.0 if options.first_rules else width / height,
        keeps_proportions=options.resize == "crop",
    )
    return Operation(operation.op, crop)


class AugmentPlan:
    """The augmentation that every loader and every exported script follows.

    An `epoch` of None means a held-out split, which is not augmented.
    """

    def __init__(
        self,
        options: DataOptions,
        seed: int,
        shape: tuple[int, ...],
        may_crop_early: bool,
        draft: bool,
        stored_at_size: bool = False,
        tricks: Container[str] = (),
    ) -> None:
        """`stored_at_size` says that the images are in memory just as the model takes them.

        `tricks` has the names of the tricks that are on, some of which change the augmentation.
        """
        self.seed = seed
        self.shape = shape
        self.draft = draft
        self.interpolation = "bicubic" if options.interpolation == "bicubic" else "bilinear"
        self.on_batch = {
            position: _framed(operation, options, shape)
            for position, operation in enumerate(options.augment)
            if not isinstance(operation.arguments, Normalise)
        }
        """The operations on the resized batch, by their position in `data.augment`."""
        self.crop: FramedCrop | None = None
        """The early crop: one with only flips before it, which is cut before resizing."""
        self.crop_position = len(self._leading_flips())
        if may_crop_early and self.crop_position in self.on_batch:
            arguments = self.on_batch[self.crop_position].arguments
            if isinstance(arguments, FramedCrop):
                self.crop = arguments
                del self.on_batch[self.crop_position]
        self.alternating: int | None = None
        """The position of the flip that goes the other way in each next epoch, if there is one."""
        if has_trait(tricks, Trait.ALTERNATES_FLIPS):
            self._alternate_a_flip(free_position=len(options.augment))
        if has_trait(tricks, Trait.REFLECTS_SHIFTS):
            self._reflect_shifts()
        self.first_flips = self._leading_flips()
        """The flips that come first on the batch. A loader can do them while it copies."""
        self.gpu_crops = (
            self.crop is not None and stored_at_size and self.interpolation == "bilinear"
        )
        """Whether a GPU cuts the early crop from the whole batch, in place of the loader."""
        self._cpu_may_use_whole_batches = options.rules not in (1, 2)

    def for_gpu(self) -> Self:
        """The plan for any device but the CPU. An early crop still comes before the flips."""
        if not self.gpu_crops:
            return self
        assert self.crop is not None
        plan = copy(self)
        plan.on_batch = {self.crop_position: Operation("resized_crop", self.crop), **self.on_batch}
        plan.crop, plan.first_flips, plan.gpu_crops = None, {}, False
        return plan

    def _alternate_a_flip(self, free_position: int) -> None:
        """Takes the first flip, or adds one at a position that leaves the others their draws."""
        for position, operation in self.on_batch.items():
            if isinstance(operation.arguments, Flip):
                direction = operation.arguments.direction
                self.on_batch[position] = Operation("flip", Flip(direction=direction))
                self.alternating = position
                return
        self.on_batch = {free_position: Operation("flip", Flip()), **self.on_batch}
        self.alternating = free_position

    def _reflect_shifts(self) -> None:
        for position, operation in self.on_batch.items():
            if isinstance(operation.arguments, Shift):
                reflected = ReflectedShift(pixels=operation.arguments.pixels)
                self.on_batch[position] = Operation(operation.op, reflected)

    def _leading_flips(self) -> dict[int, Flip]:
        flips = {}
        for position, operation in self.on_batch.items():
            if not isinstance(operation.arguments, Flip):
                break
            flips[position] = operation.arguments
        return flips

    def draw(self, samples: np.ndarray, epoch: int, position: int) -> augment.Draw:
        """The random numbers of the operation at `position`."""
        in_epoch = partial(keyed.uniform, samples, self.seed, keyed.AUGMENT)
        if position == self.alternating:
            return augment.alternating_draws(partial(in_epoch, 0, position), epoch)
        return partial(in_epoch, epoch, position)

    # The base.

    def decoded_side(self, epoch: int | None) -> int:
        return decoded_side(self.shape, self.crops(epoch), self.draft)

    @property
    def most_base_pixels(self) -> int:
        """The most pixels that a base has, if the early crop is to be cut from it."""
        headroom = DRAFT_HEADROOM if self.draft else CROP_HEADROOM
        return int(math.prod(self.shape[1:]) * headroom)

    def base_size(self, height: int, width: int) -> tuple[int, int]:
        """The size of an image's base, if the early crop is to be cut from it."""
        return augment.base_size(height, width, self.most_base_pixels)

    def base_bytes(self, epoch: int | None) -> int:
        """The most memory that one base takes."""
        if self.crops(epoch):
            return self.shape[0] * self.most_base_pixels
        return math.prod(self.shape)

    # The early crop.

    def crops(self, epoch: int | None) -> bool:
        """Whether there is an early crop in that epoch."""
        return self.crop is not None and epoch is not None

    def crop_draws(self, samples: np.ndarray, epoch: int | None) -> np.ndarray:
        """One row for each sample. The rows are empty if nothing is cropped."""
        if self.crop is None or epoch is None:
            return np.empty((len(samples), 0))
        return augment.crop_draws(self.draw(samples, epoch, self.crop_position))

    @property
    def even_from(self) -> float:
        """Images with sides of this length or more are cropped on even pixels.

        Their drafts are half the size, and this makes both give the same crop.
        """
        return math.inf if self.draft else 2 * DRAFT_SIDE * max(self.shape[1:])

    def box(self, draws: np.ndarray, height: int, width: int) -> tuple[int, int, int, int]:
        """The top, left, height and width of the early crop in a base of that size."""
        assert self.crop is not None
        return augment.base_box(self.crop, draws, height, width, self.even_from)

    def crop_base(self, base: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """The sample at the model's size. `draws` is its row of `crop_draws`."""
        if self.crop is None or not len(draws):
            return base
        top, left, height, width = self.box(draws, *base.shape[:2])
        crop = base[top : top + height, left : left + width]
        return resize(crop, self.shape[1], self.shape[2], self.interpolation)

    # The batch.

    def flips(self, samples: np.ndarray, epoch: int | None) -> np.ndarray:
        """The result of `first_flips`: whether each sample is upside down, and is mirrored."""
        flips = np.zeros((len(samples), 2), bool)
        if epoch is not None:
            for position, flip in self.first_flips.items():
                column = 1 if flip.direction == "horizontal" else 0
                flips[:, column] ^= augment.flipped(flip, self.draw(samples, epoch, position))
        return flips

    def function(self, operation: Operation, on_cpu: bool) -> augment.Change:
        """The faster of an operation's two functions.

        The batch's size has no say, so that a sample gets the same pixels in any batch.
        """
        is_small = math.prod(self.shape) < FASTER_ON_CPU_BELOW.get(operation.op, 0)
        is_whole_batch = not on_cpu or (is_small and self._cpu_may_use_whole_batches)
        if isinstance(operation.arguments, ReflectedShift):
            return reflected_shift_batch if is_whole_batch else augment.reflected_shift
        if is_whole_batch:
            return WHOLE_BATCH[operation.op]
        return AUGMENTATIONS.get(operation.op).load()

    def apply(
        self, batch: Tensor, samples: np.ndarray, epoch: int | None, done: Collection[int] = ()
    ) -> None:
        """Augments in place. `done` has the positions of those that the loader has done."""
        if epoch is None:
            return
        for position, operation in self.on_batch.items():
            if position not in done:
                change = self.function(operation, batch.is_cpu)
                change(batch, operation.arguments, self.draw(samples, epoch, position))

    def transforms(self, samples: np.ndarray, epoch: int | None) -> affine.Transforms:
        """The matrices that say where `apply` moves each sample's pixels."""
        if epoch is None:
            return []
        return [
            matrices(operation.arguments, self.draw(samples, epoch, position), *self.shape[1:])
            for position, operation in self.on_batch.items()
            if (matrices := affine.MATRICES.get(operation.op))
        ]
