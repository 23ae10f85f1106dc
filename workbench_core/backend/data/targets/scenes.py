"""The annotated images in COCO's terms, whichever format they were read from."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

import numpy as np

from workbench_core.backend.data.formats.object_rows import ObjectColumns, unpack
from workbench_core.backend.data.formats.outlines import Outline


class Annotation(TypedDict):
    """One object as COCO describes it, but with `category_id` counted from 1 in class order."""

    bbox: list[float]
    category_id: int
    area: float
    iscrowd: int
    segmentation: NotRequired[Outline]


# The data's fingerprint hashes the repr of these. Renaming the class or a field, or reordering an
# annotation's keys, would stop older runs from resuming.
@dataclass
class Scene:
    """One annotated image."""

    height: int
    width: int
    annotations: list[Annotation] = field(default_factory=list)


class Scenes:
    """A sequence of scenes. They are kept in columns, and each is made when it is asked for."""

    def __init__(self, objects: ObjectColumns, sizes: np.ndarray, file_sizes: np.ndarray) -> None:
        self.objects = objects
        """In the order of their images. A box is the left, the top, the width and the height."""
        self.sizes = sizes
        """The height and the width that each image was annotated at."""
        self.file_sizes = file_sizes
        """Those of its file, which differ if it has been resized since."""
        self._starts = np.searchsorted(objects.images, np.arange(len(sizes) + 1))

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[Scene]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Scene:
        rows = self.rows_of(index)
        columns = (column[rows].tolist() for column in self.objects)
        scene = Scene(*self.sizes[index].tolist())
        for _, label, box, area, is_crowd, integers, outline in zip(*columns, strict=True):
            *box, area = _as_written([*box, area], integers)
            annotation = Annotation(
                bbox=box,
                category_id=label + 1,
                area=box[2] * box[3] if math.isnan(area) else area,
                iscrowd=int(is_crowd),
            )
            if outline is not None:
                annotation["segmentation"] = unpack(outline)
            scene.annotations.append(annotation)
        return scene

    def rows_of(self, index: int) -> slice:
        """Where an image's objects are in `objects`."""
        return slice(*self._starts[index : index + 2])

    def digest(self) -> bytes:
        """The hash of the repr of a list of the scenes, without making that list."""
        digest = hashlib.sha256(b"[")
        for index, scene in enumerate(self):
            digest.update(f"{', ' if index else ''}{scene!r}".encode())
        digest.update(b"]")
        return digest.digest()


def _as_written(numbers: list[float], integers: int) -> list[float]:
    return [
        int(number) if integers >> bit & 1 and number.is_integer() else number
        for bit, number in enumerate(numbers)
    ]


def same_proportions(annotated: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Whether sizes (height, width) have the same proportions, to within rounding."""
    ratio = actual[..., 0] * annotated[..., 1] / (actual[..., 1] * annotated[..., 0])
    return np.abs(ratio - 1) <= 0.05


def size_mismatch(annotated: np.ndarray, actual: np.ndarray) -> str:
    return f"it is {actual[1]}x{actual[0]}, but was annotated as {annotated[1]}x{annotated[0]}"
