"""What a source holds, before it is split: samples, labels and class names."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from workbench_core.backend.data.stores import JoinedStore, Store
from workbench_core.backend.data.targets.base import Targets
from workbench_core.errors import InputError

TRAIN, VAL, TEST = range(3)
SPLITS = ("train", "val", "test")
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VAL),
    **dict.fromkeys(("test", "testing"), TEST),
}

Progress = Callable[[str, int, int], None]
"""Told what is being done, how much is done, and the total or 0. It may raise `Cancelled`."""


def silent(doing: str, done: int, total: int) -> None:
    """The `Progress` of work that nobody watches."""


class Problem(NamedTuple):
    path: str
    reason: str


@dataclass
class Listing:
    store: Store
    classes: list[str]
    labels: np.ndarray
    splits: np.ndarray
    """TRAIN, VAL or TEST for each sample, as the source itself has it."""
    groups: list[str] | None = None
    """Each sample's value of `data.group_by`."""
    columns: list[str] = field(default_factory=list)
    """The names of the features, where they have names."""
    problems: list[Problem] = field(default_factory=list)
    """What was left out while listing."""
    warnings: list[str] = field(default_factory=list)
    targets: Targets | None = None
    """For every task but classification. `labels` are then all 0."""


def listing_of(
    store: Store, targets: Targets, splits: Sequence[int] | np.ndarray, **more: Any
) -> Listing:
    """For samples whose target is not one class."""
    labels, classes = np.zeros(len(store), np.int64), more.pop("classes", [])
    return Listing(store, classes, labels, np.array(splits, np.int8), targets=targets, **more)


def split_named(word: str) -> int | None:
    return _SPLIT_WORDS.get(word.strip().lower())


def split_within(*names: str) -> int | None:
    """The one split that names such as `training_set` and `instances_val2017` speak of."""
    words = (word for name in names for word in re.split(r"[\W\d_]+", name))
    splits = set(map(split_named, words)) - {None}
    return splits.pop() if len(splits) == 1 else None


def index_classes(names: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The sorted distinct names, and each given name's index among them.

    macOS stores accents and kana as separate characters, so names are compared composed.
    """
    spelled = {name: _printable(unicodedata.normalize("NFC", name)) for name in set(names)}
    classes = sorted(set(spelled.values()))
    if all(re.fullmatch(r"-?[0-9]{1,18}", name) for name in classes):
        classes.sort(key=int)
    place = {name: index for index, name in enumerate(classes)}
    return classes, np.array([place[spelled[name]] for name in names], np.int64)


def _printable(name: str) -> str:
    return name.encode("utf-8", "backslashreplace").decode()  # A name on disk may be any bytes.


def join(listings: list[Listing]) -> Listing:
    """One listing in which classes of the same name are the same class."""
    if len(listings) == 1:
        return listings[0]
    kinds = {
        (*part.store.header(0), *part.columns) if part.store.features else None for part in listings
    }
    if len(kinds) > 1:
        raise InputError("Only images, or tables with the same columns, can be joined.")
    if (targets := listings[0].targets) is not None:
        if type(targets) is not Targets:
            raise InputError("This task reads one source. Put the data together in one.")
        return listing_of(
            JoinedStore([part.store for part in listings]),
            targets,
            np.concatenate([part.splits for part in listings]),
            problems=[problem for part in listings for problem in part.problems],
        )
    classes, places = index_classes([name for part in listings for name in part.classes])
    starts = np.cumsum([0, *(len(part.classes) for part in listings)])
    grouped = all(part.groups is not None for part in listings)
    return Listing(
        JoinedStore([part.store for part in listings]),
        classes,
        np.concatenate(
            [places[start + p.labels] for start, p in zip(starts, listings, strict=False)]
        ),
        np.concatenate([part.splits for part in listings]),
        [group for part in listings for group in part.groups or ()] if grouped else None,
        listings[0].columns,
        [problem for part in listings for problem in part.problems],
        [warning for part in listings for warning in part.warnings],
    )
