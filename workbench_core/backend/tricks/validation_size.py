"""Another image size for validation, as in FixRes."""

import math
from functools import cached_property

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.other_sizes import Size, describe, why_size_fails
from workbench_core.spec.catalog import data_trick_options
from workbench_core.spec.catalog.snippets import Snippet

_AUTO_FACTOR = 1.25
_AUTO_MULTIPLE = 4


class ValidationSize(Trick[data_trick_options.ValidationSize]):
    """Has held-out images fitted to another size, straight from their source.

    The run's plan records the size, so evaluating, predicting and exporting use it too.
    """

    @cached_property
    def size(self) -> Size:
        size = self.options.size
        if size == "auto":
            height, width = (
                math.ceil(side * _AUTO_FACTOR / _AUTO_MULTIPLE) * _AUTO_MULTIPLE
                for side in self.task.schema.shape[1:]
            )
            return height, width
        return (size, size) if isinstance(size, int) else size

    def unsupported_reason(self) -> str | None:
        inputs = self.task.dataset.inputs
        if inputs.are_untouched:
            return "Your Dataset's tensors reach the model untouched. Resize them there."
        if not inputs.are_images:
            return f"It needs images, not {inputs.noun}."
        if not len(self.task.dataset.val):
            return "There is no validation split. Raise data.validation."
        if self.size == inputs.shape[1:]:
            return f"Training uses {describe(self.size)} pixels too. Change {self.key}.size."
        return why_size_fails(self.task, self.train_state, self.size)

    def code(self) -> Code:
        if not self.task.dataset.inputs.are_images:
            return {}
        lines = f"val_transform = v2.Resize({self.size})  # It takes the source image."
        return {"data": Snippet(lines)}

    def apply(self) -> None:
        self.train_state.validation.size = self.size
        self.train_state.validation.on_batch.append(self._check_first_batch)
        self._size_seen: Size | None = None

    def _check_first_batch(self, batch: Batch) -> None:
        if self._size_seen is not None:
            return
        self._size_seen = batch["inputs"].shape[2], batch["inputs"].shape[3]
        inputs = self.task.dataset.inputs
        assert isinstance(inputs, Images)
        _, height, width = inputs.shape
        sizes = inputs.own_sizes
        larger = sum(count for own, count in sizes.items() if own[0] > height or own[1] > width)
        self.prove(
            self._size_seen != (height, width),
            "Validation images had the size of the training images.",
            training_size=describe((height, width)),
            validation_size=describe(self._size_seen),
            share_of_images_with_more_detail=round(larger / sizes.total(), 3),
        )
