"""The files of a source: which split a path names, and which image an annotation file is for."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from workbench_core.backend.data.formats.folder_tree import contents_of, walk
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.splits import TEST, TRAIN, VAL, split_within
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem

ANNOTATION_WORDS = frozenset(
    [
        "annotations",
        "annotation",
        "annots",
        "anno",
        "annos",
        "ann",
        "anns",
        "labels",
        "label",
        "xml",
        "xmls",
        "txt",
        "txts",
    ]
)
_IMAGE_WORDS = frozenset(
    ["images", "image", "imgs", "img", "jpegimages", "jpg", "jpgs", "photos", "pictures"]
)


class Tree:
    """Files by their paths from `root`."""

    def __init__(self, root: Path, source_file: str | None, progress: Progress) -> None:
        self.root = root
        self.source_file = source_file
        """The file that the user named, unless the source is a folder."""
        self.problems: list[SampleProblem] = []
        """The folders that could not be listed."""
        self._progress = progress
        self._files: dict[str, None] = {}

    def add_folder(self, folder: str) -> None:
        """Adds all files in and below a folder."""
        for file in walk(self.root, folder, self.problems):
            if len(self._files) % 5000 == 0:
                self._progress("Listing the files", len(self._files), 0)
            self._files[file] = None

    def add_contents(self, folders: Iterable[str], is_wanted: Callable[[str], bool]) -> None:
        """Adds some of the files that lie directly in those folders."""
        for folder in sorted(folders):
            with suppress(OSError):
                names = filter(is_wanted, contents_of(self.root / folder).files)
                self.add_files(posixpath.join(folder, name) for name in names)

    def add_files(self, files: Iterable[str]) -> None:
        self._files.update(dict.fromkeys(files))

    def ending_in(self, *suffixes: str) -> list[str]:
        return [file for file in self._files if file.lower().endswith(suffixes)]

    def in_folders_with(self, suffix: str, is_sought: Callable[[Path], bool]) -> list[str]:
        """The files with that ending, in each folder where at least one of them is sought."""
        by_folder = defaultdict(list)
        for file in self.ending_in(suffix):
            by_folder[folder_of(file)].append(file)
        return [
            file
            for files in by_folder.values()
            if any(is_sought(self.root / each) for each in files)
            for file in files
        ]

    def images(self) -> list[str]:
        return [file for file in self._files if is_image_name(file)]


@lru_cache(maxsize=1024)
def split_of(path: str) -> int | None:
    """The split that the innermost part of a path names, if any part names one."""
    splits = (split_within(part) for part in reversed(path.split("/")))
    return next((split for split in splits if split is not None), None)


def folder_of(file: str) -> str:
    return file.rpartition("/")[0]


def stem_of(file: str) -> str:
    """A file's name without its ending, in a form that does not depend on case or on the system."""
    return comparable(posixpath.splitext(posixpath.basename(file))[0])


def comparable(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class ImageIndex:
    """Finds the image of an annotation file that is named after it, as a.xml or a.jpg.xml is."""

    def __init__(self, images: Sequence[str], annotation_files: Sequence[str]) -> None:
        self._nearby: dict[tuple[str, str], list[str]] = defaultdict(list)
        """The images by their place and their name."""
        self._free: dict[tuple[int | None, str], list[str]] = defaultdict(list)
        """The images with no annotation file of their name nearby, by their split and name."""
        self._taken: set[str] = set()
        self._paired_places: set[str] = set()
        annotated = {(_place(folder_of(file)), stem_of(file)) for file in annotation_files}
        for image in images:
            place = _place(folder_of(image))
            names = (stem_of(image), comparable(posixpath.basename(image)))
            is_taken = any((place, name) in annotated for name in names)
            if is_taken:
                self._taken.add(image)
                self._paired_places.add(place)
            for name in names:
                self._nearby[place, name].append(image)
                if not is_taken:
                    self._free[split_of(folder_of(image)), name].append(image)

    def find(self, file: str, stated_name: str = "") -> str:
        """Goes by the file's own name, and then by the one that it states. Raises `BadSample`.

        Files are often renamed or copied, so the stated name is the less reliable.
        """
        stated = posixpath.basename(stated_name.replace("\\", "/"))
        found = self._nearby.get((_place(folder_of(file)), stem_of(file)))
        for name in (stem_of(file), comparable(stated), stem_of(stated)):
            found = found or self._free_images(file, name)
        if not found:
            raise BadSample("there is no image of its name")
        if len(found) > 1:
            found = [each for each in found if posixpath.basename(each) == stated] or found
            found = [each for each in found if folder_of(each) == folder_of(file)] or found
            found = [each for each in found if _IMAGE_WORDS & {*_words(folder_of(each))}] or found
        if len(found) > 1:
            raise BadSample(f"its image could be {found[0]} or {found[1]}; remove or rename one")
        return found[0]

    def _free_images(self, file: str, name: str) -> list[str]:
        """Looks further away only if the file's neighbours have their images there too."""
        place, split = _place(folder_of(file)), split_of(folder_of(file))
        nearby = [each for each in self._nearby.get((place, name), []) if each not in self._taken]
        if nearby or place in self._paired_places:
            return nearby
        splits = (None, TRAIN, VAL, TEST) if split is None else (split, None)
        found = [image for each in splits for image in self._free.get((each, name), [])[:10]]
        # Of several, the right one may be in a folder of the same name, as with a video's frames.
        last = posixpath.basename(folder_of(file))
        return [each for each in found if posixpath.basename(folder_of(each)) == last] or found


@lru_cache(maxsize=1024)
def _place(folder: str) -> str:
    """The same text for folders that belong together, such as images/train and train_labels."""
    roles = ANNOTATION_WORDS | _IMAGE_WORDS
    return "/".join(word for word in _words(folder) if word not in roles)


def _words(folder: str) -> list[str]:
    return re.findall(r"[^\W_]+", folder.lower())
