"""The loop that an expert would write: all data on the device, no host wait, and no logging."""

import math
from pathlib import Path

import numpy as np
import torch
from plain_recipes import RATE, one_cycle
from torch import Tensor
from torch.nn import functional
from torchvision.models import get_model

from gpu.workloads import MEAN, SHIFT_PIXELS, STD, Workload

_SMALLEST_AREA, _LARGEST_ASPECT = 0.08, 1.33
"""The defaults of Trickbench's `resized_crop`."""


def shift_and_flip(images: Tensor) -> Tensor:
    """One gather moves and mirrors all of a uint8 batch, whose channels come last."""
    count, side, device = len(images), images.shape[1], images.device
    padded = functional.pad(images, (0, 0, *[SHIFT_PIXELS] * 4))
    offsets = torch.randint(2 * SHIFT_PIXELS + 1, (2, count, 1), device=device)
    rows, columns = offsets + torch.arange(side, device=device)
    columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    samples = torch.arange(count, device=device)
    moved = padded[samples[:, None, None], rows[:, :, None], columns[:, None, :]]
    return moved.permute(0, 3, 1, 2)


def crop_and_flip(images: Tensor) -> Tensor:
    """One `grid_sample` crops, resizes and mirrors all of such a batch."""
    count, side, device = len(images), images.shape[1], images.device
    area, aspect, across, down, mirror = torch.rand(5, count, 1, device=device)
    area = _SMALLEST_AREA + (1 - _SMALLEST_AREA) * area
    aspect = _LARGEST_ASPECT ** (2 * aspect - 1)
    width, height = (area * aspect).sqrt().clamp(max=1), (area / aspect).sqrt().clamp(max=1)
    centres = torch.linspace(1 / side - 1, 1 - 1 / side, side, device=device)
    x = torch.where(mirror < 0.5, -width, width) * centres + (1 - width) * (2 * across - 1)
    y = height * centres + (1 - height) * (2 * down - 1)
    grid = torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), -1)
    pixels = images.permute(0, 3, 1, 2).float()
    return functional.grid_sample(pixels, grid, padding_mode="border", align_corners=False)


def normalised(images: Tensor) -> Tensor:
    floats = images.to(torch.float32, memory_format=torch.channels_last)
    return floats.sub_(255 * MEAN).div_(255 * STD)


def train_by_hand(
    workload: Workload, data: Path, device: torch.device, half: torch.dtype | None, steps: int
) -> None:
    """Takes that many steps, and validates after each epoch. `half` is the type for autocast."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True
    with np.load(data) as arrays:
        names = ("x_train", "y_train", "x_val", "y_val")
        x, y, val_x, val_y = (torch.from_numpy(arrays[name]).to(device) for name in names)
    augment = shift_and_flip if workload.move == "shift" else crop_and_flip
    model = get_model(workload.model.removeprefix("torchvision:"), num_classes=workload.classes)
    model.to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    epochs, size = math.ceil(steps / workload.steps_per_epoch), workload.batch_size
    schedule = one_cycle(optimizer, epochs, workload.steps_per_epoch)
    scaler = torch.GradScaler(device.type, enabled=half == torch.float16)
    autocast = torch.autocast(device.type, half, enabled=half is not None)
    for epoch in range(epochs):
        model.train()
        batches = torch.randperm(len(y), device=device).split(size)
        for index in batches[: steps - epoch * workload.steps_per_epoch]:
            inputs = normalised(augment(x[index]))
            optimizer.zero_grad()
            with autocast:
                loss = functional.cross_entropy(model(inputs), y[index])
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
        model.eval()
        with torch.no_grad(), autocast:
            outputs = [model(normalised(part.permute(0, 3, 1, 2))) for part in val_x.split(size)]
            (torch.cat(outputs).argmax(1) == val_y).sum()
