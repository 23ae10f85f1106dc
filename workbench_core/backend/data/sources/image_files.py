"""Lists the images in a source's folders, and keeps account of whatever else is found there."""

from dataclasses import dataclass, field
from pathlib import Path

from workbench_core.backend.data.formats.folder_tree import contents_of, walk
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.problems import first_problem, problem
from workbench_core.errors import InputError
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.reading import Ignored

_UNSUPPORTED_SUFFIXES = (".heic", ".heif", ".dcm", ".svg", ".jp2", ".jxl", ".cr2", ".nef", ".dng")


@dataclass
class ImageFiles:
    """Lists parts of the folder `root`. Files are named by their paths from there."""

    root: Path
    progress: Progress
    problems: list[SampleProblem] = field(default_factory=list)
    other_files: set[str] = field(default_factory=set)
    """The files that have been seen, and are no images."""
    _listed: dict[Path, list[str]] = field(default_factory=dict)
    _count: int = 0

    def below(self, folder: Path) -> list[str]:
        """The images at any depth. Each folder is walked once, however often it is asked for."""
        if folder not in self._listed:
            files = walk(self.root, self.name_of(folder), self.problems)
            self._listed[folder] = [file for file in files if self._is_image(file)]
        return self._listed[folder]

    def directly_in(self, folder: Path) -> list[str]:
        inside = self.name_of(folder)
        prefix = f"{inside}/" if inside else ""
        files = [prefix + name for name in contents_of(folder).files]
        self.other_files.update(file for file in files if not is_image_name(file))
        return [file for file in files if is_image_name(file)]

    def name_of(self, path: Path) -> str:
        """The path from the root, which is "" for the root itself."""
        return "" if path == self.root else path.relative_to(self.root).as_posix()

    def ignored_files(self) -> list[Ignored]:
        """One entry for all of `other_files`, if there are any."""
        if not self.other_files:
            return []
        nearest_first = sorted(self.other_files, key=lambda file: (file.count("/"), file))
        return [Ignored(what=list_names(nearest_first, 4), reason="not images")]

    def _is_image(self, file: str) -> bool:
        if is_image_name(file):
            self._count += 1
            if self._count % 2000 == 1:
                self.progress("Listing files", self._count, 0)
            return True
        if file.lower().endswith(_UNSUPPORTED_SUFFIXES):
            self.problems.append(problem(self.root / file, "a format that is not read; use PNG"))
        else:
            self.other_files.add(file)
        return False


def images_below(root: Path, problems: list[SampleProblem], progress: Progress) -> list[str]:
    """The images at any depth, as paths from `root`. Raises `InputError` if there are none."""
    names = ImageFiles(root, progress, problems).below(root)
    if not names:
        raise InputError(
            f"There are no images in or below {root}.{first_problem(problems)} Choose another "
            "folder."
        )
    return names
