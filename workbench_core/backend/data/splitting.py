"""Splits a listing as the data's options ask, and says what is doubtful about the result."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.splits import (
    SPLITS,
    TEST,
    TRAIN,
    VAL,
    grouped_folds,
    hold_out_groups,
    take_share,
)
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions


class Splits(NamedTuple):
    """The indices of each split's samples, in rising order."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def split_listing(
    listing: Listing, parts: list[Listing], options: DataOptions, seed: int
) -> Splits:
    """Splits `listing`, which joins `parts`. The test split is always the sources' own."""
    assigned = listing.splits.copy()
    if options.folds == "off":
        assigned[_held_out(listing, parts, options.validation, seed)] = VAL
    else:
        pool = np.flatnonzero(assigned != TEST)
        assigned[pool] = TRAIN
        assigned[_folds(listing, pool, options.folds, seed)[options.fold - 1]] = VAL
    train, val, test = (np.flatnonzero(assigned == split) for split in (TRAIN, VAL, TEST))
    if options.share < 1 and len(train):
        train = take_share(train, listing.targets.strata, options.share, seed)
    return Splits(train, val, test)


def _held_out(listing: Listing, parts: list[Listing], share: float, seed: int) -> np.ndarray:
    """Sources with no validation split of their own give up a share of their training samples."""
    lacks_val = np.concatenate([np.full(len(p.splits), VAL not in p.splits) for p in parts])
    pool = np.flatnonzero(lacks_val & (listing.splits == TRAIN))
    if not share or not len(pool):
        return pool[:0]
    if listing.groups is None:
        return listing.targets.hold_out(pool, share, seed)
    groups = np.unique(listing.groups, return_inverse=True)[1]
    return hold_out_groups(pool, listing.targets.strata, groups, share, seed)


def _folds(listing: Listing, pool: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    if listing.groups is None:
        _require_enough(len(pool), "samples", count)
        return listing.targets.folds(pool, count, seed)
    groups = np.unique(listing.groups, return_inverse=True)[1]
    _require_enough(len(np.unique(groups[pool])), "groups", count)
    return grouped_folds(pool, listing.targets.strata, groups, count, seed)


def _require_enough(found: int, noun: str, folds: int) -> None:
    if found >= folds:
        return
    fix = f"Use at most {found} folds." if found > 1 else f"Add more {noun}."
    raise InputError(
        f"{folds} folds need at least {folds} {noun} outside the test split, and the data has "
        f"{found}. {fix}",
        "data.folds",
    )


def split_warnings(listing: Listing, splits: Splits, options: DataOptions) -> Iterator[str]:
    if options.folds != "off":
        yield from _fold_warnings(listing, options)
    elif options.validation and not len(splits.val):
        yield "There is no validation split: the data has too few samples to spare any."
    for name, samples in zip(SPLITS, splits, strict=True):
        yield from listing.targets.split_warnings(name, samples)
    if listing.groups is not None:
        train, val, test = ({listing.groups[index] for index in samples} for samples in splits)
        if shared := sorted(train & (val | test)):
            noun = options.group_by or "the repeated sample of"
            yield (
                f"The table's own splits put {noun} '{shared[0]}' in training and "
                f"outside it ({len(shared)} such groups)."
            )


def _fold_warnings(listing: Listing, options: DataOptions) -> Iterator[str]:
    if pooled := np.count_nonzero(listing.splits == VAL):
        yield (
            f"The data's own validation split ({pooled:,} samples) is pooled with its training "
            "split to make the folds."
        )
    if options.validation != DataOptions.model_fields["validation"].default:
        yield "data.validation has no effect while data.folds is set."
