"""Measures the image files, and settles which size the boxes of a resized image refer to."""

import numpy as np

from workbench_core.backend.data import images
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.boxes.annotations import AnnotatedImage, Annotations, Size
from workbench_core.backend.data.sources.boxes.orientation import Measures, overhang, swapped_where
from workbench_core.backend.data.targets.scenes import same_proportions, size_mismatch
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.base import Progress


def measure(found: Annotations, first_rules: bool, progress: Progress) -> Measures:
    """Reads each image's header, and removes the images whose size cannot be known."""
    rows = []
    for count, image in enumerate(found.images):
        if count % 1000 == 0:
            progress("Measuring the images", count, len(found.images))
        try:
            upright, orientation = _measure(str(found.root / image.name), image, first_rules)
        except BadSample as error:
            found.leave_out(image, error)
            continue
        rows.append((*upright, *(image.stated or upright), image.stated is not None, orientation))
    found.remove_left_out()
    table = np.array(rows, np.int64).reshape(-1, 6)
    return Measures(table[:, :2], table[:, 2:4], table[:, 4] == 1, table[:, 5])


def _measure(file: str, image: AnnotatedImage, first_rules: bool) -> tuple[Size, int]:
    stated = image.stated
    if stated is not None and stated[0] * stated[1] > images.MAX_PIXELS:
        raise BadSample(f"annotated as {stated[1]}x{stated[0]}, which is too large")
    if first_rules:
        return stated or images.header(file, first_rules=True)[1:], 1
    try:
        facts = images.facts_of(file)
    except BadSample:
        if stated is None:
            raise
        return stated, 1  # Like any unreadable image, it is reported when it is decoded.
    return facts.shape[1:], facts.orientation


def annotated_sizes(
    found: Annotations,
    measures: Measures,
    is_stored: np.ndarray,
    in_shares: np.ndarray,
    options: DataOptions,
) -> np.ndarray:
    """The upright size that each image's boxes refer to. It leaves out images where none fits."""
    stated, actual = measures.stated_upright(), measures.upright
    has_objects = np.bincount(found.objects.images, minlength=len(found.images)) > 0
    if options.box_units == "file_pixels":
        return actual
    is_reshaped = ~same_proportions(stated, actual)
    sizes = np.where((in_shares | (is_reshaped & ~has_objects))[:, None], actual, stated)
    differs = (sizes != actual).any(axis=1) & has_objects
    if options.box_units == "pixels" or not differs.any():
        return sizes

    is_swapped = is_stored & measures.is_sideways
    beyond_stated = overhang(found, swapped_where(is_swapped, stated))[differs].any()
    beyond_file = overhang(found, swapped_where(is_swapped, actual))[differs].any()
    first = differs.argmax()
    cause = (
        f"The size of {counted(differs.sum(), 'image')} differs from the annotations, such as "
        f"{found.images[first].name}: {size_mismatch(stated[first], actual[first])}."
    )
    if beyond_stated and not beyond_file:
        found.warnings.append(
            f"{cause} The boxes fit only the files, so the stated sizes are passed over. Set "
            "data.box_units to 'file_pixels' to confirm that."
        )
        return np.where(differs[:, None], actual, sizes)
    found.warnings.append(
        f"{cause} Boxes are scaled to an image that was resized in proportion, and any other is "
        "left out. Set data.box_units to 'pixels' if the images were resized or stretched, or to "
        "'file_pixels' if only the stated sizes are wrong."
    )
    for index in np.flatnonzero(differs & is_reshaped):
        found.leave_out(found.images[index], size_mismatch(stated[index], actual[index]))
    return sizes
