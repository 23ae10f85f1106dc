"""Works out a table's header, and what each of its columns is for."""

import re
from collections import Counter
from dataclasses import dataclass

from workbench_core.backend.data.images import SUFFIXES
from workbench_core.backend.data.sources.numbers import looks_numeric
from workbench_core.backend.data.sources.sheet import Sheet
from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment.data_options import DataOptions

_LABEL = ("label", "class", "classname", "target", "labels")
_PERHAPS_LABEL = ("category", "species", "y")
_VALUE = ("target", "y", "label")
_PATH = ("path", "filepath", "imagepath", "filename", "file", "image", "imagename", "img", "fname")
_ID = ("id", "imageid", "fileid", "name", "index", "unnamed0", "")
_SPLIT = ("split", "subset", "set", "partition")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _is_image(cell: str) -> bool:
    return cell.lower().endswith(SUFFIXES)


@dataclass(frozen=True)
class Columns:
    names: list[str]
    first_row: int
    label: int
    guessed: bool
    """Nothing but its place or its kind of values says that `label` is the class."""
    path: int | None
    """A column that is known to hold image files."""
    ids: list[int]
    """Columns that number or name the rows, and so may be file names without their ending."""
    split: int | None
    group: int | None
    features: list[int]


def find_columns(sheet: Sheet, options: DataOptions, numeric: bool = False) -> Columns:
    """With `numeric`, the label is a value to predict, and by custom the last column."""
    names, first_row = _header(sheet, options)
    body = [row for row in sheet.rows[first_row : first_row + 50] if len(row) <= len(names)]
    plain = [_plain(name) for name in names]

    def asked(key: str, name: str) -> int:
        if name in names:
            return names.index(name)
        if _plain(name) and _plain(name) in plain:
            return plain.index(_plain(name))
        if name.isdecimal() and 1 <= int(name) <= len(names):
            return int(name) - 1
        raise InputError(f"{sheet.path} has no column '{name}'. {suggest(name, names)}", key)

    ignored = [asked("data.ignore_columns", name) for name in options.ignore_columns]
    group = asked("data.group_by", options.group_by) if options.group_by else None
    usable = [c for c in range(len(names)) if c not in ignored]

    def named(words: tuple[str, ...], among: list[int] = usable) -> int | None:
        return next((c for word in words for c in among if plain[c] == word), None)

    pictures = [c for c in usable if any(_is_image(row[c]) for row in body if c < len(row))]
    path = pictures[0] if len(pictures) == 1 else named(_PATH, pictures or usable)
    if options.path_column != "auto":
        path = asked("data.path_column", options.path_column)
    elif pictures and path is None:
        raise InputError(
            f"{sheet.path} has several columns of images. Set data.path_column to one of: "
            f"{', '.join(names[c] for c in pictures)}.",
            "data.path_column",
        )
    split = named(_SPLIT)
    ids = [c for c in usable if plain[c] in _ID and first_row and c != group]
    free = [c for c in usable if c not in (path, group, split, *pictures, *ids)]
    guessed = False
    if options.label_column != "auto":
        label = asked("data.label_column", options.label_column)
    elif (found := named(_VALUE if numeric else _LABEL)) is not None or (
        found := named(() if numeric else _PERHAPS_LABEL, free if path is not None else free[-1:])
    ) is not None:
        label = found
    elif numeric and free:
        label, guessed = free[-1], len(free) > 1
    else:
        label = _guess_label(sheet, names, body, free, has_paths=path is not None)
        guessed = True
    ids, features = ([c for c in columns if c != label] for columns in (ids, free))
    return Columns(names, first_row, label, guessed, path, ids, split, group, features)


def _header(sheet: Sheet, options: DataOptions) -> tuple[list[str], int]:
    """The column names, and the index of the first row of data."""
    rows = sheet.rows
    known = {*_LABEL, *_PERHAPS_LABEL, *_PATH, _plain(options.label_column)} - {"auto", ""}
    known = {name for name in known if not name.isdecimal()}
    for index, row in enumerate(rows[:10]):
        if any(map(_is_image, row)):
            break
        if known & set(map(_plain, row)) and len(row) >= sheet.width - 1:
            return _padded(row, sheet), index + 1
        if sum(map(looks_numeric, row)) > len(row) / 2:
            break
    first, below = rows[0], rows[1:50]
    counts_up = first[:-1] == [str(n) for n in range(len(first) - 1)] and len(first) > 2
    repeats = any(cell == row[c] for row in below for c, cell in enumerate(first[: len(row)]))
    # Columns named by wavelength or year: only the last name is a word, and unlike the labels
    # below it, it never comes again.
    lasts = Counter(row[-1] for row in rows)
    lone_word = lasts[first[-1]] == 1 and not looks_numeric(first[-1])
    others = [name for name in lasts if name != first[-1]]
    unlike = all(map(looks_numeric, others)) or all(lasts[name] > 2 for name in others)
    if lone_word and others and unlike and not any(map(_is_image, first)):
        return _padded(first, sheet), 1
    if counts_up or not (any(map(_is_image, first)) or any(map(looks_numeric, first)) or repeats):
        return _padded(first, sheet), 1
    return [f"column {number + 1}" for number in range(sheet.width)], 0


def _padded(header: list[str], sheet: Sheet) -> list[str]:
    if len(header) < sheet.width:
        raise InputError(
            f"{sheet.path} has {len(header)} column names but rows of {sheet.width} cells. Name "
            "every column; with decimal commas, separate the columns by semicolons."
        )
    return header


def _guess_label(
    sheet: Sheet, names: list[str], body: list[list[str]], free: list[int], has_paths: bool
) -> int:
    """The only candidate, the only column of text, or by custom a table of numbers' last."""
    text = [c for c in free if not any(looks_numeric(row[c]) for row in body if c < len(row))]
    for candidates in (free, text):
        if len(candidates) == 1:
            return candidates[0]
    last = [row[free[-1]] for row in body if free and free[-1] < len(row)]
    if last and not text and not has_paths and all(re.fullmatch(r"-?\d+(\.0*)?", c) for c in last):
        return free[-1]
    raise InputError(
        f"Cannot tell which column of {sheet.path} holds the class. Set data.label_column to "
        f"one of: {', '.join(names[:20])}.",
        "data.label_column",
    )
