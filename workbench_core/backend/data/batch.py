"""What a loader hands to the step."""

from dataclasses import dataclass
from typing import Any

Batch = dict[str, Any]
"""A tree of tensors, perhaps ragged. The task knows its keys."""


@dataclass(frozen=True)
class MicroBatch:
    data: Batch
    size: int
    """0 where none of its samples could be read."""
