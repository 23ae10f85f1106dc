"""The starter in plain PyTorch, two ways: python plain_loops.py textbook|tuned EPOCHS.

Prints training samples a second. Both loops validate after each epoch, as Trickbench does.
"""

import gzip
import math
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import ToTensor

DATA = Path(__file__).parent.parent / "resources" / "data" / "fashion-mini"
BATCH, RATE = 256, 0.012
STEPS_PER_EPOCH = math.ceil(10_000 / BATCH)


def read(split: str) -> tuple[np.ndarray, np.ndarray]:
    pixels = gzip.decompress((DATA / f"{split}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((DATA / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28, 28)
    return images.copy(), np.frombuffer(labels, np.uint8, offset=8).astype(np.int64)


def small_cnn() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 5, stride=2, padding=2, bias=False),
        nn.MaxPool2d(2),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * 7 * 7, 64),
        nn.ReLU(),
        nn.Linear(64, 10),
    )


def one_cycle(
    optimizer: torch.optim.Optimizer, epochs: int, steps_per_epoch: int = STEPS_PER_EPOCH
) -> torch.optim.lr_scheduler.OneCycleLR:
    steps = epochs * steps_per_epoch
    return torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, steps, cycle_momentum=False)


class Images(Dataset):
    def __init__(self, split: str) -> None:
        self.images, self.labels = read(split)
        self.transform = ToTensor()

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.transform(Image.fromarray(self.images[index])), int(self.labels[index])


def textbook(epochs: int) -> float:
    train, val = DataLoader(Images("train"), BATCH, shuffle=True), DataLoader(Images("val"), BATCH)
    model = small_cnn()
    optimizer = torch.optim.AdamW(model.parameters(), RATE)
    schedule = one_cycle(optimizer, epochs)
    start = time.perf_counter()
    for _ in range(epochs):
        model.train()
        for inputs, targets in train:
            optimizer.zero_grad()
            cross_entropy(model(inputs), targets).backward()
            optimizer.step()
            schedule.step()
        model.eval()
        with torch.no_grad():
            sum((model(inputs).argmax(1) == targets).sum() for inputs, targets in val)
    return time.perf_counter() - start


def read_as_tensors(split: str) -> tuple[Tensor, Tensor]:
    """Returns all of a split's images, as floats in the channels_last layout, and its labels."""
    images, labels = map(torch.from_numpy, read(split))
    return (images[..., None] / 255).permute(0, 3, 1, 2), labels


def tuned(epochs: int) -> float:
    x, y = read_as_tensors("train")
    val_x, val_y = read_as_tensors("val")
    model = small_cnn().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    schedule = one_cycle(optimizer, epochs)
    start = time.perf_counter()
    for _ in range(epochs):
        model.train()
        for index in torch.randperm(len(y)).split(BATCH):
            optimizer.zero_grad()
            cross_entropy(model(x.index_select(0, index)), y[index]).backward()
            optimizer.step()
            schedule.step()
        model.eval()
        with torch.no_grad():
            batches = zip(val_x.split(BATCH), val_y.split(BATCH), strict=True)
            sum((model(inputs).argmax(1) == targets).sum() for inputs, targets in batches)
    return time.perf_counter() - start


if __name__ == "__main__":
    loop = {"textbook": textbook, "tuned": tuned}[sys.argv[1]]
    epoch_count = int(sys.argv[2])
    print(10_000 * epoch_count / loop(epoch_count))
