"""How a stored sample becomes a model's input. Every loader follows the one recipe."""

import math
from collections.abc import Iterable
from copy import copy
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
from torch import Tensor

from workbench_core.backend.data import augment, keyed, moves, scaling
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.images import resize
from workbench_core.errors import InputError
from workbench_core.spec.catalog.augmentations import AUGMENTATIONS, KEY, Operation, ResizedCrop

CROP_HEADROOM = 4
"""An image is cropped from at most this many times the pixels that the model sees."""
DRAFT_HEADROOM, DRAFT_SIDE = 1.1, 0.8
"""The same for a draft, and the least share of the model's side that a draft is decoded at."""


def decoded_side(shape: tuple[int, ...], crops: bool, draft: bool) -> int:
    """The least side that a JPEG is decoded at."""
    return math.ceil(max(shape[1:], default=0) * (DRAFT_SIDE if draft else 4 if crops else 2))


class Preprocessing:
    """An `epoch` of None means a held-out split, which is resized and normalised only."""

    def __init__(self, dataset: SplitDataset) -> None:
        self.dataset = dataset
        self.draft = False
        operations: tuple[Operation, ...] = dataset.options.augment
        self.scaling: scaling.Scaling | None = None
        if dataset.store.features:
            if operations:
                raise InputError("Augmentation needs images, not features. Empty the list.", KEY)
            self.scaling = None if dataset.store.tokens else scaling.measure(dataset)
        elif operations and (last := operations[-1]).op == "normalise":
            self.scaling = AUGMENTATIONS.get(last.op).load()(last.arguments, dataset)
        self.on_batch = {n: o for n, o in enumerate(operations) if o.op != "normalise"}
        """The operations on the resized batch, by their place in the list."""
        self.crop: ResizedCrop | None = None
        """A crop with at most flips before it is cut from the full image, before resizing."""
        place = next((n for n, o in self.on_batch.items() if o.op != "flip"), -1)
        if dataset.targets and dataset.targets.spatial:
            place = -1  # Masks and boxes are at the model's size, so the crop must be too.
        if place >= 0 and isinstance(crop := operations[place].arguments, ResizedCrop):
            self.crop, self._crop_place = crop, place
            del self.on_batch[place]
        leading = takewhile(lambda item: item[1].op == "flip", self.on_batch.items())
        self.first_flips: dict[int, Any] = {place: o.arguments for place, o in leading}
        """Flips that come before all else on the batch, which a loader can do in passing."""

    def drafted(self) -> "Preprocessing":
        """The same, from JPEGs decoded at reduced size and a base near the model's own size."""
        preprocessing = copy(self)
        preprocessing.draft = True
        return preprocessing

    @property
    def crop_room(self) -> int:
        return int(
            math.prod(self.dataset.shape[1:]) * (DRAFT_HEADROOM if self.draft else CROP_HEADROOM)
        )

    def crops(self, epoch: int | None) -> bool:
        return self.crop is not None and epoch is not None

    def draw(self, samples: np.ndarray, epoch: int, place: int) -> augment.Draw:
        return partial(keyed.uniform, samples, self.dataset.seed, keyed.AUGMENT, epoch, place)

    def crop_draws(self, samples: np.ndarray, epoch: int | None) -> np.ndarray:
        """One row for each sample; empty rows where nothing is cropped."""
        if self.crop is None or epoch is None:
            return np.empty((len(samples), 0))
        return augment.crop_draws(self.draw(samples, epoch, self._crop_place))

    def flips(self, samples: np.ndarray, epoch: int | None) -> np.ndarray:
        """What `first_flips` come to: for each sample, upside down, and mirrored."""
        flips = np.zeros((len(samples), 2), bool)
        for place, flip in self.first_flips.items():
            if epoch is not None:
                drawn = augment.flipped(flip, self.draw(samples, epoch, place))
                flips[:, int(flip.direction == "horizontal")] ^= drawn
        return flips

    def base_bytes(self, epoch: int | None) -> int:
        shape = self.dataset.shape
        return shape[0] * self.crop_room if self.crops(epoch) else math.prod(shape)

    def base_size(self, height: int, width: int) -> tuple[int, int]:
        """The size at which an image waits to be cropped."""
        return augment.base_size(height, width, self.crop_room)

    def decoded_side(self, epoch: int | None) -> int:
        return decoded_side(self.dataset.shape, self.crops(epoch), self.draft)

    def base(self, index: int, epoch: int | None) -> np.ndarray:
        """The part of the work that is the same in every epoch, and so can be cached."""
        shape = self.dataset.shape
        sample = self.dataset.read(index, epoch or 0, at_least=self.decoded_side(epoch))
        if self.dataset.store.features:
            return sample
        size = self.base_size(*sample.shape[:2]) if self.crops(epoch) else shape[1:]
        return resize(sample, *size)

    @property
    def even_from(self) -> float:
        """From this side on a draft is half the size, so crops lie on even pixels to agree."""
        return math.inf if self.draft else 2 * DRAFT_SIDE * max(self.dataset.shape[1:])

    def box(self, draws: np.ndarray, height: int, width: int) -> tuple[int, int, int, int]:
        assert self.crop is not None
        return augment.base_box(self.crop, draws, height, width, self.even_from)

    def cut(self, base: np.ndarray, draws: np.ndarray) -> np.ndarray:
        if self.crop is None or not len(draws):
            return base
        top, left, height, width = self.box(draws, *base.shape[:2])
        return resize(base[top : top + height, left : left + width], *self.dataset.shape[1:])

    def augment(
        self, images: Tensor, samples: np.ndarray, epoch: int | None, done: Iterable[int] = ()
    ) -> None:
        """In place. `done` has the places of operations that the loader did itself."""
        for place, operation in self.on_batch.items():
            if epoch is not None and place not in done:
                change = AUGMENTATIONS.get(operation.op).load()
                change(images, operation.arguments, self.draw(samples, epoch, place))

    def moves(self, samples: np.ndarray, epoch: int | None) -> list[np.ndarray]:
        """Where `augment` takes the pixels: for each operation, a matrix for each sample."""
        return [
            move(operation.arguments, self.draw(samples, epoch, place), *self.dataset.shape[1:])
            for place, operation in self.on_batch.items()
            if epoch is not None and (move := moves.MOVES.get(operation.op))
        ]
