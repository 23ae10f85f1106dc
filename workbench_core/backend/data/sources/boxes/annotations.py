"""What the readers of COCO, Pascal VOC and YOLO all produce, and what the checks then work on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from workbench_core.backend.data.formats.object_rows import ObjectColumns, ObjectRows
from workbench_core.backend.data.images import MAX_PIXELS
from workbench_core.backend.data.problems import problem
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.reading import Ignored

BoxFormat = Literal["xywh", "xyxy", "xyxy_from_1", "cxcywh"]
Size = tuple[int, int]
"""A height and a width."""

NO_CLASS = "name a category that is not listed"


@dataclass(slots=True)
class AnnotatedImage:
    """One image that the annotations speak of."""

    name: str
    """Its path from the root."""
    origin: str
    """The path of the file that annotates it, or "" for a background image without one."""
    split: int | None
    stated: Size | None
    """The size that the annotation states."""
    part: int = 0
    """The index in `Annotations.parts` of the annotations that it belongs to."""
    is_left_out: bool = False


@dataclass
class Annotations:
    """The images and objects of one source, with all that there is to say about them."""

    root: Path
    box_format: BoxFormat
    """How the file format writes a box."""
    in_shares: bool = False
    """Whether the file format measures in shares of the image, and not in pixels."""
    layout: str = ""
    classes: list[str] = field(default_factory=list)
    images: list[AnnotatedImage] = field(default_factory=list)
    objects: ObjectColumns = field(default_factory=lambda: ObjectRows(False).columns())
    extents: list[tuple[Sequence[float], list[float]]] = field(default_factory=list)
    """Some boxes as they are written, each with the corners of the same object's polygons."""
    parts: list[str] = field(default_factory=lambda: ["the annotations"])
    """The names of the groups of annotations that may each have units of their own."""
    files: list[str] = field(default_factory=list)
    """Every file that was read, other than the images."""
    explained: set[str] = field(default_factory=set)
    """The unused files that `problems`, `warnings` or `ignored` already speak of."""
    dropped: Counter[str] = field(default_factory=Counter)
    """How many objects are left out, by a reason that completes "Annotations that ..."."""
    examples: dict[str, str] = field(default_factory=dict)
    """For some of those reasons, an image that it applies to."""
    problems: list[SampleProblem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ignored: list[Ignored] = field(default_factory=list)

    def drop(self, reason: str, image: str) -> None:
        """Counts one object of that image as left out."""
        self.dropped[reason] += 1
        self.examples.setdefault(reason, image)

    def drop_objects(self, is_dropped: np.ndarray, reason: str) -> None:
        """Removes the objects of those rows, and counts them."""
        if is_dropped.any():
            self.dropped[reason] += int(is_dropped.sum())
            self.examples.setdefault(reason, self.first_image(is_dropped))
            self.objects = self.objects.take(~is_dropped)

    def first_image(self, is_chosen: np.ndarray) -> str:
        """The name of the image of the first of some objects."""
        return self.images[self.objects.images[is_chosen.argmax()]].name

    def add_problem(self, name: str, reason: object) -> None:
        """Reports a file that cannot be used, by its path from the root."""
        self.problems.append(problem(self.root / name, reason))
        self.explained.add(name)

    def leave_out(self, image: AnnotatedImage, reason: object) -> None:
        """Reports a faulty image. `remove_left_out` removes it."""
        self.add_problem(image.name, reason)
        image.is_left_out = True

    def remove_left_out(self) -> np.ndarray:
        """Removes the marked images with their objects. Returns whether each image was kept."""
        is_kept = np.array([not image.is_left_out for image in self.images], bool)
        if not is_kept.all():
            self.explained.update(image.name for image in self.images if image.is_left_out)
            self.images = [image for image in self.images if not image.is_left_out]
            objects = self.objects.take(is_kept[self.objects.images])
            self.objects = objects._replace(images=(is_kept.cumsum() - 1)[objects.images])
        return is_kept

    def count_by_image(self, is_chosen: np.ndarray) -> np.ndarray:
        """How many of some objects each image has."""
        return np.bincount(self.objects.images[is_chosen], minlength=len(self.images))


def stated_size(sides: list[float] | None) -> Size | None:
    """A height and a width from an annotation, unless they are missing or impossible, as 0 is."""
    if sides is None or not all(1 <= side <= MAX_PIXELS for side in sides):
        return None
    return int(sides[0]), int(sides[1])
