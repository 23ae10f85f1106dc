"""Occlusion (Zeiler and Fergus, 2014): how far a score falls when a patch is hidden."""

from collections.abc import Callable
from itertools import product

import torch
from torch import Tensor

from workbench_core.spec.protocol.base import Progress


def blank_colour(image: Tensor) -> Tensor:
    """What stands for nothing in a batch of one image: each channel's median, as channels x 1 x 1.

    The mean would keep a tint of a small, bright object, and a model can tell its class from that.
    """
    return image[0].flatten(1).median(dim=1).values.view(-1, 1, 1)


def occlusion(
    score: Callable[[Tensor], Tensor],
    image: Tensor,
    share: float,
    batch_size: int,
    progress: Progress,
) -> Tensor:
    """For each pixel of a batch of one image, the mean fall over the patches that cover it.

    `score` gives a number for each image of a batch. A patch has the `blank_colour`, and
    `share` of its height and width. It moves by half its size.
    """
    _, _, height, width = image.shape
    patches = list(product(_spans(height, share), _spans(width, share)))
    colour = blank_colour(image)
    unhidden = score(image)
    falls, covered = torch.zeros(height, width), torch.zeros(height, width)
    for start in range(0, len(patches), batch_size):
        progress("Hiding patch", start + 1, len(patches))
        batch = patches[start : start + batch_size]
        images = image.repeat(len(batch), 1, 1, 1)
        for hidden, (rows, columns) in zip(images, batch, strict=True):
            hidden[:, rows, columns] = colour
        for fall, (rows, columns) in zip(unhidden - score(images), batch, strict=True):
            falls[rows, columns] += fall
            covered[rows, columns] += 1
    return falls / covered


def _spans(length: int, share: float) -> list[slice]:
    """The last one may reach past the end, so that every pixel is covered."""
    size = max(round(length * share), 1)
    stride = max(size // 2, 1)
    return [slice(start, start + size) for start in range(0, length - size + stride, stride)]
