"""Takes a mask from each item, or boxes as torchvision's detectors have them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from workbench_core.backend.data.formats.object_rows import ObjectColumns
from workbench_core.backend.data.framing import Frame, Placement
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.datasets.fields import (
    Field,
    as_tensor,
    stacked,
    tensor_or_none,
)
from workbench_core.backend.data.sources.datasets.items import Items
from workbench_core.backend.data.sources.datasets.probing import Probe
from workbench_core.backend.data.sources.datasets.store import ConvertedStore, Roles
from workbench_core.backend.data.sources.datasets.target_kinds import (
    TargetKind,
    TargetSource,
    read_target,
)
from workbench_core.backend.data.targets.base import IGNORED, Targets
from workbench_core.backend.data.targets.masks import Masks
from workbench_core.backend.data.targets.objects import Objects
from workbench_core.backend.data.targets.scenes import Scenes
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

_USUAL_IGNORED = 255
_MOST_MASK_VALUES = 2**15


def mask_numbers(ignored: int | None, column: Any) -> Tensor:
    """Each pixel's class number. Negative ones and the value `ignored` are left out of the loss."""
    masks = stacked(column).long()
    masks = masks.reshape(len(masks), *masks.shape[-2:])
    masks = masks.masked_fill(masks < 0, IGNORED)
    return masks if ignored is None else masks.masked_fill(masks == ignored, IGNORED)


def detector_targets(column: Any) -> list[dict[str, Tensor]]:
    """Each image's boxes and labels, without the crowds, which are neither learnt nor missed."""
    targets = []
    for objects in column:
        boxes = as_tensor(objects["boxes"]).float().reshape(-1, 4)
        labels = as_tensor(objects["labels"]).long()
        is_single = as_tensor(objects.get("iscrowd", [0] * len(labels))) == 0
        targets.append({"boxes": boxes[is_single], "labels": labels[is_single]})
    return targets


def _size_of(image: Any) -> tuple[int, int]:
    """The height and the width of a PIL image, or of a tensor whose channels come first."""
    if isinstance(image, Image.Image):
        return image.height, image.width
    height, width = as_tensor(image).shape[-2:]
    return height, width


def _store_of(source: TargetSource) -> ConvertedStore:
    return ConvertedStore(source.items, Roles((source.first_input,), source.target))


def _pixel_counts(image: Any, value: Any) -> dict[int, int]:
    mask = tensor_or_none(value)
    if mask is None or mask.shape not in (_size_of(image), (1, *_size_of(image))):
        found = f"a {type(value).__name__}" if mask is None else f"of shape {tuple(mask.shape)}"
        raise BadSample(
            f"is {found}. Give a class number for each pixel, in shape {_size_of(image)}"
        )
    if mask.is_floating_point() and not mask.eq(mask.round()).all():
        raise BadSample(
            "holds fractions, as a mask does after ToTensor or a smooth resize. Give whole class "
            "numbers"
        )
    numbers = mask.long().clamp(min=-1).numpy().ravel()
    if numbers.max() >= _MOST_MASK_VALUES:
        raise BadSample(f"holds {numbers.max():,}. Number the classes from 0")
    counts = np.bincount(numbers + 1)[1:]
    return {int(number): int(counts[number]) for number in np.flatnonzero(counts)}


def _read_mask(items: Items, target: Field, ignored: int | None, index: int) -> np.ndarray:
    return mask_numbers(ignored, [read_target(items, target, index)])[0].numpy()


class _UntouchedMasks(Masks):
    """They are only shown from here. Batches take them from the items, at their own size."""

    def _mask(self, index: int) -> np.ndarray:
        return self._read_labels(index)


class PixelClasses(TargetKind):
    noun = "mask"
    usual_keys = ("mask", "masks", "segmentation", "seg")
    options_used = ("class_count", "ignore_index")
    is_spatial = True
    needs_one_image = True

    def suits(self, value: Any) -> bool:
        mask = tensor_or_none(value)
        if mask is None or not (mask.ndim == 2 or (mask.ndim == 3 and len(mask) == 1)):
            return False
        return not mask.is_floating_point() or bool(mask.eq(mask.round()).all())

    def listed(self, source: TargetSource) -> Targets:
        assert source.target is not None
        found = [counts or {} for counts in source.scan(_pixel_counts)]
        values = {value for counts in found for value in counts}
        ignored = _ignored_value(source, values)
        classes = source.classes(max(values - {ignored}, default=0))
        pixel_counts = np.zeros((len(found), len(classes)), np.int64)
        for row, counts in zip(pixel_counts, found, strict=True):
            for value in counts.keys() - {ignored}:
                row[value] = counts[value]
        self.batch_function, self.batch_arguments = mask_numbers, (ignored,)
        read = partial(_read_mask, source.items, source.target, ignored)
        kind = _UntouchedMasks if source.untouched else Masks
        details: Any = {"mask_values": list(range(len(classes)))}
        return kind(_store_of(source), read, classes, details, pixel_counts)


