"""What a result depends on besides its experiment: the data, the code and the machine."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from importlib import metadata
from pathlib import Path

from workbench_core.locations import PACKAGE, resource, user_folder
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.model_folders import files_in
from workbench_core.spec.protocol.base import Model
from workbench_core.spec.protocol.whole_runs import DataIdentity, Hardware

_LIBRARIES = ("torch", "torchvision", "timm", "numpy", "pillow")
_LARGE_FILE_BYTES = 2**24


class Origin(Model):
    """Runs of one experiment may stand in for each other only if their origins are equal."""

    data: str
    """The data's fingerprint."""
    files: dict[str, str]
    """A hash of each of the user's files of code, weights and corrections, by path."""
    code: str
    """A hash of Trickbench's own code and model templates."""
    libraries: dict[str, str]
    """The versions of the libraries that compute the result."""
    hardware: Hardware

    def difference_from(self, now: "Origin") -> str:
        """A sentence on what has changed since, or "" if nothing has."""
        for file in self.files | now.files:
            if self.files.get(file) != now.files.get(file):
                return f"{file} has changed."
        if self.data != now.data:
            return "The data has changed."
        if self.code != now.code:
            return "Trickbench has changed."
        for name, version in self.libraries.items():
            if version != now.libraries.get(name):
                return f"The version of {name} has changed."
        if self.hardware.host_software != now.hardware.host_software:
            return f"Trickbench or one of its libraries has changed on {self.hardware.host}."
        if self.hardware != now.hardware:
            return "The device or the number of threads has changed."
        return ""


class Present:
    """The files and the code as they are now. Each part is looked at once, when first needed."""

    def __init__(self) -> None:
        self._stamps: dict[str, str] = {}

    def origin(self, experiment: Experiment, fingerprint: str, hardware: Hardware) -> Origin:
        """The fingerprint and the hardware are given, since it takes torch to find them."""
        return Origin(
            data=fingerprint,
            files={str(file): hash_file(file) for file in _users_files(experiment)},
            code=self._code,
            libraries=self._libraries,
            hardware=hardware,
        )

    def software(self) -> str:
        """A hash of Trickbench's own code and of the versions of its libraries."""
        return hash_of([self._code, self._libraries])

    def stamp(self, paths: Sequence[str]) -> str:
        """A hash that changes with the data at those paths, and that needs no torch.

        The files in a folder count by their names, sizes and times, so a copy changes it too.
        """
        for path in paths:
            if path not in self._stamps:
                self._stamps[path] = _stamp(Path(path))
        return hash_of([self._stamps[path] for path in paths])

    @cached_property
    def _code(self) -> str:
        digest = hashlib.sha256()
        for file in (*sorted(PACKAGE.rglob("*.py")), *sorted(resource("models").glob("*.toml"))):
            digest.update(file.read_bytes())
        return digest.hexdigest()

    @cached_property
    def _libraries(self) -> dict[str, str]:
        versions = {}
        for library in _LIBRARIES:
            with suppress(metadata.PackageNotFoundError):
                versions[library] = metadata.version(library)
        return versions


def hash_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def data_paths(experiment: Experiment, identity: DataIdentity) -> list[str]:
    """The files and folders of the user's data. Bundled data and downloads do not change."""
    sources = [source for source in experiment.data.sources if Path(source).is_absolute()]
    return sources + identity.folders


def _stamp(path: Path) -> str:
    return hash_of(sorted(_stats_below(path))) if path.is_dir() else hash_file(path)


def _stats_below(folder: Path) -> Iterator[tuple[str, int, int]]:
    own_folders = (user_folder("runs"), user_folder("cache"))
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith(".") and Path(parent, name) not in own_folders
        ]
        for name in names:
            with suppress(OSError):
                stat = Path(parent, name).stat()
                yield f"{parent}/{name}", stat.st_size, stat.st_mtime_ns


def _users_files(experiment: Experiment) -> Iterator[Path]:
    for file in experiment.python_files():
        yield file
        yield from user_code.neighbours(file)
    for model in experiment.models.values():
        if isinstance(model.weights, Path):
            yield model.weights
        if model.folder is not None:
            yield from files_in(model.folder)
    yield from experiment.earlier_runs()
    if corrections := experiment.data.corrections_file:
        yield corrections


def hash_file(path: Path) -> str:
    """The hash of a file's contents, or "" if it cannot be read."""
    try:
        stat = path.stat()
        if stat.st_size < _LARGE_FILE_BYTES:
            return user_code.digest(path.read_bytes())
        return _hash_large_file(path, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    except OSError:
        return ""


@lru_cache(maxsize=64)
def _hash_large_file(path: Path, version: tuple[int, int, int]) -> str:
    """`version` is here for the cache, so that the file is read again once it has changed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
