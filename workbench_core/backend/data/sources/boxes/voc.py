"""Reads Pascal VOC annotations: an XML file for each image, and perhaps lists of the splits."""

import posixpath
from collections import Counter, defaultdict

import numpy as np

from workbench_core.backend.data.formats.annotation_text import NO_BOX
from workbench_core.backend.data.formats.object_rows import ObjectRows
from workbench_core.backend.data.formats.voc import VocFile, read_voc
from workbench_core.backend.data.formats.yolo import read_lines
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.boxes.annotations import (
    AnnotatedImage,
    Annotations,
    stated_size,
)
from workbench_core.backend.data.sources.boxes.survey import looks_like_voc
from workbench_core.backend.data.sources.boxes.tree import (
    ImageIndex,
    Tree,
    comparable,
    folder_of,
    split_of,
    stem_of,
)
from workbench_core.backend.data.splits import TRAIN, split_named
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import Ignored

_LIST_FOLDERS = ("imagesets/main", "imagesets", "")
"""Where the lists of the splits may be, from the folder that holds the annotations' folder."""


def files_in(tree: Tree) -> list[str]:
    """The XML files of each folder that has any in Pascal VOC's form. Some may be damaged."""
    return tree.in_folders_with(".xml", looks_like_voc)


def read(
    tree: Tree, files: list[str], options: DataOptions, with_masks: bool, progress: Progress
) -> Annotations:
    found = Annotations(tree.root, "xyxy_from_1")
    index = ImageIndex(tree.images(), files)
    lists = _SplitLists(tree, found, options.encoding)
    objects = _Objects(found, options.keep_difficult, with_masks)
    unlisted, misnamed = [], []
    for count, file in enumerate(files):
        if count % 500 == 0:
            progress("Reading the annotations", count, len(files))
        splits = lists.splits_of(file)
        if not splits:
            unlisted.append(file)
            continue
        try:
            content = read_voc(tree.root / file, options.encoding)
            name = index.find(file, content.file_name)
        except BadSample as error:
            found.add_problem(file, error)
            continue
        stated_name = content.file_name.replace("\\", "/")
        if stated_name and stem_of(name) not in (stem_of(stated_name), comparable(stated_name)):
            misnamed.append(file)
        found.files.append(file)
        for split in splits:
            if split is None:
                split = split_of(folder_of(name))
            found.images.append(AnnotatedImage(name, file, split, stated_size(content.size)))
            objects.add(content)
    objects.finish()
    lists.finish(unlisted)
    if misnamed:
        found.notes.append(
            f"The <filename> of {counted(len(misnamed), 'XML file')}, such as {misnamed[0]}, is "
            "not the file's own name. Each goes with the image that is named like the file."
        )
    return found


class _Objects:
    """Collects the objects, and names the classes once all are known."""

    def __init__(self, found: Annotations, keep_difficult: bool, with_masks: bool) -> None:
        self._found = found
        self._keep_difficult = keep_difficult
        self._rows = ObjectRows(with_masks)
        self._label_of: dict[str, int] = {}
        self._counts: Counter[str] = Counter()

    def add(self, content: VocFile) -> None:
        """Adds the objects of the last image."""
        images = self._found.images
        for each in content.objects:
            self._counts["parts"] += each.parts
            if not each.name:
                self._found.drop("have no name", images[-1].name)
            elif each.corners is None:
                self._found.drop(NO_BOX, images[-1].name)
            else:
                label = self._label_of.setdefault(each.name, len(self._label_of))
                outline = [each.polygon] if each.polygon else None
                is_ignored = each.is_difficult and not self._keep_difficult
                self._counts["difficult"] += is_ignored
                self._rows.add(len(images) - 1, label, each.corners, outline, is_crowd=is_ignored)

    def finish(self) -> None:
        found, objects = self._found, self._rows.columns()
        ordered = ClassLabels.from_names(list(self._label_of))
        found.classes = ordered.classes
        found.objects = objects._replace(labels=ordered.labels[objects.labels])
        # Pixels that are counted from 1 cannot have the number 0, or a fraction.
        fractions = np.count_nonzero((objects.boxes % 1).any(axis=1))
        if (objects.boxes[:, :2] == 0).any() or fractions > len(objects.boxes) / 2:
            found.box_format = "xyxy"
        if count := self._counts["difficult"]:
            reason = "as in Pascal VOC, they are not scored; data.keep_difficult uses them"
            found.ignored.append(Ignored(what=counted(count, "difficult object"), reason=reason))
        if count := self._counts["parts"]:
            reason = "a <part>, such as a person's hand, is not an object of its own"
            found.ignored.append(Ignored(what=counted(count, "part"), reason=reason))


