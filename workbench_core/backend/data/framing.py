"""Where an image of any size lies in the model's frame, and the way back.

Images, masks, boxes and predictions all ask `Frame.place`, so they cannot disagree. Exported
scripts hold copies of these classes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from workbench_core.spec.experiment.data_options import DataOptions

_MOST_FRAMES_RESIZED = 8
"""A crop resizes the whole image, unless that would be more than this many times the frame."""


class Placement(NamedTuple):
    """The rectangle that a whole image covers, in the frame's pixels.

    It lies inside the frame if the image is padded, and reaches beyond it if the image is cropped.
    """

    top: int
    left: int
    height: int
    width: int
    image_size: tuple[int, int]
    frame_size: tuple[int, int]

    @property
    def in_frame(self) -> tuple[slice, slice]:
        """The rows and the columns of the frame that show the image. The rest is padding."""
        rows = slice(max(self.top, 0), min(self.top + self.height, self.frame_size[0]))
        columns = slice(max(self.left, 0), min(self.left + self.width, self.frame_size[1]))
        return rows, columns

    @property
    def in_image(self) -> tuple[slice, slice]:
        """The rows and the columns of the image that the frame shows, to the nearest pixel."""
        height, width = self.frame_size
        edges = self.boxes_to_image(np.array([0, 0, width, height])).round().astype(int)
        left, top, right, bottom = edges.tolist()
        return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))

    def to_frame(
        self, array: np.ndarray, resize: Callable[[np.ndarray, int, int], np.ndarray], fill: int
    ) -> np.ndarray:
        """Fits an array that covers the whole image, at any resolution, into the frame.

        Its first two axes are the rows and the columns. `resize` takes an array, a height and a
        width. Padding has the value `fill`.
        """
        top, left, height, width = self.top, self.left, self.height, self.width
        if (height, width) == self.frame_size:
            return resize(array, height, width)
        if height * width > _MOST_FRAMES_RESIZED * math.prod(self.frame_size):
            kept_rows, top, height = _trim(array.shape[0], top, height, self.frame_size[0])
            kept_columns, left, width = _trim(array.shape[1], left, width, self.frame_size[1])
            array = array[kept_rows, kept_columns]
        resized = resize(array, height, width)
        rows, columns = self.in_frame
        framed = np.full((*self.frame_size, *resized.shape[2:]), fill, resized.dtype)
        framed[rows, columns] = resized[
            rows.start - top : rows.stop - top, columns.start - left : columns.stop - left
        ]
        return framed

    def boxes_to_frame(self, boxes: np.ndarray) -> np.ndarray:
        """Moves boxes (left, top, right, bottom) of the image, and clips them to what is shown.

        A box that is cropped away comes back with no width or no height.
        """
        scale = [self.width / self.image_size[1], self.height / self.image_size[0]] * 2
        moved = boxes * scale + [self.left, self.top] * 2
        rows, columns = self.in_frame
        return moved.clip([columns.start, rows.start] * 2, [columns.stop, rows.stop] * 2)

    def boxes_to_image(self, boxes: np.ndarray) -> np.ndarray:
        """Moves boxes (left, top, right, bottom) of the frame back, and clips them to the image."""
        height, width = self.image_size
        moved = (boxes - [self.left, self.top] * 2) * (
            [width / self.width, height / self.height] * 2
        )
        return moved.clip(0, [width, height] * 2)


def _trim(count: int, start: int, length: int, frame: int) -> tuple[slice, int, int]:
    """Along one axis of `count` pixels: those near the frame, and their own start and length."""
    scale = length / count
    first = max(math.floor(-start / scale) - 1, 0)
    last = min(math.ceil((frame - start) / scale) + 1, count)
    offset = round(first * scale)
    return slice(first, last), start + offset, round(last * scale) - offset


class Frame(NamedTuple):
    """The size of the model's input, and how images of other proportions are fitted to it."""

    height: int
    width: int
    resize: str = "squash"
    """The value of `data.resize`. The next two fields are also named after their options."""
    interpolation: str = "bilinear"
    crop_share: float = 1.0

    @property
    def only_stretches(self) -> bool:
        """Whether every image covers the frame exactly, whatever its size."""
        return self.resize == "squash" and self.crop_share == 1

    def place(self, image_height: int, image_width: int) -> Placement:
        """Where an image of that size lies. It rounds as torchvision's Resize and CenterCrop do."""
        # The small addition keeps 224 / (224 / 232) from being rounded down to 231.
        height, width = (int(side / self.crop_share + 1e-6) for side in (self.height, self.width))
        if self.resize != "squash":
            is_wider = image_width * height > width * image_height
            fills_height = is_wider if self.resize == "crop" else not is_wider
            if fills_height:
                width = max(height * image_width // image_height, 1)
            else:
                height = max(width * image_height // image_width, 1)
        top, left = _centred(height, self.height), _centred(width, self.width)
        return Placement(
            top, left, height, width, (image_height, image_width), (self.height, self.width)
        )


def frame_for(options: DataOptions, height: int, width: int) -> Frame:
    """The frame of that size. An option that is still `auto` gets the frame's default."""
    fields = {name: getattr(options, name) for name in Frame._field_defaults}
    return Frame(height, width, **{name: v for name, v in fields.items() if v != "auto"})


def _centred(length: int, frame: int) -> int:
    if length > frame:
        return -round((length - frame) / 2)
    return (frame - length) // 2
