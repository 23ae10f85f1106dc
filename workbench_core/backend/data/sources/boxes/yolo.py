"""Reads YOLO annotations: a text file for each image, with a line for each object."""

from collections.abc import Iterator

import numpy as np

from workbench_core.backend.data.formats.object_rows import ObjectRows
from workbench_core.backend.data.formats.yolo import read_labels
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.boxes.annotations import AnnotatedImage, Annotations
from workbench_core.backend.data.sources.boxes.repeats import remove_unlabelled_splits
from workbench_core.backend.data.sources.boxes.survey import looks_like_yolo
from workbench_core.backend.data.sources.boxes.tree import (
    ImageIndex,
    Tree,
    folder_of,
    split_of,
    stem_of,
)
from workbench_core.backend.data.sources.boxes.yolo_config import Description, describe
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import Ignored


def files_in(tree: Tree) -> list[str]:
    """The text files of each folder that has any YOLO labels. Some may be empty, or not labels."""
    return tree.in_folders_with(".txt", looks_like_yolo)


def read(
    tree: Tree, files: list[str], options: DataOptions, with_masks: bool, progress: Progress
) -> Annotations:
    """Finds the label files itself, since data.yaml may lead to others than `files`."""
    found = Annotations(tree.root, "cxcywh", in_shares=True)
    description = describe(tree, found, options.encoding, progress)
    label_files = _pair(tree, description, found)
    rows = ObjectRows(with_masks)
    label_of: dict[str, int] = {}
    for names in description.names.values():
        for number in sorted(names):
            label_of.setdefault(names[number], len(label_of))
    samples = list(_samples(tree, description, label_files))
    for count, (image, split) in enumerate(samples):
        if count % 1000 == 0:
            progress("Reading the labels", count, len(samples))
        file = label_files.get(image)
        if file is None:
            found.images.append(AnnotatedImage(image, "", split, None))
            continue
        try:
            objects = read_labels(tree.root / file, description.has_keypoints)
        except BadSample as error:
            found.add_problem(file, error)
            found.explained.add(image)
            continue
        found.files.append(file)
        names = description.names_for(file)
        for each in objects:
            name = names.get(each.number) if names else str(each.number)
            if name is None:
                found.drop("have a class number with no name (the first class is 0)", image)
            else:
                label = label_of.setdefault(name, len(label_of))
                rows.add(
                    len(found.images), label, each.box, [each.polygon] if each.polygon else None
                )
        found.images.append(AnnotatedImage(image, file, split, None))
    found.objects, found.classes = rows.columns(), list(label_of)
    if not description.names:
        _number_classes(found)
    remove_unlabelled_splits(found)
    _settle_missing(found, options)
    found.layout = f"YOLO, as {description.config} describes it" if description.config else "YOLO"
    return found


def _pair(tree: Tree, description: Description, found: Annotations) -> dict[str, str]:
    """The label file of each image that has one."""
    in_label_folders = set(files_in(tree))
    others = set(found.files)
    files = [
        file
        for file in tree.ending_in(".txt")
        if file not in others and (file in in_label_folders or _is_empty(tree, file))
    ]
    index = ImageIndex(tree.images(), files)
    label_files: dict[str, str] = {}
    unpaired = {}
    for file in files:
        try:
            image = index.find(file)
        except BadSample as error:
            unpaired[file] = error
            continue
        if label_files.setdefault(image, file) != file:
            unpaired[file] = BadSample(f"its image already has the labels of {label_files[image]}")
    used = {
        folder_of(file)
        for image, file in label_files.items()
        if image in description.splits or not description.splits
    }
    for file, reason in unpaired.items():
        if (folder_of(file) in used or not used) and looks_like_yolo(tree.root / file):
            found.add_problem(file, reason)
    return label_files


def _is_empty(tree: Tree, file: str) -> bool:
    path = tree.root / file
    return path.is_file() and path.stat().st_size <= 4


def _samples(
    tree: Tree, description: Description, label_files: dict[str, str]
) -> Iterator[tuple[str, int | None]]:
    """Each image with its split. Without lists, these are all in any folder that has labels."""
    if description.splits:
        yield from (
            (image, each) for image, splits in description.splits.items() for each in splits
        )
        return
    folders = {folder_of(image) for image in label_files}
    # An image that only differs from a labelled one by its ending is a copy, or a mask.
    labelled = {(folder_of(image), stem_of(image)) for image in label_files}
    for image in tree.images():
        folder = folder_of(image)
        if image in label_files:
            split = split_of(folder)
            yield image, split_of(folder_of(label_files[image])) if split is None else split
        elif folder in folders and (folder, stem_of(image)) not in labelled:
            yield image, split_of(folder)


def _number_classes(found: Annotations) -> None:
    """Puts classes that are known only by their numbers in the order of those."""
    order = np.argsort([int(name) for name in found.classes])
    found.classes = [found.classes[index] for index in order]
    found.objects = found.objects._replace(labels=np.argsort(order)[found.objects.labels])
    found.notes.append("No data.yaml or classes.txt names the classes, so they keep their numbers.")


def _settle_missing(found: Annotations, options: DataOptions) -> None:
    """Takes the images without a label file as backgrounds, or leaves them out."""
    images = [image for image in found.images if not image.origin]
    if not images:
        return
    what = f"{counted(len(images), 'image')} without a label file, such as {images[0].name}"
    if options.missing_labels == "ignore":
        for image in images:
            image.is_left_out = True
        found.remove_left_out()
        found.ignored.append(Ignored(what=what, reason="data.missing_labels is 'ignore'"))
        return
    sentence = f"Taken to show no objects: {what}."
    if options.missing_labels == "auto" and len(images) > len(found.images) / 2:
        found.warnings.append(
            f"{sentence} That is most of the images. Set data.missing_labels to 'ignore' if they "
            "have not been labelled yet, or else to 'background'."
        )
    else:
        found.notes.append(sentence)
