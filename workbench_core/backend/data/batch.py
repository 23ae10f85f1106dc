"""What a loader hands to the training step."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

Batch = dict[str, Any]
"""`inputs`, `targets` and perhaps more. A value may be a tensor, or a list of dicts of them."""


@dataclass(frozen=True)
class MicroBatch:
    """The samples of one forward and backward pass."""

    data: Batch
    size: int
    """The number of samples, which is 0 if none of them could be read."""
    samples: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """The indices of the samples that the loader put in it."""
