"""Reads class folders of text files, which may lie within a folder for each split."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from workbench_core.backend.data.formats.folder_tree import contents_of, walk
from workbench_core.backend.data.formats.text import encoding_warnings, open_text, plain_suffix
from workbench_core.backend.data.problems import BadSample, problem
from workbench_core.backend.data.sources.folder_names import split_meant, split_mentioned
from workbench_core.backend.data.sources.texts.found import EMPTY, FoundTexts, tidied
from workbench_core.backend.data.splits import TRAIN, split_named
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import Ignored

_SUFFIXES = (".txt", ".text", ".md", ".rst", ".eml", ".html", ".htm")
_NO_CLASS = ("unsup", "unsupervised", "unlabelled", "unlabeled")
_MOST_WRAPPERS = 4
_UNDECODABLE_SHARE = 0.05
"""If more files than this cannot be decoded, the encoding is at fault, and not the files."""
_FILES_CHECKED_FOR_ENCODING = 50


class TextFile(NamedTuple):
    """One text of a class folder."""

    path: Path
    label: str
    split: int


def is_text_file(name: str) -> bool:
    """Collections of mail and news name their files by numbers, with no ending of letters."""
    suffix = plain_suffix(Path(name))
    is_numbered = suffix[1:].isdecimal() or len(suffix) > 8
    return suffix in _SUFFIXES or not suffix or is_numbered


def read_text_file(path: Path, encoding: str) -> str:
    """Raises `BadSample` if it is empty or does not open, and `InputError` if it is no text."""
    try:
        with open_text(path, encoding, "UTF-8 text") as file:
            text = tidied(file.read())
    except OSError as error:
        raise BadSample(f"cannot be read: {error.strerror}") from None
    if not text:
        raise BadSample(EMPTY)
    return text


def list_text_files(root: Path, found: FoundTexts) -> list[TextFile]:
    """The files of every class. Whatever else the folder holds is added to `found.ignored`."""
    root = _unwrapped(root)
    split_folders = _split_folders(root)
    if not split_folders:
        found.layout = "class folders of text files"
        return list(_files_of_classes(root, TRAIN, found))
    found.layout = "split folders that hold class folders of text files"
    folders, loose = contents_of(root)
    _ignore_loose(root, loose, found)
    files: list[TextFile] = []
    for name in folders:
        if name in split_folders:
            files += _files_of_classes(root / name, split_folders[name], found)
        else:
            found.ignored.append(Ignored(what=f"the folder {name}", reason="it names no split"))
    return files


def read_folders(
    files: list[TextFile], found: FoundTexts, options: DataOptions, progress: Progress
) -> None:
    """Adds the texts of those files to `found`."""
    if options.group_by:
        raise InputError("data.group_by needs every source to be a table.", "data.group_by")
    undecodable: list[InputError] = []
    for done, (path, label, split) in enumerate(files):
        if done % 500 == 0:
            progress("Reading the texts", done, len(files))
        try:
            found.add(read_text_file(path, options.encoding), str(path), label, split)
        except BadSample as error:
            found.problems.append(problem(path, error))
        except InputError as error:
            undecodable.append(error)
            found.problems.append(problem(path, reason_in(error, path)))
    if len(undecodable) > _UNDECODABLE_SHARE * len(files):
        raise undecodable[0]
    found.are_files = True
    found.files = [file.path for file in files]
    found.options_used = ("encoding",)
    for name in found.names[:_FILES_CHECKED_FOR_ENCODING]:
        if warnings := encoding_warnings(Path(name), options.encoding):
            found.warnings += warnings
            break


def reason_in(error: InputError, path: Path) -> str:
    """A message about a file, for a list that names the file already."""
    return "it" + str(error).removeprefix(str(path)).rstrip(".")


def _unwrapped(root: Path) -> Path:
    """An unpacked archive often has one folder, within which the classes or the splits lie."""
    for _ in range(_MOST_WRAPPERS):
        folders = contents_of(root).folders
        if len(folders) != 1 or not contents_of(root / folders[0]).folders:
            break
        root = root / folders[0]
    return root


def _split_folders(root: Path) -> dict[str, int]:
    """The split of each folder that is one. Without folders in it, `training` is a class."""
    splits = {}
    has_training_classes = False
    for name in contents_of(root).folders:
        has_classes = bool(contents_of(root / name).folders)
        split = split_mentioned(name) if has_classes else split_meant(name)
        if split is not None:
            splits[name] = split
            has_training_classes |= has_classes and split == TRAIN
    if has_training_classes:
        return splits
    if len(splits) > 1 and len(splits) == len(contents_of(root).folders):
        return splits  # They hold texts without classes, and are no classes themselves.
    return {}


def _files_of_classes(folder: Path, split: int, found: FoundTexts) -> Iterator[TextFile]:
    classes, loose = contents_of(folder)
    _ignore_loose(folder, loose, found)
    for label in classes:
        place = f"{folder.name}/{label}"
        names = list(walk(folder / label, "", found.problems))
        if label.lower() in _NO_CLASS:
            what = f"{counted(len(names), 'file')} in {place}"
            found.ignored.append(Ignored(what=what, reason="the folder holds unlabelled texts"))
            continue
        texts = [name for name in names if is_text_file(name)]
        if others := len(names) - len(texts):
            what = f"{counted(others, 'file')} in {place}"
            found.ignored.append(Ignored(what=what, reason="their endings are not those of texts"))
        for name in texts:
            inner, slash, _ = name.partition("/")
            own_split = split_named(inner) if slash else None  # As in spam/test/1.txt.
            yield TextFile(folder / label / name, label, own_split or split)


def _ignore_loose(folder: Path, files: list[str], found: FoundTexts) -> None:
    if files:
        what = f"{counted(len(files), 'file')} in {folder.name}, such as {files[0]}"
        found.ignored.append(Ignored(what=what, reason="only files in class folders are read"))
