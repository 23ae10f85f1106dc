"""Reads the tables that lie beside a folder's images and label them, as on Kaggle."""

import posixpath
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats.folder_tree import contents_of
from workbench_core.backend.data.formats.sheet import is_table
from workbench_core.backend.data.images import SUFFIXES
from workbench_core.backend.data.listing import Listing, join
from workbench_core.backend.data.sources.folder_names import split_meant, split_mentioned
from workbench_core.backend.data.sources.image_files import ImageFiles
from workbench_core.backend.data.splits import TEST, TRAIN
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import Ignored

ReadTable = Callable[[Path, DataOptions, Progress], Listing]
"""Reads one table as a task needs it."""

_DEEPEST = 4
_MOST_TABLES = 12


def tables_in(folder: Path, depth: int = _DEEPEST) -> list[Path]:
    """The tables that may hold labels: in the folder, in its splits, and in a lone subfolder."""
    folders, files = contents_of(folder)
    tables = [folder / name for name in files if _may_hold_labels(folder / name)]
    for name in folders:
        if depth and (len(folders) == 1 or split_mentioned(name) is not None):
            tables += tables_in(folder / name, depth - 1)
    return tables


def _may_hold_labels(file: Path) -> bool:
    """Kaggle's sample submission has labels too, but they are made up."""
    if not is_table(file) or "submission" in file.name.lower():
        return False
    if file.suffix.lower() != ".txt":
        return True
    with file.open("rb") as text:  # Most text files are prose, or the boxes of one image.
        start = text.read(4096).lower()
    return any(suffix.encode() in start for suffix in SUFFIXES)


def split_of_table(table: Path, root: Path) -> int | None:
    """The split that the table's own name mentions, or else the nearest of its folders."""
    splits = map(split_mentioned, reversed(table.relative_to(root).parts))
    return next((split for split in splits if split is not None), None)


def read_tables(
    root: Path, options: DataOptions, progress: Progress, read_table: ReadTable
) -> Listing:
    """The images that the folder's tables label. Raises `InputError` if no table labels any."""
    tables = sorted(tables_in(root), key=lambda table: split_of_table(table, root) or TRAIN)
    if not tables or len(tables) > _MOST_TABLES:
        how_many = f"{len(tables):,} tables" if tables else "no table"
        raise InputError(f"{root} holds {how_many}. Name the table of labels as the source.")
    parts: dict[Path, Listing] = {}
    refusals: dict[Path, InputError] = {}
    for table in tables:
        try:
            part = read_table(table, options, progress)
            _check_suits(table, part, next(iter(parts.values()), part))
        except InputError as error:
            refusals[table] = error
        else:
            parts[table] = replace(part, splits=_splits(table, part, root))
    if not parts:
        raise refusals[tables[0]]
    labelled = _labelled_images(parts)
    joined = join(list(parts.values()))
    images = ImageFiles(root, progress)
    names = [images.name_of(table) for table in parts]
    listing = replace(
        joined,
        layouts=[f"images, with their labels in {' and '.join(names)}"],
        other_files=list(parts),
    )
    for table, refusal in refusals.items():
        listing.ignored.append(Ignored(what=images.name_of(table), reason=str(refusal).rstrip(".")))
        if split_of_table(table, root) not in (None, TEST):
            listing.warnings.append(f"{table.name} is not used. {refusal}")
    _note_unlabelled(listing, images, labelled)
    images.other_files -= {images.name_of(table) for table in tables}
    listing.ignored += images.ignored_files()
    return listing


def _check_suits(table: Path, part: Listing, first: Listing) -> None:
    """A test table has no labels, so another of its columns could be mistaken for them."""
    if not part.inputs.are_images:
        raise InputError(f"{table} names no images. To train on its rows, name it as the source.")
    if _label_columns(part) != _label_columns(first):
        raise InputError(f"It lacks the labels' column '{', '.join(_label_columns(first))}'.")


def _label_columns(listing: Listing) -> list[str]:
    return [column.name for column in listing.columns if column.role == "label"]


def _splits(table: Path, part: Listing, root: Path) -> np.ndarray:
    """A column of the table decides; else the table's name; else the folder of each image."""
    if any(column.role == "split" for column in part.columns):
        return part.splits
    if (split := split_of_table(table, root)) is not None:
        return np.full_like(part.splits, split)
    folders = [file.parent for file in part.store.files()]
    split_in = {folder: _split_of_folder(folder, root) for folder in set(folders)}
    splits = np.array([split_in[folder] for folder in folders], np.int8)
    return splits if TRAIN in splits else part.splits


def _split_of_folder(folder: Path, root: Path) -> int:
    names = folder.relative_to(root).parts if folder.is_relative_to(root) else ()
    return next((split for split in map(split_meant, names) if split is not None), TRAIN)


def _labelled_images(parts: dict[Path, Listing]) -> set[Path]:
    """Raises `InputError` if two tables label mostly the same images, as two versions would."""
    table_of: dict[Path, Path] = {}
    for table, part in parts.items():
        files = set(part.store.files())
        shared = files & table_of.keys()
        if len(shared) > len(files) / 2:
            other = table_of[min(shared)]
            raise InputError(
                f"{other} and {table} label the same images. Name the right one as the source."
            )
        table_of |= dict.fromkeys(files, table)
    return set(table_of)


def _note_unlabelled(listing: Listing, images: ImageFiles, labelled: set[Path]) -> None:
    unlabelled = (name for name in images.below(images.root) if images.root / name not in labelled)
    by_folder = Counter(posixpath.dirname(name).partition("/")[0] for name in unlabelled)
    for folder, count in by_folder.items():
        what = f"{counted(count, 'image')} in {folder or images.root.name}"
        listing.ignored.append(Ignored(what=what, reason="no table gives them a label"))
    if by_folder:
        listing.warnings.append(
            f"No table gives a label to {counted(by_folder.total(), 'image')}, so they are left "
            "out."
        )
