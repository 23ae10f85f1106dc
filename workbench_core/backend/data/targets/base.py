"""What every kind of target offers. As it stands, it serves images that have none."""

from typing import Any

import numpy as np
from torch import Tensor

from workbench_core.backend.data.batch import Batch

Moves = list[np.ndarray]
"""For each operation that moves pixels, in order, a matrix for each sample."""
IGNORED = -100
"""The target that cross-entropy leaves out."""


class Targets:
    spatial = False
    """They lie on the image, and follow its augmentation."""
    digest = b""
    """Changes when any target does."""
    script_setup = ""
    """For an exported script: lines that take what `arrays` gave out of `arrays`."""
    script_batch = "targets = inputs.clone()"
    """And lines that make `targets` from `inputs`, `samples` and `moves`."""

    def settle(self, train: np.ndarray, shape: tuple[int, ...]) -> dict[str, Any]:
        """Called once the data is split. Returns what a model must know, as JSON values."""
        self.shape = shape
        return {}

    def classes_in(self, index: int) -> list[int]:
        """Reads the sample's target. Raises `BadSample`."""
        return []

    def batch(self, inputs: Tensor, samples: np.ndarray, moves: Moves) -> Batch:
        return {"inputs": inputs, "targets": inputs.clone()}  # A model may overwrite its input.

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        """The targets of `samples`, for a script. Each keeps its number among all `count`."""
        return {}
