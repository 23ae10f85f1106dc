"""Takes the splits of class folders from lists beside them, such as Food-101's meta/test.txt."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from workbench_core.backend.data.formats.folder_tree import contents_of
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.sources.folder_names import split_mentioned
from workbench_core.backend.data.sources.labelled_files import LabelledFiles
from workbench_core.backend.data.splits import TRAIN
from workbench_core.spec.experiment.layer_names import list_names

_SUFFIXES = (".txt", ".csv", ".tsv")
_LARGEST_LIST = 2**27


def split_by_lists(labelled: LabelledFiles, folders: list[Path]) -> None:
    """Holds out the listed images, if `folders` have one list for each split, and they agree."""
    lists = list(_lists_in(folders))
    if len(lists) < 2:
        return
    index_of = _index_by_ending(labelled.names)
    listed = {file: found for file in lists if (found := _images_in(file, index_of))}
    splits = [split for file in listed if (split := split_mentioned(file.stem)) is not None]
    if TRAIN not in splits or len(splits) < 2:
        return
    names = list_names(map(labelled.images.name_of, listed), 3)
    overlap = sum(map(len, listed.values())) > len(set().union(*listed.values()))
    if overlap or len(set(splits)) < len(splits):
        labelled.warnings.append(
            f"The splits in {names} are not used. To use them, keep one list for each split, with "
            "no image in two."
        )
        return
    for split, indices in zip(splits, listed.values(), strict=True):
        for index in indices:
            labelled.splits[index] = split
    labelled.tables += listed
    labelled.splits_from = f"the splits of {names}"


def _lists_in(folders: list[Path]) -> Iterator[Path]:
    for folder in folders:
        for name in contents_of(folder).files:
            file = folder / name
            is_list = file.suffix.lower() in _SUFFIXES and split_mentioned(file.stem) is not None
            if is_list and file.stat().st_size <= _LARGEST_LIST:
                yield file


def _ending(path: str) -> str:
    """A list may leave out the suffix, and start its paths anywhere above the image's folder."""
    bare = posixpath.splitext(path)[0] if is_image_name(path) else path
    return "/".join(bare.split("/")[-2:])


def _index_by_ending(names: list[str]) -> dict[str, int]:
    """Each image's index by `folder/stem`, and by its file name, wherever that tells it apart."""
    indices = defaultdict(list)
    for index, name in enumerate(names):
        for key in (_ending(name), posixpath.basename(name)):
            indices[key].append(index)
    return {key: found[0] for key, found in indices.items() if len(found) == 1}


def _images_in(file: Path, index_of: dict[str, int]) -> set[int]:
    """The images that a file names, or none unless most of its lines name one."""
    lines = file.read_text("utf-8-sig", "replace").replace("\\", "/").strip().splitlines()
    found = set()
    for line in lines:
        cells = (cell.strip('" ') for cell in (*re.split(r"[,;\t]", line), *line.split()))
        keys = (_ending(cell) if "/" in cell else cell for cell in cells)
        found.add(next((index_of[key] for key in keys if key in index_of), -1))
    found.discard(-1)
    return found if len(found) >= len(lines) / 2 else set()
