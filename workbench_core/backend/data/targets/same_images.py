"""Images that are their own target."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from workbench_core.backend.data.affine import Transforms
from workbench_core.backend.data.targets.base import Targets
from workbench_core.spec.catalog.snippets import Snippet


class SameImages(Targets):
    """The targets of a model that reproduces or imitates its inputs: an autoencoder or a GAN."""

    script_batch = Snippet("targets = inputs.clone()")

    def join(self, parts: Sequence[Targets]) -> "SameImages":
        return SameImages(sum(len(part.labels) for part in parts))

    def pair(
        self, inputs: Tensor, samples: np.ndarray, transforms: Transforms
    ) -> tuple[Tensor, Tensor]:
        return inputs, inputs.clone()  # A model may overwrite its input.
