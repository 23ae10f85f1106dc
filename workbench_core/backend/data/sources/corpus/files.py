"""Finds a corpus's text files, and the split that each belongs to."""

import codecs
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from workbench_core.backend.data.formats.folder_tree import walk
from workbench_core.backend.data.formats.sheet import is_parquet
from workbench_core.backend.data.formats.text import codec_for, open_bytes, plain_suffix
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.problems import first_problem, problem
from workbench_core.backend.data.sources.corpus.records import (
    USUAL_FIELDS,
    field_names,
    may_hold_records,
)
from workbench_core.backend.data.sources.folder_names import split_mentioned, subject_of
from workbench_core.backend.data.splits import TRAIN
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.reading import Ignored

WANTED = "UTF-8 text"
_BYTES_LOOKED_AT = 8192
_BINARY_STARTS = (b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x89PNG", b"\x89HDF")
_BINARY_SUFFIXES = (".bin", ".npy", ".pkl", ".pt", ".pyc", ".safetensors", ".bz2", ".xz", ".zst")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_MOST_CONTROL_SHARE = 0.02
_PROSE_SUFFIXES = (".txt", ".text", ".md", ".rst", ".tokens", ".raw")
_FILES_LOOKED_AT = 5
_MOST_DIGIT_SHARE = 0.1
_TABLE_SHARE = 0.8
_FEWEST_WORDS_OF_A_CLAUSE = 3
_ABOUT_THE_DATA = ("readme", "license", "licence", "copying", "dataset_info", "dataset_infos")
_NOT_TEXT, _EMPTY, _ABOUT = "not plain text", "empty", "about the data, and no part of it"


class TextFile(NamedTuple):
    path: Path
    split: int


@dataclass
class CorpusFiles:
    """What a source holds."""

    files: list[TextFile] = field(default_factory=list)
    """In the order of the splits, and within each in the order of their names."""
    ignored: list[Ignored] = field(default_factory=list)
    problems: list[SampleProblem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def holds_prose(source: Path) -> bool:
    """Whether a source is plainly a corpus, for a user who has chosen another task. It is quick."""
    if source.is_dir():
        names = [name for name in walk(source, "", []) if not _is_about_the_data(name)]
        paths = [source / name for name in names if plain_suffix(Path(name)) in _PROSE_SUFFIXES]
        if 2 * len(paths) <= len(names) or any(map(is_image_name, names)):
            return False
    else:
        paths = [source] if plain_suffix(source) in _PROSE_SUFFIXES else []
    try:
        return any(_is_mostly_words(path) for path in paths[:_FILES_LOOKED_AT])
    except InputError:
        return False


def _is_mostly_words(path: Path) -> bool:
    """Tables are saved as .txt too, and have many digits, or as many cells in each line."""
    if _unsuitable(path, "auto"):
        return False
    with open_bytes(path) as file:
        start = file.read(_BYTES_LOOKED_AT)
    digits = len(re.findall(rb"\d", start))
    lines = [line.strip() for line in start.splitlines()[:-1] if line.strip()]
    if 2 * sum(b"\t" in line for line in lines) > len(lines):
        return False
    for delimiter in (b",", b";", b"|"):
        counts = Counter(line.count(delimiter) for line in lines if _has_cells(line, delimiter))
        if len(lines) > 1 and max(counts.values(), default=0) >= _TABLE_SHARE * len(lines):
            return False
    return digits < _MOST_DIGIT_SHARE * len(start)


def _has_cells(line: bytes, delimiter: bytes) -> bool:
    """In prose a space follows each comma, and there are several words between two of them."""
    parts = [part for part in line.split(delimiter) if part]
    if len(parts) < 2:
        return False
    is_spaced = all(part.startswith(b" ") for part in parts[1:])
    return not is_spaced or len(line.split()) < _FEWEST_WORDS_OF_A_CLAUSE * len(parts)


def holds_documents(source: Path, options: DataOptions) -> bool:
    """Whether a source's records have a text and no class, as a published corpus's do."""
    paths = [source]
    if source.is_dir():
        paths = [source / name for name in walk(source, "", []) if not _is_about_the_data(name)]
    if not paths or not all(path.is_file() and may_hold_records(path) for path in paths):
        return False
    try:
        names = {name.lower() for name in field_names(paths[0], options)}
    except InputError:
        return False
    # Only a table should have to import pyarrow.
    from workbench_core.backend.data.sources.texts.columns import LABEL_NAMES

    return not names.isdisjoint(USUAL_FIELDS) and names.isdisjoint(LABEL_NAMES)


def find_files(source: Path, encoding: str) -> CorpusFiles:
    """Raises `InputError` if the source has no text."""
    if not source.is_dir():
        if reason := _unsuitable(source, encoding):
            raise InputError(f"{source} is {reason}. Name a text file, or a folder of them.")
        return CorpusFiles([TextFile(source, TRAIN)])
    found = CorpusFiles()
    by_reason: dict[str, list[str]] = defaultdict(list)
    for name in walk(source, "", found.problems):
        try:
            by_reason[_unsuitable(source / name, encoding)].append(name)
        except OSError as error:
            found.problems.append(problem(source / name, f"cannot be read: {error.strerror}"))
    names = by_reason.pop("", [])
    if not names:
        raise InputError(
            f"{source} has no file with any text. Name a text file, or a folder of them."
            + first_problem(found.problems)
        )
    about = [name for name in names if _is_about_the_data(name)]
    if 0 < len(about) < len(names):
        by_reason[_ABOUT] = about
        names = [name for name in names if not _is_about_the_data(name)]
    if len(by_reason.get(_NOT_TEXT, ())) > len(names):
        found.warnings.append(
            f"Most files in {source} are not plain text, and are left out. The model is trained "
            f"only on {list_names(names, 3)}."
        )
    for reason, left_out in by_reason.items():
        found.ignored.append(Ignored(what=list_names(left_out, 3), reason=reason))
    files = map(TextFile, (source / name for name in names), _splits_of(names))
    found.files = sorted(files, key=lambda file: file.split)
    return found


def _is_about_the_data(name: str) -> bool:
    return name.lower().partition(".")[0] in _ABOUT_THE_DATA


def _unsuitable(path: Path, encoding: str) -> str:
    """Why a file is no part of a corpus, or "" if it is."""
    path.stat()  # A link that leads nowhere is a fault, and not merely something else than text.
    if not path.is_file() or is_image_name(path.name) or plain_suffix(path) in _BINARY_SUFFIXES:
        return _NOT_TEXT
    if is_parquet(path):
        return ""
    with open_bytes(path) as file:
        start = file.read(_BYTES_LOOKED_AT)
    if start.startswith(_BINARY_STARTS):
        return _NOT_TEXT
    codec = codec_for(start[:200], path, encoding, WANTED)
    text = codecs.getincrementaldecoder(codec)("replace").decode(start)
    if len(start) < _BYTES_LOOKED_AT and not text.strip():
        return _EMPTY
    # Almost any bytes can be read as UTF-16, so without a mark its line breaks must show.
    is_unmarked = encoding == "auto" and codec in ("utf-16-le", "utf-16-be")
    if is_unmarked and (not re.search(r"[\n ]", text) or "\N{REPLACEMENT CHARACTER}" in text):
        return _NOT_TEXT
    return _NOT_TEXT if len(_CONTROL.findall(text)) > _MOST_CONTROL_SHARE * len(text) else ""


def _splits_of(names: list[str]) -> list[int]:
    """The split of each file, by its own name or that of a folder above it.

    `val.txt` and `test/` say nothing else, and always count. `wiki.valid.txt` counts only beside
    the like of `wiki.train.txt`, so that `a_test_of_courage.txt` is trained on.
    """
    mentions = [_mentions_in(name) for name in names]
    trained = {subject for each in mentions for subject, split in each if split == TRAIN}
    splits = [
        next((split for subject, split in each if not subject or subject in trained), TRAIN)
        for each in mentions
    ]
    return splits if TRAIN in splits else [TRAIN] * len(names)


def _mentions_in(name: str) -> list[tuple[str, int]]:
    """For each part of a path that mentions a split: its other words, and the split."""
    path = PurePosixPath(name.removesuffix(".gz"))
    own_name = path.name if split_mentioned(path.suffix) is not None else path.stem
    parts = (re.sub(r"\d+-of-\d+", "", part) for part in (*path.parent.parts, own_name))
    return [
        (subject_of(part), split) for part in parts if (split := split_mentioned(part)) is not None
    ]
