"""Imports the user's files, each project apart from the others and each file through a check.

One process may serve many projects that all have a `models` or a `utils`, and their files may be
edited while it lives. So a `Project` keeps its own modules, and puts them into `sys.modules`
whenever its code imports something. Its folders are never added to `sys.path`.
"""

import builtins
import importlib
import importlib.util
import linecache
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import FrameType, ModuleType

from workbench_core.spec.experiment.own_code.copies import original_of
from workbench_core.spec.experiment.own_code.layout import Layout, layout_of
from workbench_core.spec.experiment.own_code.modules import (
    INIT,
    NEVER_HIDDEN,
    installed_spec,
    is_file,
    is_library,
    module_file,
)

Reader = Callable[[Path], bytes]
"""Returns the bytes of a file that is about to run, or raises if it may not."""


class Project:
    """The modules that were imported from one set of folders."""

    def __init__(self, layout: Layout, read: Reader) -> None:
        self.layout = layout
        self.read = read
        self.sources: dict[Path, bytes] = {}
        """The files that were imported, as they were then."""
        self.named_sources: dict[Path, bytes] = {}
        """The same for those that an experiment named, which may have run under an alias."""
        self.modules: dict[str, ModuleType] = {}
        self.builtins = vars(builtins) | {"__import__": self._import}
        """With these, an import inside `forward` finds this project's module, however late."""
        self._added_to_path: list[str] = []
        self._is_own: dict[str, bool] = {}

    def import_file(self, file: Path, module: str, source: bytes, alias: str) -> ModuleType:
        """Imports `file`, whose dotted name is `module`. `alias` is a name that nothing else has.

        A file outside any package runs afresh each time, under the alias.
        """
        self.named_sources[file] = source
        package, dot, inner = module.partition(".")
        with self._importing(package):
            if not dot and file.name != INIT:
                return self._run(self._spec(alias, file, source))
            if package in NEVER_HIDDEN:  # Such as `code`. Relative imports work under any name.
                if alias not in self.modules:
                    self._run(self._package_spec(alias, self.layout.root / package))
                package = alias
            elif package not in self.modules:
                self._run(self._package_spec(package, self.layout.root / package))
            return importlib.import_module(package + dot + inner)

    def is_current(self) -> bool:
        """Whether every imported file still has the text that it had."""
        files = self.sources.items()
        return all(is_file(file) and file.read_bytes() == source for file, source in files)

    def forget(self) -> None:
        for name, module in self.modules.items():
            if sys.modules.get(name) is module:
                del sys.modules[name]
        self._leave_path()

    def find(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """How this project imports `name`, or None if that is a library's module."""
        if path is not None:
            return self._checked(PathFinder.find_spec(name, path))
        if name in NEVER_HIDDEN:
            return None
        if folder := self.layout.folder_of(name):
            if file := module_file(folder, name):
                return self._spec(name, file)
            return self._package_spec(name, folder / name)
        installed = installed_spec(name)
        if installed is not None and installed.has_location:
            return self._checked(installed)
        # What is left is a compiled extension, or a package without `__init__.py`.
        folders = [*map(str, (*self.layout.folders, *self.layout.fallbacks))]
        if installed is not None:
            places = [Path(each) for each in installed.submodule_search_locations or ()]
            if not places or any(map(is_library, places)):
                return None
            folders += [str(place.parent) for place in places]
        return self._checked(PathFinder.find_spec(name, folders))

    def _checked(self, spec: ModuleSpec | None) -> ModuleSpec | None:
        """The same module, but loaded by this project if it is the user's."""
        if spec is None:
            return None
        if spec.origin is None and spec.submodule_search_locations:
            return self._package_spec(spec.name, *map(Path, spec.submodule_search_locations))
        file = Path(spec.origin or "").absolute()
        if is_library(file):
            return None
        return self._spec(spec.name, file) if file.suffix == ".py" else spec

    def _spec(self, name: str, file: Path, source: bytes | None = None) -> ModuleSpec:
        loader = _Loader(name, file, self, source)
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec is not None
        return spec

    def _package_spec(self, name: str, *folders: Path) -> ModuleSpec:
        if is_file(folders[0] / INIT):
            return self._spec(name, folders[0] / INIT)
        spec = ModuleSpec(name, _Loader(name, None, self), is_package=True)
        spec.submodule_search_locations = list(dict.fromkeys(map(str, folders)))
        return spec

    def _run(self, spec: ModuleSpec) -> ModuleType:
        assert spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def _import(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        full_name = str(globals["__name__"]) if level and globals else name
        top = full_name.partition(".")[0]
        if top in NEVER_HIDDEN:
            return builtins.__import__(name, globals, locals, fromlist, level)
        with self._importing(top):
            return builtins.__import__(name, globals, locals, fromlist, level)

    @contextmanager
    def _importing(self, top: str) -> Iterator[None]:
        """Makes the name `top` mean this project's module. A caller's own is put back after."""
        self._activate()
        displaced = {}
        if self._is_taken(top):
            is_callers = _project_of(sys.modules[top]) is None
            removed = _remove_package(top)
            displaced = removed if is_callers else {}
        if top in self.modules and top not in sys.modules:
            sys.modules.update({n: m for n, m in self.modules.items() if _is_inside(n, top)})
        path_before = list(sys.path)
        try:
            yield
        finally:
            self._added_to_path += [entry for entry in sys.path if entry not in path_before]
            if displaced:
                _remove_package(top)
                sys.modules.update(displaced)

    def _is_taken(self, top: str) -> bool:
        """Whether `sys.modules` has something under this name that the project must not get."""
        module = sys.modules.get(top)
        if module is None or top in NEVER_HIDDEN:
            return False
        if owner := _project_of(module):
            return owner is not self
        if top not in self._is_own:
            self._is_own[top] = top in self.modules or self.find(top, None) is not None
        return self._is_own[top]

    def _activate(self) -> None:
        """Clears the way for `importlib.import_module`, which does not go through `_import`."""
        previous = _LAST_RESORT.project
        if previous is self:
            return
        _LAST_RESORT.project = self
        if previous is not None:
            previous._leave_path()
        sys.path += [entry for entry in self._added_to_path if entry not in sys.path]
        for other in _projects.values():
            for name in [name for name in other.modules if "." not in name]:
                is_others = other is not self and sys.modules.get(name) is other.modules[name]
                if is_others and self.find(name, None):
                    _remove_package(name)
        for name, module in self.modules.items():
            if sys.modules.get(top := name.partition(".")[0]) in (None, self.modules.get(top)):
                sys.modules[name] = module

    def _leave_path(self) -> None:
        sys.path[:] = [entry for entry in sys.path if entry not in self._added_to_path]


class _Loader(SourceFileLoader):
    """Runs the very bytes that were checked. It never uses `.pyc` files, which can be stale."""

    def __init__(
        self, name: str, file: Path | None, project: Project, source: bytes | None = None
    ) -> None:
        super().__init__(name, str(file or ""))
        self.project = project
        self._file = file
        self._source = source

    def exec_module(self, module: ModuleType) -> None:
        if self._file is None:  # A package without `__init__.py`.
            self.project.modules[self.name] = module
            return
        source = self._source
        if source is None:
            source = self.project.sources[self._file] = self.project.read(self._file)
        if is_file(original := original_of(self._file)):
            # Stored code finds its data and settings beside the file that it was taken from.
            module.__file__ = str(original)
        vars(module)["__builtins__"] = self.project.builtins
        linecache.checkcache(self.path)
        self.project.modules[self.name] = module
        try:
            exec(compile(source, self.path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del self.project.modules[self.name]
            raise


class _FirstFinder:
    """Answers for the imports that the user's code makes, and for those inside its packages."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is not None:
            project = _project_of(sys.modules.get(name.rpartition(".")[0]))
        else:
            project = _importing_project(sys._getframe(1))
        return project.find(name, path) if project else None


class _LastFinder:
    """Answers when a library, such as `pickle`, asks for a module of the latest project."""

    project: Project | None = None

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if self.project is None or path is not None:
            return None
        # A folder of data called `wandb` must not pass for the library that another one looks for.
        folder = self.project.layout.folder_of(name)
        has_code = any(any((each / name).glob("*.py")) for each in self.project.layout.folders)
        return self.project.find(name, None) if folder or has_code else None


_projects: dict[tuple[Path, ...], Project] = {}
_project_by_file: dict[Path, Project] = {}
_FIRST = _FirstFinder()
_LAST_RESORT = _LastFinder()


def import_file(file: Path, source: bytes, alias: str, read: Reader) -> ModuleType:
    """Imports a file of the user's. If a file of its project has changed, all are read anew."""
    if _FIRST not in sys.meta_path:
        sys.meta_path[:] = [_FIRST, *sys.meta_path, _LAST_RESORT]
    layout = layout_of(file)
    project = _projects.get(layout.folders)
    if project is None or not project.is_current():
        if project is not None:
            project.forget()
        PathFinder.invalidate_caches()
        project = _projects[layout.folders] = Project(layout, read)
    project.layout = layout
    _project_by_file[file] = project
    return project.import_file(file, layout.module, source, alias)


def sources_imported_with(file: Path) -> Mapping[Path, bytes]:
    """The files that this process has imported for the project of `file`, as they were then."""
    project = _project_by_file.get(file)
    if project is None:
        return {}
    return {file: project.named_sources[file]} | project.sources


def count_imports() -> int:
    """How many files of the user's this process holds. It is cheap to ask."""
    return sum(len(project.sources) for project in _projects.values())


def _project_of(module: ModuleType | None) -> Project | None:
    loader = getattr(module, "__loader__", None)
    return loader.project if isinstance(loader, _Loader) else None


def _importing_project(frame: FrameType | None) -> Project | None:
    """The project whose code asked for the import that is under way, if any did."""
    while frame is not None:
        name = str(frame.f_globals.get("__name__"))
        if name != __name__ and not name.startswith(("importlib", "_frozen_importlib")):
            loader = frame.f_globals.get("__loader__")
            return loader.project if isinstance(loader, _Loader) else None
        frame = frame.f_back
    return None


def _is_inside(name: str, top: str) -> bool:
    return name == top or name.startswith(f"{top}.")


def _remove_package(top: str) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if _is_inside(name, top)}
