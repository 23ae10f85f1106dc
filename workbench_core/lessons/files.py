"""Reads and writes lesson files: TOML, or a ZIP archive of that and the files that it names."""

import hashlib
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from workbench_core.client.service import Service
from workbench_core.errors import InputError, first_line, suggest
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.markup import picture_files
from workbench_core.lessons.vocabulary import check_words
from workbench_core.locations import user_folder
from workbench_core.spec.catalog import bundled
from workbench_core.spec.experiment.experiment import dump_toml
from workbench_core.spec.experiment.files import MAX_BYTES, decode, parse_toml
from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.spec.experiment.model_folders import files_in, split_folder
from workbench_core.spec.experiment.user_code import neighbours, split_reference
from workbench_core.spec.protocol.data import DataFilesRequest
from workbench_core.store.outputs import creating

SUFFIX = ".lesson"
MOST_PACKED_BYTES = 2 * 2**30
_TOML_NAME = "lesson.toml"
_FILES_FOLDER = "files"
_PATH_KEYS = (
    "source",
    "data.source",
    "collate",
    "data.collate",
    "tokenizer",
    "data.tokenizer",
    "pretrained",
    "plugins",
    "optimizer",
    "train.optimizer",
    "teacher",
)
"""The keys whose values may be the paths of a user's files."""
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, LookupError, EOFError, RuntimeError, ValueError)


def load_lesson(source: str | os.PathLike[str]) -> Lesson:
    """The lesson in a file, or the bundled one of that name or number."""
    path = Path(source)
    names = bundled.lessons()
    if not path.is_file():
        numbers = {str(number): names[name] for name, number in bundled.lesson_numbers().items()}
        path = (names | numbers).get(str(source), path)
    try:
        with path.open("rb") as file:
            is_archive = file.read(2) == b"PK"
        toml_file = _unpack(path) / _TOML_NAME if is_archive else path
        if toml_file.stat().st_size > MAX_BYTES:
            raise InputError("It is over 16 MiB, too large for a lesson. Check the path.")
        table = parse_toml(decode(toml_file.read_bytes()))
        lesson = Lesson.from_table(table, toml_file.parent.absolute())
        check_words(lesson)
        return lesson
    except FileNotFoundError:
        hint = "Check the path." if path.suffix else suggest(str(source), names)
        raise InputError(f"There is no lesson '{source}'. {hint}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a lesson file.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _unpack(path: Path) -> Path:
    """Unpacks an archive, once, into a cache folder that is named after its content."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    folder = user_folder("cache") / "lessons" / digest[:16]
    if not (folder / _TOML_NAME).is_file():
        shutil.rmtree(folder, ignore_errors=True)
        try:
            with zipfile.ZipFile(path) as archive:
                archive.getinfo(_TOML_NAME)
                _check_size(sum(member.file_size for member in archive.infolist()))
                with creating(folder) as temporary:
                    archive.extractall(temporary)  # It keeps every member inside the folder.
        except _ARCHIVE_ERRORS as error:
            raise InputError(
                f"It is damaged, or is not a lesson ({first_line(error)}). Ask for the file again."
            ) from None
    return folder


def _check_size(size: int) -> None:
    if size > MOST_PACKED_BYTES:
        raise InputError(
            f"The lesson's files take {describe_bytes(size)}, and a lesson holds at most "
            f"{describe_bytes(MOST_PACKED_BYTES)}. Make it from a smaller sample of the data."
        )


def files_needed(lesson: Lesson) -> list[Path]:
    """The user's data, weights and code that saving the lesson would put into it."""
    named = _named_paths(lesson)
    for path in named:
        if not path.exists():
            raise InputError(f"The lesson needs {path}, which is not there. Put it back.")
    files = {path for path in named if path.is_file()}
    with_own_data = {
        (experiment.task, experiment.data.sources): experiment
        for experiment in lesson.experiments
        if any(_is_users_data(source) for source in experiment.data.sources)
    }
    with closing(Service()) as service:
        for experiment in with_own_data.values():
            files.update(service.ask(DataFilesRequest(experiment)))
    for experiment in lesson.experiments:
        for model in experiment.models.values():
            if model.folder is not None:
                files.update(files_in(model.folder))
    for python_file in lesson.python_files():
        files.update(neighbours(python_file))
    return sorted(files)


def _is_users_data(source: str) -> bool:
    """Whether a source is a file or folder of data, rather than a bundled name or Python code."""
    return Path(source).is_absolute() and not split_reference(source)


def describe_files(files: list[Path]) -> str:
    size = describe_bytes(sum(file.stat().st_size for file in files))
    folder = os.path.commonpath([file.parent for file in files])
    return f"{len(files):,} of your files ({size}) from {folder}"


def save_lesson(
    lesson: Lesson, path: Path, replace: bool = False, files: list[Path] | None = None
) -> list[Path]:
    """Writes one file that opens on any machine, and returns the user's files that went into it.

    A caller that already has the result of `files_needed` can pass it as `files`. With an empty
    list, the lesson names them where they are on this machine. Its pictures always go in.
    """
    table = lesson.to_table()
    named = _named_paths(lesson)
    if files is None:
        files = files_needed(lesson)
    members = picture_files(lesson)
    if files:
        root = Path(os.path.commonpath([each.parent for each in (*named, *files)]))

        def name_in_archive(file: Path) -> str:
            return f"{_FILES_FOLDER}/{file.relative_to(root).as_posix()}"

        table = _map_paths(table, name_in_archive)
        members |= {name_in_archive(file): file for file in files}
    _check_size(sum(file.stat().st_size for file in members.values()))
    with creating(path, replace) as temporary:
        if members:
            _write_archive(temporary, dump_toml(table), members)
        else:
            temporary.write_text(dump_toml(table), "utf-8")
    return files


def _write_archive(path: Path, toml_text: str, members: dict[str, Path]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr(_TOML_NAME, toml_text)
        for name, file in members.items():
            archive.write(file, name)


def _map_paths(tree: Any, change: Callable[[Path], str], key: str = "") -> Any:
    """A copy of a TOML tree in which `change` has replaced the path of each of the user's files.

    Those paths are absolute, which tells them from bundled names. A model's `arguments` are the
    user's own keys, so they are left alone.
    """
    if isinstance(tree, dict) and key == "own_code":
        return {role: _map_paths(reference, change, "source") for role, reference in tree.items()}
    if isinstance(tree, dict):
        return {
            name: value if name == "arguments" else _map_paths(value, change, name)
            for name, value in tree.items()
        }
    if isinstance(tree, list):
        return [_map_paths(each, change, key) for each in tree]
    if key in _PATH_KEYS and isinstance(tree, str) and (parts := split_folder(tree)):
        prefix, folder = parts
        return f"{prefix}./{change(Path(folder))}"
    if key in _PATH_KEYS and isinstance(tree, str) and Path(tree).is_absolute():
        file, name = split_reference(tree) or (Path(tree), "")
        return f"{change(file)}:{name}" if name else change(file)
    return tree


def _named_paths(lesson: Lesson) -> set[Path]:
    """The user's files and folders that the lesson names."""
    paths: set[Path] = set()

    def collect(path: Path) -> str:
        paths.add(path)
        return str(path)

    _map_paths(lesson.to_table(), collect)
    return paths
