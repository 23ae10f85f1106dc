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
from workbench_core.locations import user_folder
from workbench_core.spec.catalog import bundled
from workbench_core.spec.experiment.experiment import dump_toml
from workbench_core.spec.experiment.files import MAX_BYTES, decode, parse_toml
from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.spec.experiment.user_code import neighbours, split_reference
from workbench_core.store.outputs import creating

SUFFIX = ".lesson"
MOST_PACKED_BYTES = 2 * 2**30
_INNER, _FILES = "lesson.toml", "files"
_PATH_KEYS = ("source", "data.source", "pretrained", "plugins")


def load_lesson(source: str | os.PathLike[str]) -> Lesson:
    """The lesson in a file, or the bundled one of that name or number."""
    path, names = Path(source), bundled.lessons()
    if not path.is_file():
        numbers = {str(number): each for number, each in enumerate(names.values(), 1)}
        path = (names | numbers).get(str(source), path)
    try:
        with path.open("rb") as file:
            packed = file.read(2) == b"PK"
        inner = _unpacked(path) / _INNER if packed else path
        if inner.stat().st_size > MAX_BYTES:
            raise InputError("It is over 16 MiB, too large for a lesson. Check the path.")
        return Lesson.from_table(parse_toml(decode(inner.read_bytes())), inner.parent)
    except FileNotFoundError:
        hint = "Check the path." if path.suffix else suggest(str(source), names)
        raise InputError(f"There is no lesson '{source}'. {hint}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a lesson file.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _unpacked(path: Path) -> Path:
    """A folder in the cache, named by the archive's content."""
    with path.open("rb") as file:
        folder = (
            user_folder("cache") / "lessons" / hashlib.file_digest(file, "sha256").hexdigest()[:16]
        )
    if not (folder / _INNER).is_file():
        shutil.rmtree(folder, ignore_errors=True)
        try:
            with zipfile.ZipFile(path) as archive:
                archive.getinfo(_INNER)
                _check_size(sum(member.file_size for member in archive.infolist()))
                with creating(folder) as draft:
                    archive.extractall(draft)  # Which drops any .. and root from the names.
        except (
            zipfile.BadZipFile,
            zlib.error,
            LookupError,
            EOFError,
            RuntimeError,
            ValueError,
        ) as error:
            raise InputError(
                f"It is damaged, or no lesson ({first_line(error)}). Ask for the file again."
            ) from None
    return folder


def _check_size(size: int) -> None:
    if size > MOST_PACKED_BYTES:
        raise InputError(
            f"The lesson's files take {describe_bytes(size)}, and a lesson holds "
            f"{describe_bytes(MOST_PACKED_BYTES)}. Make it from a smaller sample of the data."
        )


def files_needed(lesson: Lesson) -> list[Path]:
    """The user's files that saving the lesson would put into it."""
    named = _named(lesson)
    for path in named:
        if not path.exists():
            raise InputError(f"The lesson needs {path}, which is not there. Put it back.")
    own_data = {
        (each.task, each.data.sources): each
        for each in lesson.experiments
        if any(Path(name).is_absolute() and not split_reference(name) for name in each.data.sources)
    }
    with closing(Service()) as service:
        read = {Path(file) for each in own_data.values() for file in service.ask("files", each)}
    imported = {each for file in lesson.python_files() for each in neighbours(file)}
    return sorted({path for path in named if path.is_file()} | read | imported)


def describe_files(files: list[Path]) -> str:
    size = describe_bytes(sum(file.stat().st_size for file in files))
    return (
        f"{len(files):,} of your files ({size}) from "
        f"{os.path.commonpath([f.parent for f in files])}"
    )


def save_lesson(
    lesson: Lesson, path: Path, replace: bool = False, files: list[Path] | None = None
) -> list[Path]:
    """One file that opens anywhere. Returns the `files_needed`, which went into it."""
    table, named = lesson.to_table(), _named(lesson)
    files = files_needed(lesson) if files is None else files
    _check_size(sum(file.stat().st_size for file in files))
    with creating(path, replace) as draft:
        if not files:
            draft.write_text(dump_toml(table), "utf-8")
            return []
        root = Path(os.path.commonpath([each.parent for each in (*named, *files)]))

        def inside(file: Path) -> str:
            return f"{_FILES}/{file.relative_to(root).as_posix()}"

        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr(_INNER, dump_toml(_with_paths(table, inside)))
            for file in files:
                archive.write(file, inside(file))
    return files


def _with_paths(tree: Any, change: Callable[[Path], str], key: str = "") -> Any:
    """An experiment's own files have absolute paths, which tells them from bundled names."""
    if isinstance(tree, dict):
        return {k: v if k == "arguments" else _with_paths(v, change, k) for k, v in tree.items()}
    if isinstance(tree, list):
        return [_with_paths(each, change, key) for each in tree]
    if key in _PATH_KEYS and isinstance(tree, str) and Path(tree).is_absolute():
        file, name = split_reference(tree) or (Path(tree), "")
        return change(file) + f":{name}" * bool(name)
    return tree


def _named(lesson: Lesson) -> set[Path]:
    named: set[Path] = set()

    def note(file: Path) -> str:
        named.add(file)
        return ""

    _with_paths(lesson.to_table(), note)
    return named
