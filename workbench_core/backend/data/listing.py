"""What a source holds before it is split, and how several sources are joined."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from workbench_core.backend.data.inputs.base import Inputs
from workbench_core.backend.data.stores import JoinedStore, Store
from workbench_core.backend.data.targets.base import Targets
from workbench_core.errors import InputError
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.reading import ColumnReading, Ignored
from workbench_core.spec.protocol.samples import Cell


@dataclass
class Listing:
    """What a reader found in one source."""

    store: Store
    inputs: Inputs
    """The kind of the samples. Its shape is chosen later, once all sources are listed."""
    targets: Targets
    splits: np.ndarray
    """TRAIN, VAL or TEST for each sample, as the source itself assigns them."""
    groups: list[str] | None = None
    """Each sample's value in the column `data.group_by`, or a group that the reader found."""
    problems: list[SampleProblem] = field(default_factory=list)
    """The files and rows that were left out."""
    warnings: list[str] = field(default_factory=list)
    options_used: tuple[str, ...] = ()
    """The options that apply to this source, of those that only some readers use.

    Setting any other of them draws a warning that it has no effect.
    """
    fitted_to: Callable[[np.ndarray], "Listing"] | None = None
    """Lists the source again for other training samples, if the reader learns from those."""
    encoded: Callable[["Listing", list["Listing"], np.ndarray], "Listing"] | None = None
    """Set if the samples cannot be read until the training split is known, as a table's cannot.

    It takes the joined listing, its parts and the training samples, and gives the final listing.
    """
    layouts: list[str] = field(default_factory=list)
    """A phrase for each source that says how it is laid out, such as "class folders"."""
    looks_like: str | None = None
    """The name of another task, if the source suits that one better than it does the reader's."""
    columns: list[ColumnReading] = field(default_factory=list)
    """The role of each column, if the source is a table."""
    notes: list[str] = field(default_factory=list)
    """Sentences on how the source was read. Whatever is doubtful belongs in `warnings`."""
    ignored: list[Ignored] = field(default_factory=list)
    """What the source holds that is not used, and is no fault. Faults belong in `problems`."""
    other_files: list[Path] = field(default_factory=list)
    """The files in or beside the source that were read, besides those of the store and targets."""
    cells_of: Callable[[int], list[Cell]] | None = None
    """Gives a sample's cells as its file has them, which are shown in place of its features."""
    identity_of: Callable[[int], bytes] | None = None
    """Tells apart samples that only look equal once read, as sentences with unknown words do."""
    choices: dict[str, str] = field(default_factory=dict)
    """What the reader chose for each `auto` that changes the samples, by its experiment key."""
    batch_size: int | None = None
    """That of the user's DataLoader, if the source is one."""


def join(listings: list[Listing]) -> Listing:
    """One listing with the samples of all, in order."""
    first = listings[0]
    if len(listings) == 1:
        return first
    if len({(type(part.inputs), part.inputs.join_key(part.store)) for part in listings}) > 1:
        raise InputError("Only images, or tables with the same columns, can be joined.")
    groups = None
    if all(part.groups is not None for part in listings):
        groups = [group for part in listings for group in part.groups or ()]
    return Listing(
        JoinedStore([part.store for part in listings]),
        first.inputs,
        first.targets.join([part.targets for part in listings]),
        np.concatenate([part.splits for part in listings]),
        groups,
        [each for part in listings for each in part.problems],
        [warning for part in listings for warning in part.warnings],
        tuple(name for part in listings for name in part.options_used),
        encoded=first.encoded,
        layouts=[layout for part in listings for layout in part.layouts],
        looks_like=first.looks_like,
        columns=first.columns,
        notes=[note for part in listings for note in part.notes],
        other_files=[file for part in listings for file in part.other_files],
        ignored=[each for part in listings for each in part.ignored],
    )
