"""Boxes, and perhaps masks, from COCO annotations."""

import hashlib
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.images import BadSample, resize
from workbench_core.backend.data.moves import moved_boxes, moved_mask
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.targets.base import Moves, Targets
from workbench_core.backend.data.targets.masks import KEPT_BYTES

Found = dict[str, np.ndarray]
"""`boxes` as left, top, right and bottom; `labels`, which count from 1; perhaps `masks`."""


@dataclass
class Scene:
    height: int
    width: int
    annotations: list[dict[str, Any]] = field(default_factory=list)
    """As COCO has them, but with `category_id` counted from 1, in the order of the classes."""


def objects_of(found: list[Found], moves: Moves, inputs: Tensor) -> list[dict[str, Tensor]]:
    """As torchvision's detectors take them, without what has been moved out of sight."""
    targets = []
    for i, objects in enumerate(found):
        own = [each[i] for each in moves]
        boxes = moved_boxes(objects["boxes"], own, *inputs.shape[2:]).astype(np.float32)
        moved = {"boxes": boxes, "labels": objects["labels"]}
        if "masks" in objects:
            moved["masks"] = moved_mask(objects["masks"], own, 0)
        seen = (boxes[:, 2:] - boxes[:, :2] > 0.25).all(axis=1)
        targets.append({k: torch.from_numpy(v[seen]).to(inputs.device) for k, v in moved.items()})
    return targets


def run_lengths(annotation: dict[str, Any], scene: Scene) -> dict[str, Any]:
    """An annotation's segmentation, whichever of COCO's three forms it has."""
    from pycocotools import mask

    shape = annotation["segmentation"]
    if isinstance(shape, list):
        return mask.merge(mask.frPyObjects(shape, scene.height, scene.width))
    packed = isinstance(shape["counts"], str)
    return shape if packed else mask.frPyObjects(shape, scene.height, scene.width)


class Objects(Targets):
    spatial = True
    script_setup = (
        'parts = {k: arrays[k] for k in ("boxes", "object_labels", "masks") if k in arrays}\n'
        'parts["labels"], starts = parts.pop("object_labels"), arrays["starts"]\n'
        "self.objects = [{k: v[a:b] for k, v in parts.items()} for a, b in pairwise(starts)]"
    )
    script_batch = "targets = objects_of([self.objects[i] for i in samples], moves, inputs)"

    def __init__(self, store: Store, scenes: list[Scene], with_masks: bool) -> None:
        self._store, self.scenes, self._with_masks = store, scenes, with_masks
        self._kept: dict[int, Found] = {}
        self._kept_bytes = 0
        self.digest = hashlib.sha256(repr(scenes).encode()).digest()

    def classes_in(self, index: int) -> list[int]:
        return (np.unique(self._found(index)["labels"]) - 1).tolist()

    def batch(self, inputs: Tensor, samples: np.ndarray, moves: Moves) -> Batch:
        found = [self._found(index) for index in samples.tolist()]
        return {"inputs": inputs, "targets": objects_of(found, moves, inputs)}

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        found, counts = [self._found(index) for index in sorted(samples)], np.zeros(count + 1, int)
        counts[np.sort(samples) + 1] = [len(each["labels"]) for each in found]
        parts = {key: np.concatenate([each[key] for each in found]) for key in found[0]}
        return {"object_labels": parts.pop("labels"), "starts": counts.cumsum(), **parts}

    def _found(self, index: int) -> Found:
        """At the model's size. Crowds are for scoring only."""
        if index in self._kept:
            return self._kept[index]
        scene, (height, width) = self.scenes[index], self.shape[1:]
        _, tall, wide = self._store.header(index)
        if abs(tall * scene.width / (wide * scene.height) - 1) > 0.05:
            raise BadSample(
                f"it is {wide}x{tall}, but was annotated as {scene.width}x{scene.height}"
            )
        single = [each for each in scene.annotations if not each["iscrowd"]]
        boxes = np.array([each["bbox"] for each in single], float).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        boxes *= [width / scene.width, height / scene.height] * 2
        found = {
            "boxes": boxes.clip(0, [width, height] * 2),
            "labels": np.array([each["category_id"] for each in single], np.int64),
        }
        if self._with_masks:
            masks = [self._mask(each, scene) for each in single]
            found["masks"] = np.array(masks, np.uint8).reshape(-1, height, width)
        if self._kept_bytes < KEPT_BYTES:
            self._kept[index] = found
            self._kept_bytes += sum(each.nbytes for each in found.values())
        return found

    def _mask(self, annotation: dict[str, Any], scene: Scene) -> np.ndarray:
        from pycocotools import mask

        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                whole = mask.decode(run_lengths(annotation, scene))
        except Exception:  # pycocotools raises plain `Exception` too.
            raise BadSample("one of its segmentations is damaged") from None
        return resize(whole[..., None] * np.uint8(255), *self.shape[1:])[..., 0] > 127
