"""Checks the list of corrections against the data, and applies it once the data has been split.

The split is drawn from the source's own labels, so a correction moves no other sample.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.sample_names import SampleNames
from workbench_core.backend.data.sources.datasets.store import TensorStore
from workbench_core.backend.data.splits import SPLITS
from workbench_core.backend.data.splitting import Splits
from workbench_core.backend.data.targets.base import Targets
from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment.corrections import (
    KEY,
    Correction,
    StoredCorrection,
    composed,
    read_corrections,
    row_error,
)
from workbench_core.spec.experiment.data_options import DataOptions

_MOST_NAMES_COMPARED = 5000
"""Among more samples than this, looking for the name that was meant would take seconds."""


@dataclass(frozen=True)
class AppliedCorrections:
    """What was done to one dataset, and what it takes to write further rows for it."""

    rows: tuple[StoredCorrection, ...]
    names: SampleNames
    source_labels: np.ndarray
    """Each sample's class before any was relabelled."""

    def notes(self) -> Iterator[str]:
        if self.rows:
            excluded = sum(row.action == "exclude" for row in self.rows)
            yield (
                f"The list of corrections excludes {excluded:,} and relabels "
                f"{len(self.rows) - excluded:,} of the samples."
            )


def apply_corrections(
    listing: Listing, parts: list[Listing], splits: Splits, options: DataOptions
) -> tuple[Splits, AppliedCorrections]:
    """Relabels the targets of `listing` in place, and returns the splits without the excluded."""
    names = SampleNames(options.sources, parts)
    targets = listing.targets
    if file := options.corrections_file:
        rows = _checked_rows(file, names, targets)
    else:
        rows = [_found_again(row, names, targets) for row in options.stored_corrections]
    applied = AppliedCorrections(tuple(rows), names, targets.labels)
    if relabelled := [row for row in rows if row.action == "relabel"]:
        _relabel(listing, relabelled)
    if excluded := [row.position for row in rows if row.action == "exclude"]:
        splits = _without(splits, excluded)
    return splits, applied


def _checked_rows(file: Path, names: SampleNames, targets: Targets) -> list[StoredCorrection]:
    """The rows that change something, in the order of their samples."""
    by_sample: dict[int, Correction] = {}
    for row in read_corrections(file):
        samples = names.find(row.sample)
        problem = _problem_with(row, samples, names, targets)
        if problem is not None:
            raise row_error(file, row.line, problem)
        for index in samples:
            earlier = by_sample.setdefault(index, row)
            if (earlier.action, earlier.label) != (row.action, row.label):
                problem = f"line {earlier.line} says otherwise of '{row.sample}'. Remove one."
                raise row_error(file, row.line, problem)
    return [
        StoredCorrection(names.name(index), row.action, composed(row.label), index)
        for index, row in sorted(by_sample.items())
        if row.action != "keep"
    ]


def _problem_with(
    row: Correction, samples: list[int], names: SampleNames, targets: Targets
) -> str | None:
    if not samples:
        return f"the data has no sample '{row.sample[:200]}'. {_advice_on_name(row.sample, names)}"
    if row.check and names.check(samples[0]) not in ("", row.check.lower()):
        return (
            f"'{row.sample}' is not the sample that this row was written for, so the data has "
            "changed. Remove the row, or empty its 'check' if it still holds."
        )
    if not targets.one_class_each:
        if row.action == "relabel":
            return "only a sample that has one class can be relabelled. Exclude it instead."
        return None
    if row.was and composed(row.was) not in (composed(targets.class_name(i)) for i in samples):
        return (
            f"the data labels '{row.sample}' as '{targets.class_name(samples[0])}', and no longer "
            f"as '{row.was[:80]}'. Remove the row, or empty its 'was' if it still holds."
        )
    if row.action == "relabel" and composed(row.label) not in _class_numbers(targets):
        hint = suggest(row.label, targets.classes, most=20)
        return f"there is no class '{row.label[:80]}'. {hint}"
    return None


def _advice_on_name(name: str, names: SampleNames) -> str:
    known = list(names.by_name)
    if len(known) <= _MOST_NAMES_COMPARED and not name.startswith(("line ", "row ", "item ")):
        for nearest in get_close_matches(name, known, n=1, cutoff=0.8):
            return f"Did you mean '{nearest}'? If it is gone, remove the row."
    return f"Its samples have names from '{known[0]}' to '{known[-1]}'. Mend or remove the row."


def _found_again(row: StoredCorrection, names: SampleNames, targets: Targets) -> StoredCorrection:
    """A run's own row. Whether the data is still the run's is for its fingerprint to say."""
    is_inside = 0 <= row.position < len(targets.labels)
    if not is_inside or names.name(row.position) != row.sample:
        for index in names.find(row.sample)[:1]:
            row, is_inside = row._replace(position=index), True
    if not is_inside or (row.action == "relabel" and row.label not in _class_numbers(targets)):
        raise InputError(
            f"The run's corrections no longer fit its data, as for '{row.sample}'. Put the data "
            "back as it was, or start a new run.",
            KEY,
        )
    return row


def _class_numbers(targets: Targets) -> dict[str, int]:
    if not targets.one_class_each:
        return {}
    return {composed(name): number for number, name in enumerate(targets.classes)}


def _relabel(listing: Listing, rows: list[StoredCorrection]) -> None:
    targets = listing.targets
    number_of = _class_numbers(targets)
    source_labels, targets.labels = targets.labels, targets.labels.copy()
    for row in rows:
        targets.labels[row.position] = number_of[row.label]
    if isinstance(listing.store, TensorStore):  # Its batches take their targets from the items.
        listing.store.relabel(source_labels, targets.labels)


def _without(splits: Splits, excluded: list[int]) -> Splits:
    kept = Splits(*(samples[~np.isin(samples, excluded)] for samples in splits))
    for name, before, after in zip(SPLITS, splits, kept, strict=True):
        if len(before) and not len(after):
            raise InputError(
                f"The list of corrections excludes the whole {name} split. Remove some rows.", KEY
            )
    return kept
