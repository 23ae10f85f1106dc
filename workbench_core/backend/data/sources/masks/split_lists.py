"""Gives each pair its split, by its folders or by lists such as ImageSets/Segmentation/val.txt."""

from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from workbench_core.backend.data.sources.masks import names
from workbench_core.backend.data.sources.masks.pairing import Pair
from workbench_core.backend.data.splits import TRAIN, VAL, split_named

_FOLDERS_OF_LISTS = ("segmentation", "splits", "split", "lists", "list", "annotations", "imagesets")


class Splits(NamedTuple):
    """The split of each pair that has one, and the lists that say so."""

    of_pair: dict[Pair, int]
    lists: list[str]


def find_splits(root: Path, pairs: Sequence[Pair], other_files: Iterable[str]) -> Splits:
    """Folders come before lists. `other_files` are the source's files that are no images."""
    folders = [names.File.at(path).folder for pair in pairs for path in pair]
    shared = max(set.intersection(*({"", *names.with_parents(f)} for f in set(folders))), key=len)
    by_folder = {pair: _split_by_folder(pair, len(shared)) for pair in pairs}
    if all(split is None for split in by_folder.values()):
        datasets = {"", *names.with_parents(shared)}
        for lists in _lists_in(other_files, datasets):
            if listed := _by_lists(root, pairs, lists):
                return Splits(listed, list(lists.values()))
    return Splits({pair: split or TRAIN for pair, split in by_folder.items()}, [])


def _split_by_folder(pair: Pair, skipped: int) -> int | None:
    """The `skipped` first characters are a folder around all the data, which names no split."""
    splits = (names.split_of(path[skipped:].rpartition("/")[0]) for path in pair)
    return next((split for split in splits if split is not None), None)


def _lists_in(files: Iterable[str], datasets: set[str]) -> list[dict[int, str]]:
    """For each folder that has a list of training samples, the list of each split."""
    by_folder: dict[str, dict[int, str]] = {}
    for file in sorted(files):
        folder, _, name = file.rpartition("/")
        stem, _, suffix = name.casefold().rpartition(".")
        is_place = folder in datasets or folder.rpartition("/")[2].casefold() in _FOLDERS_OF_LISTS
        split = TRAIN if stem == "trainval" else split_named(stem)
        if suffix == "txt" and is_place and split is not None:
            by_folder.setdefault(folder, {}).setdefault(split, file)  # train.txt sorts first.
    complete = [folder for folder, lists in by_folder.items() if TRAIN in lists and len(lists) > 1]
    complete.sort(key=lambda folder: not folder.casefold().endswith("segmentation"))
    return [by_folder[folder] for folder in complete]


def _by_lists(root: Path, pairs: Sequence[Pair], lists: dict[int, str]) -> dict[Pair, int]:
    """Empty if the lists name less than half of the pairs, and so are about something else."""
    stems = {pair: PurePosixPath(pair.image).stem for pair in pairs}
    known = set(stems.values())
    if len(known) < len(stems):
        return {}
    split_of_stem = {}
    # A sample in two lists is held out, as it is if trainval.txt stands for train.txt.
    for split in sorted(lists, key=lambda split: (split == VAL, split)):
        for line in (root / lists[split]).read_text("utf-8-sig", "replace").splitlines():
            for text in (line.strip(), *line.split()[:1]):
                path = PurePosixPath(text.replace("\\", "/"))
                if stem := next((each for each in (path.name, path.stem) if each in known), None):
                    split_of_stem[stem] = split
                    break
    if 2 * len(split_of_stem) < len(pairs):
        return {}
    return {pair: split_of_stem[stem] for pair, stem in stems.items() if stem in split_of_stem}
