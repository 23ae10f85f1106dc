"""Runs the Python code that an experiment names, once the user trusts it and what it imports."""

import hashlib
import importlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from workbench_core.errors import InputError, first_line, suggest
from workbench_core.spec.catalog.snippets import Snippet, import_class, load_class
from workbench_core.spec.experiment.own_code import importer
from workbench_core.spec.experiment.own_code.layout import (
    imported_files,
    layout_of,
    neighbours,
    project_files,
)
from workbench_core.spec.experiment.own_code.modules import (
    INIT,
    NEVER_HIDDEN,
    imports_of,
    installed_folders,
    is_file,
    is_library,
    module_file,
)
from workbench_core.spec.experiment.own_code.references import (
    absolute,
    absolute_reference,
    split_reference,
)

__all__ = ["absolute", "absolute_reference", "neighbours", "split_reference"]

trusted: set[str] = set()
"""Digests of the file contents that may run. A parent hands its set to its workers."""
_IMPORT_ONLY = "import:"
"""Marks the digest of a file that trusted code may import, but that no experiment may name."""


class UntrustedCode(InputError):
    """A file was about to run that the user has not trusted as it is now."""


def digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()


def read_source(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        if not path.is_absolute() and path.suffix != ".py":
            raise InputError(
                f"There is no Python module '{path}' beside the experiment, in the current folder "
                "or installed. Check the name, or name its file, as in folder/file.py:Name."
            ) from None
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def digest_with_imports(path: Path) -> str:
    """Changes when the file does, or any file of the user's that it may import."""
    return digest("".join(digest(read_source(file)) for file in (path, *neighbours(path))).encode())


def digests_of(sources: Iterable[str]) -> tuple[str, ...]:
    """The `digest_with_imports` of those sources that are references to existing code."""
    files = (reference[0] for reference in map(split_reference, sources) if reference)
    return tuple(digest_with_imports(file) for file in files if is_file(file))


def trust(paths: Iterable[Path]) -> None:
    """Trust these files and what they import, as they are now. An edit needs trusting again."""
    for path in paths:
        trusted.update(digests_to_trust(path))


def trust_references(inputs: Iterable[Path]) -> None:
    """Trust the code behind those inputs to `predict` that are references, such as a Dataset's."""
    references = (split_reference(str(each)) for each in inputs)
    trust(reference[0] for reference in references if reference)


def digests_to_trust(path: Path) -> set[str]:
    """What trusting a file adds to `trusted`.

    A library may import any file of the project on the code's behalf, so all may be imported.
    """
    digests = {digest(read_source(file)) for file in (path, *imported_files(path))}
    for file in project_files(path):
        with suppress(OSError):
            digests.add(_IMPORT_ONLY + digest(file.read_bytes()))
    return digests


def untrusted(paths: Iterable[Path]) -> list[Path]:
    """Those of the files that are not trusted as they are now, or that import one that is not."""
    return [path for path in paths if is_file(path) and untrusted_parts(path)]


def untrusted_parts(path: Path) -> list[Path]:
    """The file itself if it is not trusted, and each untrusted one that it may import."""
    own = [] if digest(read_source(path)) in trusted else [path]
    return own + [file for file in neighbours(path) if not _may_import(read_source(file))]


def _may_import(source: bytes) -> bool:
    return digest(source) in trusted or _IMPORT_ONLY + digest(source) in trusted


def refusal(path: Path) -> UntrustedCode:
    return UntrustedCode(
        f"{path} is Python code, which runs only once you trust it, and again after each edit. "
        "Read it, then pass --trust, or answer Yes when the window asks."
    )


def _read_import(path: Path) -> bytes:
    source = read_source(path)
    if not _may_import(source):
        raise refusal(path)
    return source


def load(path: Path, name: str) -> Any:
    """Import the file, if it is trusted, and return its `name`."""
    module = load_module(path)
    if not hasattr(module, name):
        defined = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
        raise InputError(f"Name a class of {path}, as {path.name}:Name. {suggest(name, defined)}")
    return getattr(module, name)


def load_module(path: Path) -> ModuleType:
    """Import the file, if it is trusted. Each file that it imports, now or later, is checked."""
    source = read_source(path)
    if digest(source) not in trusted:
        raise refusal(path)
    for file in imported_files(path):
        _read_import(file)  # An import inside `forward` is refused before any training is done.
    try:
        if module := _library_module(path):
            return importlib.import_module(module)
        alias = f"user_{digest(bytes(path) + source)[:16]}"
        return importer.import_file(path, source, alias, _read_import)
    except UntrustedCode:
        raise
    except (Exception, SystemExit) as error:
        advice = "Fix the file."
        if isinstance(error, ModuleNotFoundError):
            advice = f"Install that module for {sys.executable}, or fix the file."
        raise InputError(f"{path} failed with {describe(error, path)}. {advice}") from None


def _library_module(path: Path) -> str | None:
    """The dotted name of the file, if it is a module of an installed library."""
    if not is_library(path):
        return None
    parts = (path.parent if path.name == INIT else path.with_suffix("")).parts
    for start in range(len(parts) - 1, 0, -1):
        module = ".".join(parts[start:])
        folders = installed_folders(parts[start]) if parts[start].isidentifier() else []
        if any(module_file(folder, module) == path for folder in folders):
            return module
    return None


def sources_of(paths: Iterable[Path]) -> dict[Path, bytes]:
    """The user's files behind these: what they import, by their text or in this process so far."""
    sources: dict[Path, bytes] = {}
    for path in paths:
        if not is_library(path):
            sources |= {file: read_source(file) for file in (path, *imported_files(path))}
            sources |= importer.sources_imported_with(path)
    return sources


def snippet(path: Path, name: str) -> Snippet:
    """An expression for an exported script, which gives what `load` gives."""
    if module := _library_module(path):
        return Snippet(f"import_class({module!r}, {name!r})", helpers=(import_class,))
    layout = layout_of(path)
    imported = imported_files(path)
    modules = [
        name for file in (path, *imported) for dots, name in imports_of(file).modules if not dots
    ]
    needed = dict.fromkeys([*layout.folders, *filter(None, map(layout.folder_of, modules))])
    folders = "".join(f", {str(folder)!r}" for folder in needed)
    is_in_package = "." in layout.module or path.name == INIT
    if is_in_package and layout.module.partition(".")[0] not in NEVER_HIDDEN:
        call = f"import_class({layout.module!r}, {name!r}{folders})"
        return Snippet(call, helpers=(import_class,))
    if not imported:
        folders = ""
    return Snippet(f"load_class({str(path)!r}, {name!r}{folders})", helpers=(load_class,))


def describe(error: BaseException, path: Path) -> str:
    """The error, with the last line of the user's code that it came through."""
    line = ""
    imported = importer.sources_imported_with(path)
    frame = error.__traceback__
    while frame is not None:
        file = frame.tb_frame.f_code.co_filename
        if file == str(path):
            line = f" at line {frame.tb_lineno}"
        elif Path(file) in imported:
            line = f" at line {frame.tb_lineno} of {file}"
        frame = frame.tb_next
    return f"{type(error).__name__}{line}: {first_line(error)}"
