"""Reads COCO annotations: one JSON file, or a folder with one or more for each split."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats.coco import Document
from workbench_core.backend.data.formats.object_rows import ObjectColumns
from workbench_core.backend.data.problems import BadSample, problem
from workbench_core.backend.data.sources.boxes.annotations import (
    NO_CLASS,
    AnnotatedImage,
    Annotations,
    stated_size,
)
from workbench_core.backend.data.sources.boxes.survey import looks_like_coco
from workbench_core.backend.data.sources.boxes.tree import Tree, folder_of, split_of
from workbench_core.backend.data.sources.file_finder import FileFinder
from workbench_core.backend.data.splits import TRAIN, split_within
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import Ignored

_OTHER_KINDS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info", ".")
"""How the names of COCO's other JSON files begin."""
_BACKGROUND_NAMES = ("background", "_background_", "__background__")


def files_in(tree: Tree) -> list[str]:
    """The COCO files of objects, in the order in which their images become samples."""
    files = [file for file in tree.ending_in(".json") if looks_like_coco(tree.root / file)]
    of_objects = [file for file in files if not posixpath.basename(file).startswith(_OTHER_KINDS)]
    return sorted(of_objects, key=Path)


def files_by_first_rules(folder: Path) -> list[Path]:
    found = sorted([*folder.glob("*.json"), *folder.glob("[!._]*/*.json")])
    found = [file for file in found if not file.name.startswith(_OTHER_KINDS)]
    of_splits = [
        file for file in found if split_within(*file.relative_to(folder).parts) is not None
    ]
    if not of_splits and len(found) != 1:
        raise InputError(f"{folder} no longer holds the COCO files of this run. Put them back.")
    return of_splits or found


def read(
    tree: Tree, files: list[str], options: DataOptions, with_masks: bool, progress: Progress
) -> Annotations:
    found = Annotations(tree.root, "xywh", parts=[])
    documents = {file: Document(tree.root / file, options, with_masks, progress) for file in files}
    _set_aside_incomplete(documents, found)
    if not (options.first_rules or options.annotation_files):
        _set_aside_extra(documents, found)
        _warn_of_unread(tree, list(documents), found)
    names = _category_names(documents, found, options.first_rules)
    found.classes = list(dict.fromkeys(name for each in names for name in each.values()))
    if not options.first_rules:
        _remove_headings(documents, names, found)

    finder = FileFinder(tree.root, progress)
    columns = []
    for (file, document), name_of in zip(documents.items(), names, strict=True):
        split = split_within(*file.split("/")) if options.first_rules else split_of(file)
        index_of = _add_images(document, file, split, found, finder, options, progress)
        columns.append(_objects(document, index_of, name_of, found))
        found.parts.append(file)
        found.extents += document.objects.extents
    found.objects = ObjectColumns.join(columns)
    if count := sum(document.boxes_from_polygons for document in documents.values()):
        found.notes.append(f"Objects without a box get the one around their polygons: {count:,}.")
    found.files = list(documents)
    more = f" and {len(documents) - 4} more" if len(documents) > 4 else ""
    found.layout = f"COCO, from {', '.join(found.files[:4])}{more}"
    return found


def _set_aside_incomplete(documents: dict[str, Document], found: Annotations) -> None:
    """Removes files such as that of an unlabelled test split, unless no other is left."""
    for file, document in list(documents.items()):
        if missing := sorted({"images", "annotations"} - document.lists):
            if len(documents) == 1:
                raise InputError(
                    f"{document.file} is not COCO JSON: it needs a list of '{missing[0]}'. Export "
                    "the annotations as COCO, Pascal VOC or YOLO."
                )
            del documents[file]
            found.explained.add(file)
            if split_of(file) is None:
                found.ignored.append(Ignored(what=file, reason=f"it has no list of {missing[0]}"))
            else:
                found.warnings.append(
                    f"{file} has no list of {missing[0]}, so it is not used. List the other files "
                    "in data.annotation_files to confirm that."
                )


def _set_aside_extra(documents: dict[str, Document], found: Annotations) -> None:
    """A file that names no split is the training split, unless another file is named so."""
    of_splits = {file: split_of(file) for file in documents}
    unnamed = [file for file, split in of_splits.items() if split is None]
    if TRAIN not in of_splits.values():
        if unnamed and len(documents) > 1:
            found.notes.append(
                f"A file whose name has no split, such as {unnamed[0]}, is taken for training."
            )
        return
    extras = {file: documents.pop(file) for file in unnamed}
    listed = {name for document in documents.values() for name in _base_names(document)}
    for file, document in extras.items():
        found.explained.add(file)
        if others := len(set(_base_names(document)) - listed):
            found.warnings.append(
                f"{file} is not used, because its name has no split and another file is for "
                f"training. It has images that no other file lists ({others:,}). Put train, val "
                "or test in its name, or list the files to use in data.annotation_files."
            )
        else:
            reason = "the files of the splits list all of its images"
            found.ignored.append(Ignored(what=file, reason=reason))


def _base_names(document: Document) -> Iterator[str]:
    for image in document.images.values():
        yield posixpath.basename(image.file_name.replace("\\", "/"))


