"""What a loader hands to the training step."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

Batch = dict[str, Any]
"""`inputs`, `targets` and perhaps more. A value may be a tensor, or a list of dicts of them."""


class RowType(NamedTuple):
    """The shape and the type of one sample's row in a tensor."""

    shape: tuple[int, ...]
    dtype: torch.dtype


@dataclass(frozen=True)
class MicroBatch:
    """The samples of one forward and backward pass."""

    data: Batch
    size: int
    """The number of samples, which is 0 if none of them could be read."""
    samples: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """The indices of the samples that the loader put in it."""
