"""What the tricks that change `data.augment` share.

`AugmentPlan` does their work, since the loaders, the previews and the exact script all follow it.
So these tricks only say where they apply, and look at the pictures that the plan gives.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.probes.eager_pass import leaving_no_trace
from workbench_core.backend.tricks.base import Trick
from workbench_core.spec.catalog.options import Options

_IMAGES_COMPARED = 16


class Augmenting(Trick[Options]):
    """A trick that changes how training images are augmented."""

    def unsupported_reason(self) -> str | None:
        inputs = self.task.dataset.inputs
        if inputs.are_untouched:
            return "Your Dataset's tensors reach the model untouched. Augment them there."
        if not inputs.are_images:
            return f"It needs images, not {inputs.noun}."
        if self.train_state.one_batch:
            return "The one batch that is overfitted is not augmented."
        return None

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if not self.evidence:
            with leaving_no_trace([], self.device):  # A user's Dataset may draw random numbers.
                self.compare_pictures()

    def compare_pictures(self) -> None:
        """Proves the trick's effect on some training images."""
        raise NotImplementedError

    def some_images(self) -> Iterator[tuple[int, np.ndarray]]:
        """Evenly spaced training samples, each with its picture before any augmentation."""
        train = self.task.dataset.train
        for index in train[evenly_spaced(len(train), _IMAGES_COMPARED)].tolist():
            with suppress(BadSample):
                yield index, self.task.preprocessing.base(index, None)
