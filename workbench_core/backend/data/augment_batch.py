"""Augments a whole uint8 batch at once, in a number of operations that does not grow with it.

Each function has a twin in `augment.py`, with the same arguments and the same draws. The host
works out every sample's parameters, and sends them to the device without waiting for it.
Exported scripts hold copies of these functions.
"""

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as v2

from workbench_core.backend.data import affine, augment, batch_pixels
from workbench_core.backend.data.augment import LEVELS, Draw, signed_integers
from workbench_core.spec.catalog import augmentations as declared
from workbench_core.spec.catalog.options import Options


def _send(array: np.ndarray, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """Copies parameters to the device. torch keeps the pinned memory until the copy is done."""
    tensor = torch.from_numpy(array).to(dtype).contiguous()
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _per_sample(array: np.ndarray) -> np.ndarray:
    """Adds the axes over which each sample's value is broadcast."""
    return array[..., None, None, None]


def _theta(matrices: np.ndarray, height: int, width: int) -> np.ndarray:
    """Turns the matrices that masks and boxes follow into those that `affine_grid` takes."""
    from_centre = np.array([[1, 0, width / 2], [0, 1, height / 2], [0, 0, 1]])
    to_grid = np.array([[2 / width, 0, -1], [0, 2 / height, -1]])
    return to_grid @ np.linalg.inv(matrices) @ from_centre


def _warp(images: Tensor, theta: Tensor, mode: str) -> None:
    batch_pixels.resample(images, batch_pixels.affine_grid(theta, *images.shape[2:]), mode)


def flip_batch(images: Tensor, options: declared.Flip, draw: Draw) -> None:
    chosen = _send(_per_sample(augment.flipped(options, draw)), images.device, torch.bool)
    mirrored = images.flip(3 if options.direction == "horizontal" else 2)
    torch.where(chosen, mirrored, images, out=images)


def shift_batch(images: Tensor, options: declared.Shift, draw: Draw) -> None:
    """Pads the images with black, and cuts each one's own window from that."""
    count, _, height, width = images.shape
    margin = min(options.pixels, max(height, width))  # Further out, all is black anyway.
    offsets = signed_integers(np.stack([draw(0), draw(1)]), options.pixels).clip(-margin, margin)
    corners = np.vstack([np.arange(count), margin - offsets])
    rows, left, top = _send(corners, images.device, torch.int64)
    padded = torch.nn.functional.pad(images, (margin, margin, margin, margin))
    windows = padded.unfold(2, height, 1).unfold(3, width, 1)
    images.copy_(windows[rows, :, top, left])


def reflected_shift_batch(images: Tensor, options: declared.Shift, draw: Draw) -> None:
    for number, dim in enumerate((3, 2)):
        length = images.shape[dim]
        padded = np.pad(np.arange(length), options.pixels, mode="reflect")
        starts = options.pixels - signed_integers(draw(number), options.pixels)
        sources = _send(padded[_per_sample(starts) + np.arange(length)], images.device, torch.int64)
        images.copy_(images.gather(dim, sources.transpose(3, dim).expand_as(images)))


def resized_crop_batch(images: Tensor, options: declared.FramedCrop, draw: Draw) -> None:
    """A crop is only ever enlarged, so there is nothing to antialias."""
    height, width = images.shape[2:]
    boxes = augment.crop_boxes(options, draw, height, width)
    theta = _theta(affine.zoom_matrices(boxes, height, width), height, width)
    # The grid stops at the centres of the crop's outer pixels, so nothing beside it is blended in.
    top, left, box_height, box_width = boxes
    first = np.stack([left, top], axis=1) + 0.5
    last = first + np.stack([box_width, box_height], axis=1) - 1
    limits = [2 * centres / (width, height) - 1 for centres in (first, last)]
    sent = _send(np.dstack([theta, *limits]), images.device)
    grid = batch_pixels.affine_grid(sent[..., :3], height, width)
    grid.clamp_(sent[..., 3, None, None], sent[..., 4, None, None])
    batch_pixels.resample(images, grid, "bilinear")


def rotation_batch(images: Tensor, options: declared.Rotation, draw: Draw) -> None:
    height, width = images.shape[2:]
    theta = _theta(affine.rotation_matrices(options, draw, height, width), height, width)
    _warp(images, _send(theta, images.device), "bilinear")


def colour_batch(images: Tensor, options: declared.Colour, draw: Draw) -> None:
    levels = signed_integers(np.stack([draw(n) for n in range(4)]), LEVELS)
    most = np.array([options.brightness, options.contrast, options.saturation, options.hue])
    amounts = levels / LEVELS * most[:, None]
    amounts[:3] += 1  # These three are factors.
    brightness, contrast, saturation, hue = _send(_per_sample(amounts), images.device)
    values = images.to(torch.float32, memory_format=torch.contiguous_format)
    if options.brightness:
        batch_pixels.scale_brightness(values, brightness)
    if options.contrast:
        batch_pixels.scale_contrast(values, contrast)
    if options.saturation:
        batch_pixels.scale_saturation(values, saturation)
    if options.hue:
        batch_pixels.turn_hue(values, hue)
    images.copy_(values)


def erasing_batch(images: Tensor, options: declared.Erasing, draw: Draw) -> None:
    height, width = images.shape[2:]
    top, left, box_height, box_width = augment.erased_boxes(options, draw, height, width)
    edges = np.stack([top, top + box_height, left, left + box_width])
    y_from, y_to, x_from, x_to = _send(_per_sample(edges), images.device, torch.int64)
    y = torch.arange(height, device=images.device)[:, None]
    x = torch.arange(width, device=images.device)
    images.masked_fill_(((y >= y_from) & (y < y_to)) & ((x >= x_from) & (x < x_to)), 0)


def _trivial_amounts(operation: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The step of posterizing (10), the threshold of solarizing (11), or else a factor."""
    strength = level / LEVELS - 1
    return np.select(
        [operation == 10, operation == 11],
        [2 ** np.round(6 * abs(strength)), 255 * (1 - abs(strength))],
        1 + 0.99 * strength,
    )


def _trivial_change(operation: int, images: Tensor, theta: Tensor, amount: Tensor) -> None:
    """Applies one of TrivialAugment's operations, by its number in `augment.py`."""
    if operation <= 5:  # Shears and shifts, and then the rotation.
        _warp(images, theta, "bilinear" if operation == 5 else "nearest")
        return
    if operation == 13:
        images.copy_(v2.equalize(images.contiguous()))
        return
    values = images.to(torch.float32, memory_format=torch.contiguous_format)
    if operation == 12:
        batch_pixels.stretch_levels(values)
    else:
        changes = {
            6: batch_pixels.scale_brightness,
            7: batch_pixels.scale_saturation,
            8: batch_pixels.scale_contrast,
            9: batch_pixels.scale_sharpness,
            10: batch_pixels.drop_low_bits,
            11: batch_pixels.invert_from,
        }
        changes[operation](values, amount)
    images.copy_(values)


def trivial_augment_batch(images: Tensor, options: Options, draw: Draw) -> None:
    """Sorts the samples by their operation, so that each operation changes one slice."""
    height, width = images.shape[2:]
    operations, levels = augment.trivial_draws(draw)
    order = np.argsort(operations, kind="stable")
    matrices = affine.trivial_augment_matrices(options, draw, height, width)
    theta = _send(_theta(matrices[order], height, width), images.device)
    amounts = _send(_per_sample(_trivial_amounts(operations, levels)[order]), images.device)
    sort, unsort = _send(np.stack([order, np.argsort(order)]), images.device, torch.int64)
    ordered = images[sort]
    present, starts, counts = np.unique(operations[order], return_index=True, return_counts=True)
    for operation, start, count in zip(present.tolist(), starts, counts, strict=True):
        if operation != 0:  # Which leaves the image as it is.
            rows = slice(start, start + count)
            _trivial_change(operation, ordered[rows], theta[rows], amounts[rows])
    images.copy_(ordered[unsort])


WHOLE_BATCH: dict[str, augment.Change] = {
    "flip": flip_batch,
    "shift": shift_batch,
    "resized_crop": resized_crop_batch,
    "rotation": rotation_batch,
    "colour": colour_batch,
    "erasing": erasing_batch,
    "trivial_augment": trivial_augment_batch,
}
"""The function for each augmentation. A GPU always uses these."""

FASTER_ON_CPU_BELOW = {
    "shift": 2**18,
    "erasing": 2**10,
    "resized_crop": 2**13,
    "rotation": 2**15,
    "colour": 2**15,
    "trivial_augment": 2**15,
}
"""The number of values in one image below which a CPU uses them too.

They come from `benchmarks/augmentation.py`. Except for `shift` and `erasing`, the two ways round
differently. Changing one of the others needs a new number in `NEWEST_RULES`, or stored runs would
resume with other pixels.
"""
