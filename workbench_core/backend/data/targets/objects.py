"""Boxes, and perhaps masks, as the targets of torchvision's detectors."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.affine import Transforms, transform_boxes, transform_mask
from workbench_core.backend.data.formats.object_rows import unpack
from workbench_core.backend.data.formats.outlines import decode_mask, run_lengths
from workbench_core.backend.data.framing import Placement
from workbench_core.backend.data.images import resize
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.targets.base import Targets
from workbench_core.backend.data.targets.masks import CACHE_BYTES
from workbench_core.backend.data.targets.scenes import Scenes, same_proportions, size_mismatch
from workbench_core.backend.data.views import TargetView
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.samples import Box

ObjectArrays = dict[str, np.ndarray]
"""One image's `boxes` (left, top, right, bottom), `labels` (from 1) and perhaps `masks`."""

_MOST_NAMED = 5
_SCRIPT_SETUP = """\
columns = {"boxes": arrays["boxes"], "labels": arrays["object_labels"]}
if "masks" in arrays:
    columns["masks"] = arrays["masks"]
self.objects = []
for start, end in pairwise(arrays["starts"]):
    self.objects.append({name: column[start:end] for name, column in columns.items()})"""


def moved_objects(
    arrays: ObjectArrays, matrices: list[np.ndarray], height: int, width: int
) -> dict[str, Tensor]:
    """One image's target for torchvision's detectors, without objects moved out of the image."""
    boxes = transform_boxes(arrays["boxes"], matrices, height, width).astype(np.float32)
    moved = {"boxes": boxes, "labels": arrays["labels"]}
    if "masks" in arrays:
        moved["masks"] = transform_mask(arrays["masks"], matrices, 0)
    visible = (boxes[:, 2:] - boxes[:, :2] > 0.25).all(axis=1)
    return {name: torch.from_numpy(values[visible]) for name, values in moved.items()}


def object_targets(
    objects: list[ObjectArrays], transforms: Transforms, inputs: Tensor
) -> list[dict[str, Tensor]]:
    """The targets of a batch, on the device of its inputs."""
    targets = []
    for row, arrays in enumerate(objects):
        own = [matrices[row] for matrices in transforms]
        tensors = moved_objects(arrays, own, *inputs.shape[2:])
        targets.append({name: tensor.to(inputs.device) for name, tensor in tensors.items()})
    return targets


