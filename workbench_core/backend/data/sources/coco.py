"""Reads COCO annotations: one JSON file, or a folder with one for each split."""

from collections import Counter
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from workbench_core.backend.data import images
from workbench_core.backend.data.formats.coco import (
    Document,
    Record,
    are_numbers,
    checked_segmentation,
    is_number,
    read_document,
)
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import BadSample, first_problem, problem
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources.file_finder import FileFinder
from workbench_core.backend.data.splits import TRAIN, split_within
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.objects import Annotation, Objects, Scene
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

_OTHER_KINDS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info", ".")
"""How the names of JSON files begin that hold no annotations of objects."""


class _Unusable(Exception):
    """An annotation is left out. The message completes "Annotations that ..."."""


def read(path: Path, options: DataOptions, progress: Progress, with_masks: bool = False) -> Listing:
    if find_spec("pycocotools") is None:
        raise InputError("pycocotools is not installed. Install Trickbench with its 'coco' extra.")
    files = _annotation_files(path) if path.is_dir() else [path]
    documents = {file: read_document(file, progress) for file in files}
    root = path if path.is_dir() else path.parent
    if root.name.lower() == "annotations":
        root = root.parent
    categories = (name for each in documents.values() for name in each.categories.values())
    classes = list(dict.fromkeys(categories))

    finder = FileFinder(root, progress)
    names, scenes, splits = [], [], []
    problems = []
    dropped: Counter[str] = Counter()
    for file, document in documents.items():
        split = split_within(*file.relative_to(root).parts) if len(documents) > 1 else None
        scene_of: dict[str, Scene] = {}
        for count, image in enumerate(document.images):
            if count % 2000 == 0:
                progress("Finding the images", count, len(document.images))
            try:
                name = _find_image(str(image["file_name"]), file, root, finder)
                scene = _empty_scene(image, root / name)
            except BadSample as error:
                problems.append(problem(image["file_name"], f"{error} ({file.name})"))
                continue
            scene_of[str(image["id"])] = scene
            names.append(name)
            scenes.append(scene)
            splits.append(split or TRAIN)
        dropped += _annotate(scene_of, document, classes, with_masks)

    warnings = [
        f"Annotations that {why} are left out: {count:,}." for why, count in dropped.items()
    ]
    if not any(scene.annotations for scene in scenes):
        cause = f" {warnings[0]}" if warnings else first_problem(problems)
        raise InputError(f"{path} has no usable annotations.{cause or ' It lists none.'}")
    store = FileStore(root, names)
    targets = Objects(store, classes, scenes, with_masks, files if path.is_dir() else [])
    return Listing(
        store, Images(), targets, np.array(splits, np.int8), problems=problems, warnings=warnings
    )


def _annotation_files(folder: Path) -> list[Path]:
    found = sorted([*folder.glob("*.json"), *folder.glob("[!._]*/*.json")])
    found = [file for file in found if not file.name.startswith(_OTHER_KINDS)]
    of_splits = [
        file for file in found if split_within(*file.relative_to(folder).parts) is not None
    ]
    if of_splits:
        return of_splits
    if len(found) == 1:
        return found
    what = "several JSON files, none named train or val" if found else "no JSON file"
    raise InputError(f"{folder} holds {what}. Name the file of COCO annotations itself.")


def _find_image(file_name: str, annotations: Path, root: Path, finder: FileFinder) -> str:
    """Looks beside the annotations, in a folder named after them, and then anywhere below."""
    name = file_name.replace("\\", "/")
    split = annotations.stem.rpartition("_")[2]
    if "\0" not in name and len(name) < 250:  # The file system would refuse any other name.
        for folder in (annotations.parent, root / split, root / "images" / split):
            if not (folder / name).is_file():
                continue
            if name.startswith("/"):
                return str((folder / name).absolute())
            return (folder.relative_to(root) / name).as_posix()
    return finder.find(name)


def _empty_scene(image: Record, file: Path) -> Scene:
    """A scene of the size that the record states, or else of the file's size."""
    stated = [image.get("height"), image.get("width")]
    if are_numbers(stated) and all(1 <= side <= images.MAX_PIXELS for side in stated):
        height, width = map(int, stated)
    else:
        _, height, width = images.header(str(file))
    if height * width > images.MAX_PIXELS:
        raise BadSample(f"annotated as {width}x{height}, which is too large")
    return Scene(height, width)


def _annotate(
    scene_of: dict[str, Scene], document: Document, classes: list[str], with_masks: bool
) -> Counter[str]:
    """Adds each annotation to its image's scene. Counts those left out, by the reason."""
    label_of = {key: classes.index(name) + 1 for key, name in document.categories.items()}
    listed_images = {str(image["id"]) for image in document.images}
    dropped: Counter[str] = Counter()
    for record in document.annotations:
        image_id = str(record.get("image_id"))
        if image_id not in listed_images:
            dropped["name an image that is not listed"] += 1
        elif image_id in scene_of:
            scene = scene_of[image_id]
            try:
                scene.annotations.append(_annotation(record, scene, label_of, with_masks))
            except _Unusable as reason:
                dropped[str(reason)] += 1
    return dropped


def _annotation(
    record: Record, scene: Scene, label_of: dict[str, int], with_masks: bool
) -> Annotation:
    label = label_of.get(str(record.get("category_id")))
    if label is None:
        raise _Unusable("name a category that is not listed")
    box = record.get("bbox")
    if not (are_numbers(box) and len(box) == 4 and min(box[2:]) > 0):
        raise _Unusable("have no box of positive size")
    area = record.get("area")
    annotation = Annotation(
        bbox=box,
        category_id=label,
        area=area if is_number(area) else box[2] * box[3],
        iscrowd=int(record.get("iscrowd") in (1, "1")),
    )
    if with_masks:
        segmentation = checked_segmentation(record.get("segmentation"), scene.height, scene.width)
        if segmentation is None:
            raise _Unusable("have no usable segmentation")
        annotation["segmentation"] = segmentation
    return annotation


# torchvision's detectors take only images with three channels.
BOXES_READER = Reader(read, (Images,), channels=3)
MASKS_READER = Reader(partial(read, with_masks=True), (Images,), channels=3)