def _warn_of_unread(tree: Tree, files: list[str], found: Annotations) -> None:
    """Warns of a file that is named like that of a split, but is empty or not COCO."""
    folders = {folder_of(file) for file in files}
    names = {posixpath.basename(file) for file in files}
    known = {*files, *found.explained}
    unread = []
    for file in tree.ending_in(".json"):
        name = posixpath.basename(file)
        is_of_split = folder_of(file) in folders and split_of(name) is not None
        is_expected = (is_of_split or name in names) and not name.startswith(_OTHER_KINDS)
        if is_expected and file not in known:
            unread.append(file)
    if unread:
        found.explained.update(unread)
        found.warnings.append(
            f"{', '.join(unread[:3])} is empty or is not COCO JSON, so it is not used. Export it "
            "again, or list the other files in data.annotation_files."
        )


def _category_names(
    documents: dict[str, Document], found: Annotations, first_rules: bool
) -> list[dict[str, str]]:
    """For each file, the name of each category by its id, in the order of the ids."""
    named = {
        key: category.name
        for document in documents.values()
        for key, category in document.categories.items()
        if category.name
    }
    names = []
    unnamed = set()
    for document in documents.values():
        name_of = {}
        keys = list(document.categories)
        if not keys and not first_rules:
            keys = [key for key in document.category_ids if key != "None"]
        for key in sorted(keys, key=lambda key: key.zfill(20)):
            name = document.categories[key].name if document.categories else ""
            if not name and not first_rules:
                name = named.get(key, f"category {key}")
                unnamed |= {key} - named.keys()
            name_of[key] = name
        names.append(name_of)
    if unnamed:
        found.notes.append(
            f"A category without a name is called by its id, such as 'category {min(unnamed)}'."
        )
    return names


def _remove_headings(
    documents: dict[str, Document], names: list[dict[str, str]], found: Annotations
) -> None:
    """Removes categories without objects that only group the others, or name the background."""
    used = set()
    headings = {name for name in found.classes if name.lower() in _BACKGROUND_NAMES}
    for document, name_of in zip(documents.values(), names, strict=True):
        used |= {name_of.get(key) for key in document.category_ids}
        categories = document.categories.values()
        headings |= {each.supercategory for each in categories if each.supercategory != each.name}
    unused = headings - used
    for name in found.classes:
        if name in unused:
            reason = "it has no objects, and only groups the others or names the background"
            found.ignored.append(Ignored(what=f"the category '{name}'", reason=reason))
    found.classes = [name for name in found.classes if name not in unused]


def _add_images(
    document: Document,
    file: str,
    split: int | None,
    found: Annotations,
    finder: FileFinder,
    options: DataOptions,
    progress: Progress,
) -> dict[str, int]:
    """Adds the images whose files are found, and returns the index of each by its id."""
    folders = _image_folders(found.root, file, options.first_rules)
    in_place = {}
    for count, (key, image) in enumerate(document.images.items()):
        if count % 2000 == 0:
            progress("Finding the images", count, len(document.images))
        in_place[key] = _look_in(found.root, folders, image.file_name)
    # Once some images are where they belong, one in another split's folder only shares its name.
    keeps_to_split = split is not None and any(in_place.values()) and not options.first_rules
    index_of = {}
    for key, image in document.images.items():
        try:
            name = in_place[key] or finder.find(image.file_name)
            is_elsewhere = not in_place[key] and split_of(folder_of(name)) not in (None, split)
            if keeps_to_split and is_elsewhere and "/" not in image.file_name:
                raise BadSample("no such image among those of its split")
        except BadSample as error:
            found.problems.append(problem(image.file_name, f"{error} ({document.file.name})"))
            continue
        index_of[key] = len(found.images)
        size = stated_size(image.size)
        found.images.append(AnnotatedImage(name, file, split, size, part=len(found.parts)))
    return index_of


def _image_folders(root: Path, file: str, first_rules: bool) -> list[str]:
    """Where the images of an annotation file usually are: beside it, or named after it."""
    beside, stem = Path(file).parent, Path(file).stem
    split = stem.rpartition("_")[2]
    folders = [beside, Path(split), Path("images", split)]
    if not first_rules:
        base = beside.parent if beside.name.lower() == "annotations" else beside
        for name in (split, stem):
            folders += [base / name, base / "images" / name, base / name / "images"]
        folders += [base / "images", base / "data", base]
    return [folder.as_posix() for folder in dict.fromkeys(folders) if (root / folder).is_dir()]


def _look_in(root: Path, folders: list[str], file_name: str) -> str | None:
    name = file_name.replace("\\", "/")
    if "\0" in name or len(name.encode(errors="replace")) >= 250:
        return None  # The file system would refuse such a name.
    for folder in folders:
        if (root / folder / name).is_file():
            return Path(folder, name).as_posix()
    return None


def _objects(
    document: Document, index_of: dict[str, int], name_of: dict[str, str], found: Annotations
) -> ObjectColumns:
    """A file's objects, with the indices of their images and classes in `found`."""
    objects = document.objects.columns()
    label_of = {name: label for label, name in enumerate(found.classes)}
    labels = [label_of[name_of[key]] if key in name_of else -1 for key in document.category_ids]
    images = [index_of.get(key, -1) for key in document.image_ids]
    is_listed = np.array([key in document.images for key in document.image_ids], bool)
    unlisted = np.count_nonzero(~is_listed[objects.images])
    objects = objects._replace(
        images=np.array(images, np.int32)[objects.images],
        labels=np.array(labels, np.int32)[objects.labels],
    )
    has_image, has_class = objects.images >= 0, objects.labels >= 0
    found.dropped += document.dropped
    found.dropped[NO_CLASS] += int(np.count_nonzero(has_image & ~has_class))
    found.dropped["name an image that is not listed"] += int(unlisted)
    return objects if (has_image & has_class).all() else objects.take(has_image & has_class)
