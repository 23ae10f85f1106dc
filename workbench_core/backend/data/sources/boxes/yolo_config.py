"""Finds what a YOLO data set says of itself: its class names, and the images of each split."""

import os
import posixpath
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from workbench_core.backend.data.formats.folder_tree import walk
from workbench_core.backend.data.formats.yolo import Config, read_config, read_lines, read_names
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.boxes.annotations import Annotations
from workbench_core.backend.data.sources.boxes.survey import YAML_SUFFIXES, looks_like_yolo_config
from workbench_core.backend.data.sources.boxes.tree import Tree, folder_of, split_of, stem_of
from workbench_core.backend.data.sources.file_finder import FileFinder
from workbench_core.backend.data.splits import SPLITS, TRAIN, split_named
from workbench_core.errors import InputError
from workbench_core.spec.protocol.base import Progress

CONFIG_SUFFIXES = (*YAML_SUFFIXES, ".data")
_NAME_FILES = ("classes.txt", "_classes.txt", "labels.txt", "names.txt", "_darknet.labels")


@dataclass
class Description:
    """What the files other than the labels say."""

    config: str = ""
    """The path of data.yaml or obj.data, if there is one."""
    names: dict[str, dict[int, str]] = field(default_factory=dict)
    """The class names that apply in each folder that has its own, and below it."""
    splits: dict[str, list[int]] = field(default_factory=dict)
    """The splits of each image. It is empty if only the folders' names can tell them."""
    has_keypoints: bool = False

    def names_for(self, label_file: str) -> dict[int, str]:
        """The nearest names at or above a label file, or else the first."""
        folder = folder_of(label_file)
        while folder and folder not in self.names:
            folder = folder_of(folder)
        return self.names.get(folder) or next(iter(self.names.values()), {})


def describe(tree: Tree, found: Annotations, encoding: str, progress: Progress) -> Description:
    """The source may be a data.yaml, an obj.data, a list of images, or a folder."""
    source = tree.source_file
    description = Description()
    entries: list[tuple[int, str]] = []
    if source is not None and not source.lower().endswith(CONFIG_SUFFIXES):
        entries = [(TRAIN, source)]
    elif file := source or _choose_config(tree, found):
        config = read_config(tree.root / file, encoding)
        found.files.append(file)
        description = Description(file, has_keypoints=config.has_keypoints)
        if names := _names_of(config, file, found, encoding):
            description.names[""] = names
        entries = _entries_of(config, file, found)
    if not description.names:
        for file in filter(_holds_names, tree.ending_in(".txt", ".names", ".labels")):
            if names := read_names(tree.root / file, encoding):
                description.names.setdefault(folder_of(file), names)
            found.files.append(file)
    if not entries:
        entries = _lists_in(tree, encoding)
    splits: dict[str, list[int]] = defaultdict(list)
    finder = FileFinder(tree.root, progress)
    for split, entry in dict.fromkeys(entries):
        if (tree.root / entry).is_dir():
            images = _images_in(entry, tree)
        else:
            images = _images_listed(entry, tree, found, finder, encoding)
        for image in images:
            if split not in splits[image]:
                splits[image].append(split)
    description.splits = dict(splits)
    return description


def _choose_config(tree: Tree, found: Annotations) -> str | None:
    """Prefers one whose paths lead somewhere, then the usual names, then the topmost."""
    candidates = tree.ending_in(*CONFIG_SUFFIXES)
    files = [file for file in candidates if looks_like_yolo_config(tree.root / file)]
    # If data.yaml is damaged, reading it says how.
    files = files or [file for file in candidates if file == "data.yaml"]
    if len(files) < 2:
        return files[0] if files else None
    usable = [file for file in files if _leads_to_images(tree.root, file)] or files
    usable.sort(key=lambda file: (stem_of(file) not in ("data", "dataset"), file.count("/")))
    if len(usable) > 1:
        found.warnings.append(
            f"{usable[0]} is used, and {', '.join(usable[1:4])} is not. Set data.source to the one "
            "that you mean."
        )
    return usable[0]


def _leads_to_images(root: Path, file: str) -> bool:
    try:
        config = read_config(root / file, "auto")
    except InputError:
        return False
    return any(_locate(root, folder_of(file), path, config.base) for _, path in config.splits)


def _names_of(config: Config, file: str, found: Annotations, encoding: str) -> dict[int, str]:
    if isinstance(config.names, dict):
        return config.names
    names_file = _locate(found.root, folder_of(file), config.names) if config.names else None
    if names_file is None:
        return {}
    found.files.append(names_file)
    return read_names(found.root / names_file, encoding)


