"""Works out the project around a Python file: its name as a module, and where its imports lie.

The answer depends on the files alone, never on the current folder, so that the window, a worker
and a later command all import the same code.
"""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from workbench_core.spec.experiment.own_code.copies import copy_holding, original_of
from workbench_core.spec.experiment.own_code.modules import (
    INIT,
    NEVER_HIDDEN,
    files_along,
    imports_of,
    installed_folders,
    is_file,
    is_library,
    module_file,
    python_files_below,
)

_MOST_FOLDERS_ABOVE = 4
_PROJECT_MARKERS = (".git", "pyproject.toml", "setup.py", "setup.cfg")


@dataclass(frozen=True)
class Layout:
    """How one file of the user's is imported."""

    module: str
    """Its dotted name, counted from `root`."""
    folders: tuple[Path, ...]
    """Where top-level names are looked for, before the installed packages."""
    fallbacks: tuple[Path, ...]
    """Where they are looked for if they are not installed."""

    @property
    def root(self) -> Path:
        return self.folders[0]

    def folder_of(self, module: str) -> Path | None:
        """The folder from which the user's `module` is imported. None if it is not the user's."""
        name = module.partition(".")[0]
        if name in NEVER_HIDDEN:
            return None
        installed = installed_folders(name)
        is_installed = any(is_library(folder / name) for folder in installed)
        if name == self.module.partition(".")[0]:
            # In a lone `lightning.py`, `import lightning` can only mean the library.
            is_lone_file = is_file(self.root / f"{name}.py") and name == self.module
            return None if is_lone_file and is_installed else self.root
        for folder in self.folders:
            if module_file(folder, name):
                return folder
        if is_installed:
            return None
        # A run's stored copy must win over the editable install that it was taken from.
        stored = [folder for folder in self.fallbacks if copy_holding(folder)]
        for folder in (*self.folders, *stored, *installed, *self.fallbacks):
            if files_along(folder, module):
                return folder
        return None


def layout_of(file: Path) -> Layout:
    """The root is the folder above the file's packages, or a higher one if its imports need it."""
    parents = list(file.parents)
    depth = 0
    while depth + 1 < len(parents) and is_file(parents[depth] / INIT):
        if "." in parents[depth].name:
            break
        depth += 1
    above = _folders_above(parents[depth])
    needed = []
    for dots, module in imports_of(file).modules:
        name = module.partition(".")[0]
        if dots:
            needed.append(parents[min(dots, len(parents) - 1)])
        elif name not in NEVER_HIDDEN:
            is_library_name = any(is_library(each / name) for each in installed_folders(name))
            for folder in (parents[depth], *parents[:depth], *([] if is_library_name else above)):
                if module_file(folder, module) not in (None, file):
                    needed.append(folder)
                    break
    root = parents[max([depth, *map(parents.index, needed)])]
    folders = dict.fromkeys([root, *needed])
    fallbacks = [*parents[: parents.index(root)], *above]
    fallbacks += [folder / "src" for folder in (root, *above) if os.path.isdir(folder / "src")]  # noqa: PTH112
    if copy := copy_holding(file):
        fallbacks += _import_folders(python_files_below(copy))
        # Runs of the first release store only the files that their experiment names.
        fallbacks.append(original_of(file).parent)
    names = file.relative_to(root).with_suffix("").parts
    if file.name == INIT and len(names) > 1:
        names = names[:-1]
    if any("." in name for name in names):  # No import statement could name it.
        names = (file.stem.replace(".", "_"),)
    others = dict.fromkeys(folder for folder in fallbacks if folder not in folders)
    return Layout(".".join(names), tuple(folders), tuple(others))


def _folders_above(folder: Path) -> list[Path]:
    """The folders that may be the top of its project. None that others can write to is one."""
    above: list[Path] = []
    for parent in folder.parents[:_MOST_FOLDERS_ABOVE]:
        is_top = any(os.path.lexists(folder / marker) for marker in _PROJECT_MARKERS)
        if is_top or folder in (Path.home(), copy_holding(folder)) or _is_shared(parent):
            break
        above.append(parent)
        folder = parent
    return above


def _is_shared(folder: Path) -> bool:
    try:
        return bool(folder.stat().st_mode & stat.S_ISVTX)  # As /tmp is.
    except OSError:
        return True


def _import_folders(files: list[Path]) -> list[Path]:
    """Every folder from which one of the files could be imported, were it on `sys.path`."""
    folders = (folder for file in files for folder in file.parents[:2])
    return [folder for folder in dict.fromkeys(folders) if not is_file(folder / INIT)]


def imported_files(file: Path) -> list[Path]:
    """The user's files that `file` imports, directly or not, as far as their text shows."""
    if is_library(file) or not is_file(file):
        return []
    layout = layout_of(file)
    found = list(dict.fromkeys([file, *files_along(layout.root, layout.module)]))
    changes_path = False
    for importer in found:  # The list grows as the loop goes.
        imports = imports_of(importer)
        changes_path = changes_path or imports.changes_path
        files = []
        for dots, module in imports.modules:
            files += _files_of_import(layout, importer, dots, module, changes_path)
        if imports.computes_names and imports.file_names:
            files += [each for each in project_files(file) if each.name in imports.file_names]
        found += [each for each in dict.fromkeys(files) if each not in found]
    return found[1:]


def _files_of_import(
    layout: Layout, importer: Path, dots: int, module: str, changes_path: bool
) -> list[Path]:
    if dots:
        package = importer.parents[min(dots, len(importer.parents)) - 1]
        own_init = [package / INIT] if is_file(package / INIT) else []
        return own_init + (files_along(package, module) if module else [])
    if folder := layout.folder_of(module):
        return files_along(folder, module)
    name = module.partition(".")[0]
    if changes_path and name not in NEVER_HIDDEN and not installed_folders(name):
        folders = _import_folders(python_files_below(layout.root))
        return [file for folder in folders for file in files_along(folder, module)]
    return []


def project_files(file: Path) -> list[Path]:
    """All Python files of the project, any of which `file` might import by a computed name."""
    if is_library(file) or not is_file(file):
        return []
    return python_files_below(copy_holding(file) or layout_of(file).root)


def neighbours(file: Path) -> list[Path]:
    """The user's files that `file` may import. If it computes names, that is its whole project."""
    files = imported_files(file)
    if any(imports_of(each).computes_names for each in (file, *files)):
        files += project_files(file)
    return [each for each in dict.fromkeys(files) if each != file]
