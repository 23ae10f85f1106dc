"""Divides a validation split into a half that choices are made on, and a half that is held back.

A sample's half depends on its group alone, and not on the seed or the split. So a sample that
scores one run has never chosen anything in another run on the same data.
"""

import numpy as np

from workbench_core.backend.data import keyed
from workbench_core.backend.data.listing import Listing
from workbench_core.errors import InputError


def group_numbers(listing: Listing) -> np.ndarray:
    """Each sample's group as a number. Without `data.group_by`, each is a group of its own."""
    if listing.groups is None:
        return np.arange(len(listing.splits))
    return np.unique(listing.groups, return_inverse=True)[1]


def is_held_back(groups: np.ndarray) -> np.ndarray:
    """For each group number, whether it belongs to the held-back half."""
    return keyed.uniform(groups, keyed.HALF) < 0.5


def refuse_empty_half(groups: np.ndarray) -> None:
    """Raises `InputError` unless the validation samples' `groups` fall into both halves."""
    held_back = is_held_back(groups)
    if held_back.all() or not held_back.any():
        raise InputError(
            "The validation split has too few samples or groups to hold half of it back. "
            "data.hold_back does that, and so does a study of any trick that chooses by "
            "validation, such as best_weights. Raise data.validation, or use fewer folds.",
            "data.hold_back",
        )
