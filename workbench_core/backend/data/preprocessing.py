"""How a stored sample becomes a model's input. Every loader follows the same steps."""

from collections.abc import Collection
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
import torch

from workbench_core.backend.data.augment_plan import AugmentPlan
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.images import resize
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.stores import ArrayStore


class Preprocessing:
    """A dataset together with its augmentation and its scaling.

    An `epoch` of None means a held-out split, which is resized and normalised only.
    """

    def __init__(self, dataset: SplitDataset, tricks: Collection[str] = ()) -> None:
        """`tricks` has the names of the tricks that are on. Some change the augmentation."""
        self.dataset = dataset
        self.is_held_out = False
        """Whether only validation uses it, so that no training image is worth caching."""
        self.is_single_pass = False
        """Whether training reads no sample twice, as in a run of one epoch."""
        self._tricks = tuple(tricks)
        operations = dataset.options.augment
        dataset.inputs.check_augmentation(operations)
        self.scaling = dataset.inputs.find_scaling(operations, dataset.some_training_samples)
        self.augmentation = self._plan(draft=False)

    @classmethod
    def as_trained(cls, dataset: SplitDataset, tricks: Collection[str] = ()) -> Self:
        """Uses draft decoding if the run did. The dataset's options must hold the run's choices."""
        preprocessing = cls(dataset, tricks)
        if dataset.options.draft == "on" and dataset.options.loader in ("auto", "fast"):
            return preprocessing.drafted()
        return preprocessing

    def _plan(self, draft: bool) -> AugmentPlan:
        dataset = self.dataset
        # Masks and boxes are kept at the model's size, so their images are cropped at that size.
        # So are padded images, or training would never see the padding that validation has.
        may_crop_early = not dataset.targets.spatial and dataset.options.resize != "pad"
        store, inputs = dataset.store, dataset.inputs
        stored_at_size = (
            isinstance(store, ArrayStore)
            and isinstance(inputs, Images)
            and store.array.shape[1:] == inputs.stored_shape
            and inputs.crop_share == 1
        )
        return AugmentPlan(
            dataset.options,
            dataset.seed,
            dataset.shape,
            may_crop_early,
            draft,
            stored_at_size,
            self._tricks if inputs.are_images else (),
        )

    def with_tricks(self, tricks: Collection[str]) -> Self:
        """A copy for other tricks, which spares measuring the scaling again."""
        changed = copy(self)
        changed._tricks = tuple(tricks)
        changed.augmentation = changed._plan(self.augmentation.draft)
        return changed

    def held_out_at(self, height: int, width: int) -> Self:
        """The steps that fit images to another size, straight from their source."""
        dataset, draft = self.dataset, self.augmentation.draft
        options = dataset.options.model_copy(update={"draft": "on" if draft else "off"})
        inputs = replace(dataset.inputs, shape=(dataset.shape[0], height, width))
        resized = copy(self)
        resized.is_held_out = True
        resized.dataset = replace(dataset, options=options, inputs=inputs)
        resized.augmentation = resized._plan(draft)
        return resized

    def for_single_pass(self) -> Self:
        """The same steps, for a run that trains on no sample twice."""
        once = copy(self)
        once.is_single_pass = True
        return once

    def on_device(self, device: torch.device) -> Self:
        """The same steps, with as many of them on that device as it does faster."""
        if device.type == "cpu":
            return self
        moved = copy(self)
        moved.augmentation = self.augmentation.for_gpu()
        return moved

    def drafted(self) -> Self:
        """A copy that decodes JPEGs at reduced size, and keeps bases near the model's size."""
        drafted = copy(self)
        drafted.augmentation = self._plan(draft=True)
        return drafted

    def base(self, index: int, epoch: int | None, buffer: np.ndarray | None = None) -> np.ndarray:
        """A sample after the steps that are the same in every epoch. Raises `BadSample`.

        It may overwrite `buffer`, and leave the sample in its first bytes.
        """
        plan = self.augmentation
        sample = self.dataset.read(index, epoch or 0, plan.decoded_side(epoch), buffer)
        if plan.crops(epoch):
            return resize(sample, *plan.base_size(*sample.shape[:2]))
        return self.dataset.inputs.resized_from(self.dataset.store, int(index), sample)

    def picture(self, index: int, epoch: int | None = None) -> np.ndarray | None:
        """A sample as the model sees it in `epoch`, as height x width x channels in uint8.

        It is None for a kind of input that cannot be pictured. Raises `BadSample`.
        """
        inputs, plan = self.dataset.inputs, self.augmentation
        if epoch is None:  # Nothing is augmented, and so the sample need not fit in a tensor.
            return inputs.picture(self.base(index, None).copy())
        samples = np.array([index])
        sample = plan.crop_base(self.base(index, epoch), plan.crop_draws(samples, epoch)[0]).copy()
        plan.apply(inputs.in_model_order(torch.from_numpy(sample)[None]), samples, epoch)
        return inputs.picture(sample)
