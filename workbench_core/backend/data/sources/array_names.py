"""Finds the samples and labels among a source's arrays, by the arrays' names."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from workbench_core.backend.data.formats.array_files import SUFFIXES, StoredArray, arrays_in
from workbench_core.backend.data.formats.folder_tree import contents_of
from workbench_core.backend.data.splits import SPLITS, TEST, TRAIN, split_named, split_within
from workbench_core.errors import InputError
from workbench_core.spec.experiment.layer_names import list_names

Role = Literal["samples", "labels", "classes"]

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("x", "image", "images", "data", "inputs", "features", "arr0"), "samples"),
    **dict.fromkeys(("y", "label", "labels", "target", "targets", "arr1"), "labels"),
    **dict.fromkeys(("classes", "classnames", "labelnames", "targetnames"), "classes"),
}
"""What an array holds, by its name without punctuation and without the word for its split."""
_OTHER_SAMPLES = ("samples", "imgs", "signals", "tokens", "tokenids", "inputids", "sequences")
"""Names that mean the samples only if no array has a name from `_ROLES` for them."""
_WORD_BREAK = r"[^a-z0-9]+|(?<=^[xy])(?=train|val|test)|(?:(?<=train)|(?<=test))(?=[xy]$)"
"""Where an array's name is split into words: at punctuation, and inside `xtrain` or `testy`."""
_MOST_NAMED = 12
_MOST_FILES = 24
"""A folder with more files of arrays than this holds something else, such as one per sample."""


class SplitArrays(NamedTuple):
    split: int
    samples: StoredArray
    labels: StoredArray


class NamedArrays(NamedTuple):
    """What the arrays of a source are for."""

    splits: list[SplitArrays]
    classes: StoredArray | None
    unused: list[str]


def files_of_arrays(source: Path) -> list[Path]:
    """The source itself, or the files of a folder that are named as samples, labels or splits.

    If a file holds one array, as an NPY file does, its labels and its other splits lie beside it.
    """
    if source.is_file() and len(arrays_in(source)) != 1:
        return [source]
    folder = source if source.is_dir() else source.parent
    files = [folder / name for name in contents_of(folder).files if name.lower().endswith(SUFFIXES)]
    named = [file for file in files if _parse_file_name(file) is not None]
    if source.is_dir():
        named = named or [file for file in files if split_within(file.stem) is not None]
        return named if len(files) <= _MOST_FILES else []
    own = _parse_file_name(source)
    if own is None:
        return [source]
    return [file for file in named if (name := _parse_file_name(file)) and name[0] == own[0]]


def _parse_file_name(file: Path) -> tuple[str, str] | None:
    """Splits a name such as `digits_x_train` into the data set's name and the array's."""
    words = _words(file.stem)
    of_split = [word for word in words if split_named(word) is not None]
    others = [word for word in words if word not in of_split]
    for role_words in (others[-2:], others[-1:], others[:1]):
        if "".join(role_words) in (*_ROLES, *_OTHER_SAMPLES):
            rest = [word for word in others if word not in role_words]
            return "_".join(rest), "_".join([*role_words, *of_split])
    return None


def _words(name: str) -> list[str]:
    return [word for word in re.split(_WORD_BREAK, name.lower()) if word not in ("set", "")]


def arrays_of(source: Path) -> dict[str, StoredArray]:
    """Every array by its name. A file's only array is named after the file."""
    files = files_of_arrays(source)
    if files == [source]:
        return {name or source.stem: array for name, array in arrays_in(source).items()}
    arrays: dict[str, StoredArray] = {}
    for file in files:
        inside = _named_after_file(file)
        if not inside or inside.keys() & arrays.keys():
            raise InputError(
                f"{file.parent} holds more than one set of arrays. Name one file, such as "
                f"{file.name}, as the source."
            )
        arrays |= inside
    return arrays


def _named_after_file(file: Path) -> dict[str, StoredArray]:
    """The only array of `x_train.npy`, or the arrays of `train.npz` as `train/x` and `train/y`."""
    inside = arrays_in(file)
    if len(inside) == 1 and (parsed := _parse_file_name(file)):
        return {parsed[1]: next(iter(inside.values()))}
    split = split_within(file.stem)
    if split is None:
        return {}
    return {f"{SPLITS[split]}/{name}": array for name, array in inside.items()}


def find_arrays(source: Path) -> NamedArrays:
    """Raises `InputError` unless the training and validation samples have labels."""
    arrays = arrays_of(source)
    found, unused = _by_split_and_role(source, arrays)
    splits = []
    for split in sorted({TRAIN, *(split for split, role in found if role == "samples")}):
        samples, labels = found.get((split, "samples")), found.get((split, "labels"))
        if samples is not None and labels is not None:
            splits.append(SplitArrays(split, arrays[samples], arrays[labels]))
        elif split == TEST and samples is not None:
            unused.append(samples)
        else:
            raise InputError(
                f"{source} needs {SPLITS[split]} samples and labels, in arrays or NPY files named "
                "x and y, images and labels, or x_train and y_train. It has: "
                f"{list_names(arrays, _MOST_NAMED)}."
            )
    classes = found.get((TRAIN, "classes"))
    return NamedArrays(splits, arrays[classes] if classes else None, unused)


def samples_among(arrays: dict[str, StoredArray], source: Path) -> list[StoredArray]:
    """The arrays of samples in a file that may have no labels."""
    if len(arrays) == 1:
        return list(arrays.values())
    found, _ = _by_split_and_role(source, arrays)
    return [arrays[name] for (_, role), name in sorted(found.items()) if role == "samples"]


def _by_split_and_role(
    source: Path, arrays: dict[str, StoredArray]
) -> tuple[dict[tuple[int, Role], str], list[str]]:
    """The names of the arrays that are understood, and those of the others."""
    parsed = {}
    for name in arrays:
        words = _words(name)
        split = next((each for each in map(split_named, words) if each is not None), TRAIN)
        parsed[name] = split, "".join(word for word in words if split_named(word) is None)
    roles = _ROLES
    if not any(_ROLES.get(word) == "samples" for _, word in parsed.values()):
        roles = _ROLES | dict.fromkeys(_OTHER_SAMPLES, "samples")
    found: dict[tuple[int, Role], str] = {}
    unused = []
    for name, (split, word) in parsed.items():
        role = roles.get(word)
        if role is None:
            unused.append(name)
        elif (split, role) in found:
            raise InputError(f"{source} has '{name}' and other {role} beside it. Keep one array.")
        else:
            found[split, role] = name
    return found, unused