def _ignored_value(source: TargetSource, values: set[int]) -> int | None:
    chosen = source.options.ignore_index
    if chosen != "auto":
        return None if chosen == "none" else chosen
    if max(values, default=0) != _USUAL_IGNORED or _USUAL_IGNORED - 1 in values:
        return None
    if values <= {0, _USUAL_IGNORED}:
        raise InputError(
            "The masks hold only 0 and 255. If 255 is the foreground, make it 1 in the Dataset.",
            "data.ignore_index",
        )
    source.warnings.append(
        "Mask pixels of 255 are left out of the loss and the scores. Set data.ignore_index to 255 "
        "to confirm that, or to 'none'."
    )
    return _USUAL_IGNORED


def _objects_of(image: Any, value: Any) -> tuple[tuple[int, int], np.ndarray]:
    """The image's size, and a row for each object: its corners, its label and if it is a crowd."""
    if not (isinstance(value, Mapping) and "boxes" in value and "labels" in value):
        raise BadSample("must be a dict with 'boxes' and 'labels', as torchvision's detectors take")
    try:
        boxes = as_tensor(value["boxes"]).double().reshape(-1, 4)
        labels = as_tensor(value["labels"]).double()
        is_crowd = as_tensor(value.get("iscrowd", [0] * len(labels))).double()
        rows = torch.column_stack([boxes, labels, is_crowd]).numpy()
    except (TypeError, ValueError, RuntimeError):
        raise BadSample("must have four numbers in 'boxes' for each of its 'labels'") from None
    if not (rows[:, 2:4] > rows[:, :2]).all():
        raise BadSample("has a box without an area. Give the corners in pixels, as x1, y1, x2, y2")
    if (rows[:, 4] < 1).any():
        raise BadSample("has the label 0, which is a detector's background. Count classes from 1")
    return _size_of(image), rows


class _UntouchedObjects(Objects):
    """They are only shown and scored from here. Each image keeps its own size."""

    def placement(self, index: int) -> Placement:
        height, width = self.scenes.sizes[index].tolist()
        return Frame(height, width).place(height, width)


class Boxes(TargetKind):
    noun = "dict of boxes and labels"
    options_used = ("class_count",)
    needs_one_image = True
    is_spatial = True
    lists_inputs = True

    def find(self, probe: Probe, options: DataOptions) -> Field | None:
        if self.suits(probe.first) and not probe.items.are_collated:
            return Field("item", ())
        return super().find(probe, options)

    def suits(self, value: Any) -> bool:
        return isinstance(value, Mapping) and "boxes" in value

    def listed(self, source: TargetSource) -> Targets:
        found = [each or ((1, 1), np.zeros((0, 6))) for each in source.scan(_objects_of)]
        sizes = np.array([size for size, _ in found])
        rows = np.concatenate([own for _, own in found])
        highest = int(rows[:, 4].max(initial=1))
        names = source.class_names
        if names and "background" not in str(names[0]).lower():
            source.class_names = ["background", *names]
        objects = ObjectColumns(
            images=np.repeat(np.arange(len(found)), [len(own) for _, own in found]),
            labels=rows[:, 4].astype(np.int64) - 1,
            boxes=np.hstack([rows[:, :2], rows[:, 2:4] - rows[:, :2]]),
            areas=np.full(len(rows), np.nan),
            is_crowd=rows[:, 5] != 0,
            integers=np.zeros(len(rows), np.int8),
            outlines=np.full(len(rows), None),
        )
        self.batch_function = detector_targets
        kind = _UntouchedObjects if source.untouched else Objects
        classes = source.classes(highest)[1:]
        return kind(_store_of(source), classes, Scenes(objects, sizes, sizes), False, [])
