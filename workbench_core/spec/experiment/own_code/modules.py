"""Looks for modules on the disk, and reads their import statements. Nothing here runs a file."""

import ast
import os
import sys
import sysconfig
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec
from itertools import islice
from pathlib import Path

from workbench_core.locations import PACKAGE

INIT = "__init__.py"
NEVER_HIDDEN = sys.stdlib_module_names | {
    *("torch", "torchvision", "timm", "transformers", "numpy", "scipy", "PIL", "h5py"),
    *("workbench_core", "__main__"),
}
"""The modules that a file of the user's cannot replace, because Trickbench itself needs them."""
_COMPUTED_IMPORTS = {"import_module", "__import__", "spec_from_file_location", "run_path"}
_MOST_ENTRIES_IN_A_FOLDER = 2_000
_MOST_ENTRIES = 20_000


def is_library(path: Path) -> bool:
    """Whether a file belongs to Python, to an installed package or to Trickbench.

    A package that was installed with `pip install -e` stays in its own folder, and is the user's.
    """
    if "site-packages" in path.parts or "dist-packages" in path.parts:
        return True
    return str(path).startswith(_library_folders())


@cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [str(PACKAGE), str(PACKAGE.parent / "app")]
    return tuple(folder + os.sep for folder in folders)


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - it does not raise in a folder that is closed to us


def module_file(folder: Path, module: str) -> Path | None:
    """The file that `import module` would end at, if it started in `folder`."""
    place = folder.joinpath(*module.split("."))
    return next(filter(is_file, (place / INIT, Path(f"{place}.py"))), None)


def files_along(folder: Path, module: str) -> list[Path]:
    """Every file that `import module` would run: those of its packages, and then its own."""
    names = module.split(".")
    files = (module_file(folder, ".".join(names[:end])) for end in range(1, len(names) + 1))
    return [file for file in files if file is not None]


def installed_spec(name: str) -> ModuleSpec | None:
    """How Python itself would import a top-level name, whatever has been imported so far."""
    for finder in sys.meta_path:
        is_ours = type(finder).__module__.startswith(__package__)
        if not is_ours and (spec := finder.find_spec(name, None)):
            return spec
    return None


def installed_folders(name: str) -> list[Path]:
    """The folders on Python's own path that hold a top-level module or package."""
    spec = installed_spec(name)
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return [Path(place).absolute().parent for place in spec.submodule_search_locations]
    return [Path(spec.origin).absolute().parent] if spec.has_location and spec.origin else []


def python_files_below(folder: Path) -> list[Path]:
    """The Python files of a project, nearest first. The search is cut short among data files."""
    files = []
    folders = deque([folder])
    entries_seen = 0
    while folders and entries_seen < _MOST_ENTRIES:
        with suppress(OSError), os.scandir(folders.popleft()) as listing:
            entries = list(islice(listing, _MOST_ENTRIES_IN_A_FOLDER))
            entries_seen += len(entries)
            if any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
                continue
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.name.endswith(".py") and entry.is_file():
                    files.append(Path(entry))
                elif not entry.name.startswith(".") and entry.is_dir():
                    folders.append(Path(entry))
    return [file for file in files if not is_library(file)]


@dataclass(frozen=True)
class Imports:
    """What a file imports, at its top or inside its functions."""

    modules: tuple[tuple[int, str], ...] = ()
    """The leading dots and the name of each. `from a import b` gives both `a.b` and `a`."""
    file_names: frozenset[str] = frozenset()
    """The names of the Python files that its strings mention."""
    computes_names: bool = False
    """Whether it imports by a name or a path that is only known when it runs."""
    changes_path: bool = False
    """Whether it uses `sys.path`."""


def imports_of(file: Path) -> Imports:
    """A file that cannot be read or parsed imports nothing. Running it will name the fault."""
    try:
        return _parse_imports(file.read_bytes())
    except (SyntaxError, ValueError, RecursionError, OSError):
        return Imports()


@lru_cache(maxsize=1024)
def _parse_imports(source: bytes) -> Imports:
    modules = []
    file_names = set()
    words = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                modules += [(0, alias.name) for alias in names]
            case ast.ImportFrom(module, names, dots):
                prefix = f"{module}." if module else ""
                modules += [(dots, prefix + alias.name) for alias in names if alias.name != "*"]
                modules.append((dots, module or ""))
            case ast.Attribute(ast.Name("sys"), "path"):
                words.add("sys.path")
            case ast.Name(word) | ast.Attribute(_, word):
                words.add(word)
            case ast.Constant(str(text)) if text.endswith(".py"):
                file_names.add(Path(text).name)
    computes_names = not words.isdisjoint(_COMPUTED_IMPORTS)
    return Imports(tuple(modules), frozenset(file_names), computes_names, "sys.path" in words)
