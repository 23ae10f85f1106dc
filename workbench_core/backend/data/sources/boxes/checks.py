"""The checks that every format goes through, which end in boxes on upright images, in pixels."""

import numpy as np

from workbench_core.backend.data.formats.annotation_text import NO_BOX
from workbench_core.backend.data.formats.object_rows import pack, unpack
from workbench_core.backend.data.formats.outlines import Outline, is_damaged, usable_part
from workbench_core.backend.data.sources.boxes import conventions, repeats
from workbench_core.backend.data.sources.boxes.annotations import Annotations
from workbench_core.backend.data.sources.boxes.conventions import SLACK
from workbench_core.backend.data.sources.boxes.orientation import (
    drawn_as_stored,
    swapped_where,
    turn_boxes,
    turn_outline,
)
from workbench_core.backend.data.sources.boxes.sizes import annotated_sizes, measure
from workbench_core.backend.data.targets.scenes import Scenes
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

NO_OUTLINE = "have no usable segmentation"


def checked_scenes(
    found: Annotations, options: DataOptions, with_masks: bool, progress: Progress
) -> Scenes:
    """Leaves in `found` the images that can be used, and returns their scenes."""
    if not options.first_rules:
        repeats.remove_repeated_images(found)
        repeats.remove_unlabelled_splits(found)
    _sort_by_image(found)
    if options.first_rules:
        sizes = measure(found, True, progress).stated
        found.drop_objects(found.objects.boxes[:, 2:].min(axis=1) <= 0, NO_BOX)
        if with_masks:
            _check_outlines(found, sizes, first_rules=True)
        return Scenes(found.objects, sizes, sizes)

    measures = measure(found, False, progress)
    in_shares = conventions.find_units(found, options)
    room = np.maximum(measures.upright, measures.stated)
    room = np.maximum(room, swapped_where(measures.is_sideways, room))
    box_format = conventions.find_format(found, room, in_shares, options)
    if box_format != found.box_format or in_shares.any():
        found.objects.areas[:] = np.nan  # They may be in the wrong units too.
    boxes = conventions.as_xywh(found.objects.boxes, box_format)
    found.objects = found.objects._replace(boxes=boxes)
    found.drop_objects(boxes[:, 2:].min(axis=1) <= 0, NO_BOX)

    is_stored = drawn_as_stored(found, measures, in_shares, options)
    sizes = annotated_sizes(found, measures, is_stored, in_shares, options)
    is_kept = found.remove_left_out()
    drawn_sizes = swapped_where(is_stored & measures.is_sideways, sizes)[is_kept]
    _scale_shares(found, drawn_sizes, in_shares[is_kept])
    _keep_inside(found, drawn_sizes)
    if with_masks:
        _check_outlines(found, drawn_sizes, first_rules=False)
    repeats.remove_repeated_objects(found)
    scenes = Scenes(found.objects, sizes[is_kept], measures.upright[is_kept])
    _turn(scenes, np.where(is_stored, measures.orientations, 1)[is_kept])
    return scenes


def _sort_by_image(found: Annotations) -> None:
    if (np.diff(found.objects.images) < 0).any():
        found.objects = found.objects.take(np.argsort(found.objects.images, kind="stable"))


def _scale_shares(found: Annotations, sizes: np.ndarray, in_shares: np.ndarray) -> None:
    if not in_shares.any():
        return
    objects = found.objects
    scales = np.where(in_shares[:, None], sizes[:, ::-1], 1)
    objects.boxes[:] *= np.tile(scales, 2)[objects.images]
    for row in np.flatnonzero(in_shares[objects.images] & objects.outlines.astype(bool)):
        outline = unpack(objects.outlines[row])
        if isinstance(outline, list) and _is_under_a_pixel(outline):
            points = (np.reshape(polygon, (-1, 2)) for polygon in outline)
            scale = scales[objects.images[row]]
            objects.outlines[row] = pack([(each * scale).ravel().tolist() for each in points])


def _is_under_a_pixel(polygons: list[list[float]]) -> bool:
    return max(map(max, polygons)) < 1.5


def _keep_inside(found: Annotations, sizes: np.ndarray) -> None:
    """Drops the boxes that show nothing of their image, and clips those that reach beyond it."""
    is_tiny = found.objects.boxes[:, 2:].max(axis=1) < 1
    found.drop_objects(is_tiny, "are smaller than a pixel")
    boxes, limits = found.objects.boxes, sizes[:, ::-1].astype(np.int32)[found.objects.images]
    is_outside = ((boxes[:, :2] >= limits) | (boxes[:, :2] <= -boxes[:, 2:])).any(axis=1)
    found.drop_objects(is_outside, "lie outside their image")
    boxes, limits = found.objects.boxes, limits[~is_outside]
    ends = boxes[:, :2] + boxes[:, 2:]
    is_cut = ((boxes[:, :2] < -SLACK) | (ends - SLACK > limits)).any(axis=1)
    if is_cut.any():
        starts = boxes[is_cut, :2].clip(0)
        boxes[is_cut] = np.hstack([starts, np.minimum(ends[is_cut], limits[is_cut]) - starts])
        found.warnings.append(
            f"Boxes that reach outside their image, as in {found.first_image(is_cut)}, are cut at "
            f"its edge: {is_cut.sum():,} of {len(boxes):,}. If that is unexpected, check "
            "data.box_format and data.box_units."
        )


def _check_outlines(found: Annotations, sizes: np.ndarray, first_rules: bool) -> None:
    objects = found.objects
    is_unusable = ~objects.outlines.astype(bool)
    for row in np.flatnonzero(~is_unusable):
        outline = unpack(objects.outlines[row])
        usable = usable_part(outline, *sizes[objects.images[row]].tolist())
        if usable is None or (not first_rules and _is_faulty(usable)):
            is_unusable[row] = True
        elif len(usable) < len(outline):
            objects.outlines[row] = pack(usable)
    found.drop_objects(is_unusable, NO_OUTLINE)


def _is_faulty(outline: Outline) -> bool:
    return _is_under_a_pixel(outline) if isinstance(outline, list) else is_damaged(outline)


def _turn(scenes: Scenes, orientations: np.ndarray) -> None:
    """Moves the objects of each image from its stored pixels to the upright image."""
    boxes, outlines = scenes.objects.boxes, scenes.objects.outlines
    for index in np.flatnonzero(orientations != 1).tolist():
        rows, orientation, size = scenes.rows_of(index), orientations[index], scenes.sizes[index]
        boxes[rows] = turn_boxes(boxes[rows], orientation, size)
        for row in range(rows.start, rows.stop):
            if outlines[row] is not None:
                outlines[row] = pack(turn_outline(unpack(outlines[row]), orientation, size))
