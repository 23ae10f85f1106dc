"""Finds and runs the Python files that an experiment names, once the user trusts them."""

import ast
import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from workbench_core.errors import InputError, first_line, suggest

trusted: set[str] = set()
"""Digests of the file contents that may run. A parent hands its set to its workers."""


def split_reference(text: str) -> tuple[Path, str] | None:
    """The file and the name in `file.py:Name`; the name may be empty."""
    match = re.fullmatch(r"(.*\.py)(?::(\w*))?", text, re.DOTALL)
    return (Path(match[1]), match[2] or "") if match else None


def absolute(path: str, folder: Path | None, key: str) -> str:
    """Make a path absolute. A relative one starts at `folder`, or at the current folder."""
    if not path.strip() or "\0" in path:
        raise InputError(f"{key} holds {path!r}, which is no path. Name a file.", key)
    # Unlike the pathlib methods, these neither follow links nor raise on an unknown ~user.
    return os.path.abspath((folder or Path()) / os.path.expanduser(path))  # noqa: PTH100, PTH111


def absolute_reference(text: str, folder: Path | None, key: str) -> str:
    """`file.py:Class`, with the file's path made absolute."""
    if (reference := split_reference(text)) is None:
        raise InputError(f"{key} must name a class as file.py:Class, not '{text}'.", key)
    return f"{absolute(str(reference[0]), folder, key)}:{reference[1]}"


def digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()


def read_source(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def classes_in(path: Path) -> list[str]:
    """The names of a file's classes, found without running it."""
    try:
        names = [n.name for n in ast.parse(read_source(path)).body if isinstance(n, ast.ClassDef)]
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid Python: {error}. Fix the file.") from None
    if not names:
        raise InputError(f"{path} defines no class. Choose a file with an nn.Module.")
    return names


def neighbours(path: Path) -> list[Path]:
    """The Python files beside `path` that it imports, directly or not. No file is run."""
    found = [path]
    for file in found:  # The list grows as the loop goes.
        with suppress(SyntaxError, ValueError, RecursionError, OSError):
            for name in _imported_modules(file):
                top = path.parent / name.partition(".")[0]
                for candidate in (top.with_suffix(".py"), *sorted(top.rglob("*.py"))):
                    if candidate.is_file() and candidate not in found:
                        found.append(candidate)
    return found[1:]


def _imported_modules(file: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module


def trust(paths: Iterable[Path]) -> None:
    """Trust these files as they are now. An edited file needs trusting again."""
    trusted.update(digest(read_source(path)) for path in paths)


def untrusted(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.is_file() and digest(read_source(path)) not in trusted]


def load(path: Path, name: str) -> Any:
    """Run the file, if it is trusted, and return its `name`."""
    source = read_source(path)
    if digest(source) not in trusted:
        raise InputError(
            f"{path} is Python code, which runs only once you trust it. Read it, then pass "
            "--trust, or answer Yes when the window asks."
        )
    module = ModuleType(f"user_{digest(source)[:16]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        # The file may import others beside it. Its folder comes last, so it hides no package.
        sys.path.append(str(path.parent))
    try:
        # Run the bytes that were checked, in case the file has changed since.
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} failed with {describe(error, path)}. Fix the file.") from None
    if not hasattr(module, name):
        defined = [
            n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        raise InputError(f"Name a class of {path}, as {path.name}:Name. {suggest(name, defined)}")
    return getattr(module, name)


def describe(error: BaseException, path: Path) -> str:
    """The error, with the line of the user's file that it came through."""
    line = ""
    frame = error.__traceback__
    while frame is not None:
        if frame.tb_frame.f_code.co_filename == str(path):
            line = f" at line {frame.tb_lineno}"
        frame = frame.tb_next
    return f"{type(error).__name__}{line}: {first_line(error)}"