def _entries_of(config: Config, file: str, found: Annotations) -> list[tuple[int, str]]:
    """The folders and lists of the splits. There are none if those for training are not found."""
    entries, missing = [], []
    for split, path in config.splits:
        if entry := _locate(found.root, folder_of(file), path, config.base):
            entries.append((split, entry))
        else:
            missing.append((split, path))
    if not any(split == TRAIN for split, _ in entries):
        if missing:
            found.warnings.append(
                f"{file} names {missing[0][1]:.200}, which does not exist, so the splits are taken "
                "from the names of the folders. Correct its paths."
            )
        return []
    for split, path in missing:
        sentence = f"{file} names {path:.200} for the {SPLITS[split]} split, which does not exist."
        # Roboflow names a test split even if the export has none.
        (found.notes if SPLITS[split] == "test" else found.warnings).append(sentence)
    return entries


def _locate(root: Path, folder: str, path: str, base: str = "") -> str | None:
    """Where a path that is written in a file of `folder` leads, as a path from the root.

    Such paths often start on another machine, or in another folder, so their ends are tried too.
    """
    path, base = path.replace("\\", "/"), base.replace("\\", "/")
    whole = posixpath.normpath(posixpath.join(base, path))
    parts = whole.split("/")[-30:]
    ends = [
        "/".join(parts[start:]) for start in range(len(parts)) if parts[start] not in ("", "..")
    ]
    if split_of(path) is not None and not is_image_name(path):
        ends = [end for end in ends if split_of(end) is not None]  # Not images for val/images.
    # Roboflow writes ../train/images for a folder beside data.yaml.
    tried = [ends[0], whole] if path.startswith("../") and ends else [whole]
    candidates = [posixpath.join(folder, each) for each in [*tried, *ends]]
    candidates += ends
    for candidate in candidates:
        if os.path.exists(os.path.join(root, candidate)):  # noqa: PTH110, PTH118 - never raises
            return _from_root(root, candidate)
    return None


def _from_root(root: Path, path: str) -> str:
    if posixpath.isabs(path) or path.startswith(".."):
        absolute = Path(os.path.normpath(root / path))
        if absolute.is_relative_to(root):
            return absolute.relative_to(root).as_posix()
    return posixpath.normpath(path)


def _lists_in(tree: Tree, encoding: str) -> list[tuple[int, str]]:
    """Files such as train.txt that list the paths of images, if there is one for training."""
    entries = []
    for file in tree.ending_in(".txt"):
        split = split_named(stem_of(file).rstrip("0123456789_"))
        if split is not None and any(
            map(is_image_name, read_lines(tree.root / file, encoding)[:5])
        ):
            entries.append((split, file))
    return entries if any(split == TRAIN for split, _ in entries) else []


def _images_in(folder: str, tree: Tree) -> list[str]:
    """A folder outside the root joins the tree, with the folder of its labels."""
    if _is_outside(folder):
        for each in dict.fromkeys([folder, _labels_folder(folder)]):
            if (tree.root / each).is_dir():
                tree.add_folder(each)
    return list(filter(is_image_name, walk(tree.root, "" if folder == "." else folder, [])))


def _images_listed(
    file: str, tree: Tree, found: Annotations, finder: FileFinder, encoding: str
) -> list[str]:
    """An image outside the root joins the tree, with its label file."""
    found.files.append(file)
    images = []
    for line in filter(None, read_lines(tree.root / file, encoding)):
        image = _locate(tree.root, folder_of(file), line) if is_image_name(line) else None
        try:
            images.append(image or finder.find(line))
        except BadSample as error:
            found.add_problem(line[:200], f"{error} ({file})")
    for image in filter(_is_outside, images):
        name = posixpath.splitext(posixpath.basename(image))[0] + ".txt"
        labels = [f"{each}/{name}" for each in (folder_of(image), _labels_folder(folder_of(image)))]
        tree.add_files([image, *(each for each in labels if (tree.root / each).is_file())])
    return images


def _is_outside(path: str) -> bool:
    return path.startswith("..") or Path(path).is_absolute()


def _labels_folder(folder: str) -> str:
    """Where Ultralytics looks for the labels of a folder of images."""
    before, images, after = f"/{folder}/".rpartition("/images/")
    return f"{before}/labels/{after}"[1:-1] if images else folder


def _holds_names(file: str) -> bool:
    return posixpath.basename(file).lower() in _NAME_FILES or file.lower().endswith(".names")
