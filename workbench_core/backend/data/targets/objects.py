"""Boxes, and perhaps masks, from COCO annotations."""

import hashlib
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.affine import Transforms, transform_boxes, transform_mask
from workbench_core.backend.data.formats.coco import RunLengths
from workbench_core.backend.data.images import resize
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.targets.base import Targets
from workbench_core.backend.data.targets.masks import CACHE_BYTES
from workbench_core.spec.catalog.snippets import Snippet

ObjectArrays = dict[str, np.ndarray]
"""One image's `boxes` (left, top, right, bottom), `labels` (from 1) and perhaps `masks`."""

_SCRIPT_SETUP = """\
columns = {"boxes": arrays["boxes"], "labels": arrays["object_labels"]}
if "masks" in arrays:
    columns["masks"] = arrays["masks"]
self.objects = []
for start, end in pairwise(arrays["starts"]):
    self.objects.append({name: column[start:end] for name, column in columns.items()})"""


class Annotation(TypedDict):
    """One object as COCO describes it, but with `category_id` counted from 1 in class order."""

    bbox: list[float]
    category_id: int
    area: float
    iscrowd: int
    segmentation: NotRequired[list[list[float]] | RunLengths]


# The data's fingerprint hashes the repr of these. Renaming the class or a field, or reordering an
# annotation's keys, would stop older runs from resuming.
@dataclass
class Scene:
    """One annotated image."""

    height: int
    width: int
    annotations: list[Annotation] = field(default_factory=list)


def object_targets(
    objects: list[ObjectArrays], transforms: Transforms, inputs: Tensor
) -> list[dict[str, Tensor]]:
    """The targets that torchvision's detectors take, without objects moved out of the image."""
    targets = []
    for row, arrays in enumerate(objects):
        own = [matrices[row] for matrices in transforms]
        boxes = transform_boxes(arrays["boxes"], own, *inputs.shape[2:]).astype(np.float32)
        moved = {"boxes": boxes, "labels": arrays["labels"]}
        if "masks" in arrays:
            moved["masks"] = transform_mask(arrays["masks"], own, 0)
        visible = (boxes[:, 2:] - boxes[:, :2] > 0.25).all(axis=1)
        tensors = {name: torch.from_numpy(values[visible]) for name, values in moved.items()}
        targets.append({name: tensor.to(inputs.device) for name, tensor in tensors.items()})
    return targets


def run_lengths(annotation: Annotation, scene: Scene) -> RunLengths:
    """An annotation's mask, compressed, whichever of COCO's three forms it has."""
    from pycocotools import mask

    segmentation = annotation["segmentation"]
    if isinstance(segmentation, list):
        return mask.merge(mask.frPyObjects(segmentation, scene.height, scene.width))
    if isinstance(segmentation["counts"], str):
        return segmentation
    return mask.frPyObjects(segmentation, scene.height, scene.width)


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
        scenes: list[Scene],
        with_masks: bool,
        annotation_files: list[Path],
    ) -> None:
        super().__init__(len(scenes), classes, hashlib.sha256(repr(scenes).encode()).digest())
        self.scenes = scenes
        self._store = store
        self._with_masks = with_masks
        self._annotation_files = annotation_files
        self._cache: dict[int, ObjectArrays] = {}
        self._cached_bytes = 0

    def classes_in(self, index: int) -> list[int]:
        return (np.unique(self._objects(index)["labels"]) - 1).tolist()

    def pair(
        self, inputs: Tensor, samples: np.ndarray, transforms: Transforms
    ) -> tuple[Tensor, list[dict[str, Tensor]]]:
        objects = [self._objects(index) for index in samples.tolist()]
        return inputs, object_targets(objects, transforms, inputs)

    def files(self) -> list[Path]:
        return self._annotation_files

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        """The objects of all images in a row. `starts` says where each image's objects begin."""
        objects = [self._objects(index) for index in sorted(samples)]
        counts = np.zeros(count + 1, int)
        counts[np.sort(samples) + 1] = [len(each["labels"]) for each in objects]
        columns = {name: np.concatenate([each[name] for each in objects]) for name in objects[0]}
        return {"object_labels": columns.pop("labels"), "starts": counts.cumsum(), **columns}

    def _objects(self, index: int) -> ObjectArrays:
        """A sample's objects at the model's size. Crowds are left out: only scoring uses them."""
        if index in self._cache:
            return self._cache[index]
        scene = self.scenes[index]
        _, file_height, file_width = self._store.header(index)
        if abs(file_height * scene.width / (file_width * scene.height) - 1) > 0.05:
            raise BadSample(
                f"it is {file_width}x{file_height}, but was annotated as "
                f"{scene.width}x{scene.height}"
            )
        height, width = self.shape[1:]
        annotations = [each for each in scene.annotations if not each["iscrowd"]]
        boxes = np.array([each["bbox"] for each in annotations], float).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        boxes *= [width / scene.width, height / scene.height] * 2
        objects = {
            "boxes": boxes.clip(0, [width, height, width, height]),
            "labels": np.array([each["category_id"] for each in annotations], np.int64),
        }
        if self._with_masks:
            masks = [self._mask(each, scene) for each in annotations]
            objects["masks"] = np.array(masks, np.uint8).reshape(-1, height, width)
        if self._cached_bytes < CACHE_BYTES:
            self._cache[index] = objects
            self._cached_bytes += sum(array.nbytes for array in objects.values())
        return objects

    def _mask(self, annotation: Annotation, scene: Scene) -> np.ndarray:
        from pycocotools import mask

        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                full_size = mask.decode(run_lengths(annotation, scene))
        except Exception:  # pycocotools raises plain `Exception` too.
            raise BadSample("one of its segmentations is damaged") from None
        return resize(full_size[..., None] * np.uint8(255), *self.shape[1:])[..., 0] > 127