class _SplitLists:
    """Lists such as ImageSets/Main/train.txt. VOCdevkit has a set of them for each year."""

    def __init__(self, tree: Tree, found: Annotations, encoding: str) -> None:
        self._found = found
        self._encoding = encoding
        self._files: dict[str, list[str]] = defaultdict(list)
        for file in tree.ending_in(".txt"):
            if stem_of(file) == "trainval" or split_named(stem_of(file)) is not None:
                self._files[folder_of(file).lower()].append(file)
        self._splits: dict[str, dict[str, list[int]]] = {}
        """For each folder of lists that was read, the splits of each image by its name."""
        self._lists_training: set[str] = set()
        self._matched: set[tuple[str, str]] = set()

    def splits_of(self, file: str) -> list[int | None]:
        """The splits of an XML file's image. There are none if the lists leave it out."""
        own_split = split_of(folder_of(file))
        folder = self._lists_for(folder_of(file))
        if folder is None:
            return [own_split]
        if folder not in self._splits:
            self._splits[folder] = self._read(folder)
        name = stem_of(file)
        if is_image_name(name):  # Such as a.jpg.xml.
            name = stem_of(name)
        if name not in self._splits[folder]:
            return [] if folder in self._lists_training else [own_split]
        self._matched.add((folder, name))
        splits = self._splits[folder][name]
        # The folders train and val may each hold a file of this name.
        return [own_split] if own_split in splits and len(splits) > 1 else [*splits]

    def finish(self, unlisted: list[str]) -> None:
        """Says how the splits were found, and what the lists and the files disagree on."""
        found = self._found
        folders = [folder_of(self._files[folder][0]) or "the top folder" for folder in self._splits]
        found.layout = "Pascal VOC"
        if folders:
            found.layout += f", with the splits that are listed in {' and '.join(folders[:3])}"
        if unlisted:
            found.explained.update(unlisted)
            what = f"{counted(len(unlisted), 'XML file')}, such as {unlisted[0]}"
            found.ignored.append(Ignored(what=what, reason="no list of a split has them"))
        for folder, splits in self._splits.items():
            if absent := [name for name in splits if (folder, name) not in self._matched]:
                found.warnings.append(
                    f"The lists of the splits name {counted(len(absent), 'image')} without an XML "
                    f"file, such as '{absent[0]:.80}'. They are left out."
                )

    def _lists_for(self, folder: str) -> str | None:
        """The nearest folder of lists, at or above a folder of annotations."""
        parts = folder.lower().split("/")
        for depth in range(len(parts), -1, -1):
            for inside in _LIST_FOLDERS:
                candidate = "/".join(filter(None, [*parts[:depth], inside]))
                if candidate in self._files:
                    return candidate
        return None

    def _read(self, folder: str) -> dict[str, list[int]]:
        splits: dict[str, list[int]] = {}
        # trainval.txt comes last, and adds only the images that no other list has.
        for file in sorted(self._files[folder], key=lambda file: stem_of(file) == "trainval"):
            self._found.files.append(file)
            split = split_named(stem_of(file))
            lines = read_lines(self._found.root / file, self._encoding)
            for name in dict.fromkeys(map(_listed_name, filter(None, lines))):
                if split is None:
                    splits.setdefault(name, [TRAIN])
                else:
                    splits.setdefault(name, []).append(split)
            if split in (None, TRAIN) and any(lines):
                self._lists_training.add(folder)
        return splits


def _listed_name(line: str) -> str:
    """The name of the image in a line such as `a`, or `images/a.jpg labels/a.xml`."""
    first = line.partition(" ")[0]
    name = posixpath.basename((first if is_image_name(first) else line).replace("\\", "/"))
    return stem_of(name) if is_image_name(name) or name.endswith(".xml") else comparable(name)
