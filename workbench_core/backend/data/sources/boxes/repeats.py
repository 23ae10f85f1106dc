"""Settles images and objects that the annotations list more than once, and the images' splits."""

from collections import defaultdict

import numpy as np

from workbench_core.backend.data.sources.boxes.annotations import AnnotatedImage, Annotations
from workbench_core.backend.data.splits import SPLITS, TEST, TRAIN, VAL
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.reading import Ignored


def remove_repeated_images(found: Annotations) -> None:
    """Makes each image file one sample, in one split."""
    copies = defaultdict(list)
    for index, image in enumerate(found.images):
        copies[image.name].append(index)
    if len(copies) == len(found.images):
        return
    order = _order_of_splits(found.images)
    owner = np.arange(len(found.images))
    cases = defaultdict(list)
    for indices in copies.values():
        first, *others = sorted(indices, key=lambda index: order.index(found.images[index].split))
        kept = found.images[first]
        for index in others:
            image = found.images[index]
            image.is_left_out = True
            if (image.origin, image.split) == (kept.origin, kept.split):
                owner[index] = first
            if warning := _repeat_warning(kept, image):
                cases[warning].append((kept, image))
    found.objects = found.objects._replace(images=owner[found.objects.images])
    found.remove_left_out()
    for warning, pairs in cases.items():
        kept, image = pairs[0]
        what = f"{counted(len(pairs), 'image')}, such as {image.name}"
        found.warnings.append(warning.format(what=what, kept=kept.origin, other=image.origin))


def _order_of_splits(images: list[AnnotatedImage]) -> list[int | None]:
    """Which split keeps an image. Training gives way, unless that would leave it nothing."""
    held_out = {image.name for image in images if image.split in (VAL, TEST)}
    if all(image.name in held_out for image in images):
        return [TRAIN, VAL, TEST, None]
    return [VAL, TEST, TRAIN, None]


def _repeat_warning(kept: AnnotatedImage, other: AnnotatedImage) -> str | None:
    """A template with `what`, and the annotation files `kept` and `other`."""
    if kept.split != other.split:
        if kept.split is None or other.split is None:
            return None  # A file of all images, beside the file of one split.
        return (
            f"The {SPLITS[other.split]} split shares {{what}}, with the {SPLITS[kept.split]} "
            f"split. They are used in the {SPLITS[kept.split]} split only. List each image once."
        )
    if kept.origin == other.origin:
        return "{kept} repeats {what}, under another id. Their objects are put together."
    return (
        "Two files annotate {what}. There, {kept} is used and {other} is not. Remove one, or name "
        "the COCO files to use in data.annotation_files."
    )


def remove_repeated_objects(found: Annotations) -> None:
    """A detector can find only one of two equal objects, so the other would count as missed."""
    objects = found.objects
    keys = [*objects.boxes.T, objects.is_crowd, objects.labels, objects.images]
    order = np.lexsort(keys)
    equals_last = np.ones(max(len(order) - 1, 0), bool)
    for key in [*keys, objects.outlines]:
        ordered = key[order]
        equals_last &= ordered[1:] == ordered[:-1]
    is_repeat = np.zeros(len(order), bool)
    is_repeat[order[1:]] = equals_last
    found.drop_objects(is_repeat, "repeat another exactly")


def remove_unlabelled_splits(found: Annotations) -> None:
    """Leaves out a held-out split that has no objects at all, as a competition's test split has."""
    annotated = {found.images[index].split for index in np.unique(found.objects.images)}
    for split in {VAL, TEST} - annotated:
        images = [image for image in found.images if image.split == split]
        if not images or not annotated:
            continue
        for image in images:
            image.is_left_out = True
        what = f"the {SPLITS[split]} split, of {counted(len(images), 'image')}"
        found.ignored.append(Ignored(what=what, reason="it has no objects to be scored on"))
        if split == VAL:
            found.warnings.append(
                "The validation split has no objects, so it is not used, and a share of the "
                "training images is held out instead. Check that its annotations are in place."
            )
    found.remove_left_out()
