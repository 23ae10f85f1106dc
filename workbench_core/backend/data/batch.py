"""What a loader hands to the training step."""

from dataclasses import dataclass
from typing import Any

Batch = dict[str, Any]
"""`inputs`, `targets` and perhaps more. A value may be a tensor, or a list of dicts of them."""


@dataclass(frozen=True)
class MicroBatch:
    """The samples of one forward and backward pass."""

    data: Batch
    size: int
    """The number of samples, which is 0 if none of them could be read."""