class Objects(Targets):
    """The targets of detection, and `with_masks` of instance segmentation."""

    spatial = True
    may_be_unreadable = True
    script_setup = Snippet(_SCRIPT_SETUP, imports=("from itertools import pairwise",))
    script_batch = Snippet(
        "targets = object_targets([self.objects[index] for index in samples], transforms, inputs)",
        helpers=(object_targets,),
    )

    def __init__(
        self,
        store: Store,
        classes: list[str],
        scenes: Scenes,
        with_masks: bool,
        annotation_files: list[Path],
        first_rules: bool = False,
    ) -> None:
        """By the `first_rules`, sizes and masks are checked only as each sample is used."""
        super().__init__(len(scenes), classes, scenes.digest())
        self.scenes = scenes
        self._store = store
        self._with_masks = self.has_pixels = with_masks
        self._annotation_files = annotation_files
        self._first_rules = first_rules
        self._cache: dict[int, ObjectArrays] = {}
        self._cached_bytes = 0

    def placement(self, index: int) -> Placement:
        """Where a sample's image lies in the model's frame, in terms of its annotated size."""
        placement = self.frame.place(*self.scenes.file_sizes[index].tolist())
        height, width = self.scenes.sizes[index].tolist()
        return placement._replace(image_size=(height, width))

    def split_warnings(self, split: str, samples: np.ndarray) -> Iterator[str]:
        objects = self.scenes.objects
        is_inside = np.isin(objects.images, samples) & ~objects.is_crowd
        if len(samples) and not is_inside.any():
            yield f"The {split} split has no objects."
        elif split == "train":
            absent = np.setdiff1d(objects.labels[~objects.is_crowd], objects.labels[is_inside])
            if len(absent):
                yield f"The train split has no objects of {self._named(absent)}."

    def classes_in(self, index: int) -> list[int]:
        if self._first_rules:
            self._objects(index)
        return np.unique(self.scenes.objects.labels[self._rows(index)]).tolist()

    def has_class(self, class_index: int) -> np.ndarray:
        objects = self.scenes.objects
        images = objects.images[(objects.labels == class_index) & ~objects.is_crowd]
        return np.bincount(images, minlength=len(self.scenes)) > 0

    def pair(
        self, inputs: Tensor, samples: np.ndarray, transforms: Transforms
    ) -> tuple[Tensor, list[dict[str, Tensor]]]:
        objects = [self._objects(index) for index in samples.tolist()]
        return inputs, object_targets(objects, transforms, inputs)

    def read(self, index: int, matrices: list[np.ndarray]) -> dict[str, Tensor]:
        return moved_objects(self._objects(index), matrices, *self.shape[1:])

    def notes(self) -> Iterator[str]:
        objects = self.scenes.objects
        total = int(np.sum(~objects.is_crowd))
        sentence = f"There are {counted(total, 'object')} on {counted(len(self.scenes), 'image')}"
        if empty := len(self.scenes) - len(np.unique(objects.images)):
            sentence += f", of which {empty:,} show none"
        yield f"{sentence}."
        if crowds := len(objects.is_crowd) - total:
            yield f"Crowds and difficult objects are neither trained on nor scored: {crowds:,}."
        absent = np.setdiff1d(np.arange(len(self.classes)), objects.labels)
        if len(absent):
            yield f"No image has an object of {self._named(absent)}."
        if self.frame.resize == "crop":
            shown = sum(_is_shown(self._boxes(index)).sum() for index in range(len(self.scenes)))
            if shown < total:
                yield (
                    f"The centre crop cuts away {total - shown:,} of the {total:,} objects, which "
                    "count as missed in the mAP. Set data.resize to 'pad' to keep them."
                )

    def view(self, index: int) -> TargetView:
        objects = self._objects(index)
        is_shown = _is_shown(objects["boxes"])
        shown = zip(objects["labels"][is_shown], objects["boxes"][is_shown].tolist(), strict=True)
        boxes = [
            Box(class_index=int(label) - 1, left=left, top=top, right=right, bottom=bottom)
            for label, (left, top, right, bottom) in shown
        ]
        masks = objects["masks"][is_shown].astype(bool) if self._with_masks else None
        return TargetView(boxes=boxes, object_masks=masks)

    def files(self) -> list[Path]:
        return self._annotation_files

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        """The objects of all images in a row. `starts` says where each image's objects begin."""
        objects = [self._objects(index) for index in sorted(samples)]
        counts = np.zeros(count + 1, int)
        counts[np.sort(samples) + 1] = [len(each["labels"]) for each in objects]
        columns = {name: np.concatenate([each[name] for each in objects]) for name in objects[0]}
        return {"object_labels": columns.pop("labels"), "starts": counts.cumsum(), **columns}

    def _named(self, labels: np.ndarray) -> str:
        names = ", ".join(f"'{self.classes[label]}'" for label in labels[:_MOST_NAMED])
        return (
            f"{names} and {len(labels) - _MOST_NAMED} more" if labels[_MOST_NAMED:].size else names
        )

    def _rows(self, index: int) -> np.ndarray:
        """The rows of a sample's objects. Crowds are left out: only scoring uses them."""
        rows = self.scenes.rows_of(index)
        return rows.start + np.flatnonzero(~self.scenes.objects.is_crowd[rows])

    def _boxes(self, index: int) -> np.ndarray:
        boxes = self.scenes.objects.boxes[self._rows(index)]
        boxes[:, 2:] += boxes[:, :2]
        return self.placement(index).boxes_to_frame(boxes)

    def _objects(self, index: int) -> ObjectArrays:
        """A sample's objects in the model's frame."""
        if index in self._cache:
            return self._cache[index]
        if self._first_rules:
            self._check_proportions(index)
        rows = self._rows(index)
        objects = {
            "boxes": self._boxes(index),
            "labels": self.scenes.objects.labels[rows].astype(np.int64) + 1,
        }
        if self._with_masks:
            placement = self.placement(index)
            masks = [_mask(packed, placement) for packed in self.scenes.objects.outlines[rows]]
            objects["masks"] = np.array(masks, np.uint8).reshape(-1, *placement.frame_size)
        if self._cached_bytes < CACHE_BYTES:
            self._cache[index] = objects
            self._cached_bytes += sum(array.nbytes for array in objects.values())
        return objects

    def _check_proportions(self, index: int) -> None:
        annotated, actual = self.scenes.sizes[index], np.array(self._store.header(index)[1:])
        if not same_proportions(annotated, actual):
            raise BadSample(size_mismatch(annotated, actual))


def _is_shown(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])


def _mask(packed: bytes, placement: Placement) -> np.ndarray:
    try:
        full_size = decode_mask(run_lengths(unpack(packed), *placement.image_size))
    except Exception:  # pycocotools raises plain `Exception` too.
        raise BadSample("one of its segmentations is damaged") from None
    return placement.to_frame(full_size[..., None] * np.uint8(255), resize, 0)[..., 0] > 127
