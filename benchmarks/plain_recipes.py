"""Two templates in plain PyTorch: their data, models, optimizers and tricks, without a loop."""

import gzip
import math
import sys
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad
from torch.optim.lr_scheduler import LambdaLR, LRScheduler

from workbench_core import load_experiment
from workbench_core.backend.optim.muon import Muon
from workbench_core.backend.tricks.winograd_convolution import use_winograd

DATA = Path(__file__).parent.parent / "resources" / "data" / "fashion-mini"
SAMPLES = 10_000
BATCH, RATE = 256, 0.012
STEPS_PER_EPOCH = math.ceil(SAMPLES / BATCH)


def read(split: str) -> tuple[np.ndarray, np.ndarray]:
    pixels = gzip.decompress((DATA / f"{split}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((DATA / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28, 28)
    return images.copy(), np.frombuffer(labels, np.uint8, offset=8).astype(np.int64)


def read_as_tensors(split: str) -> tuple[Tensor, Tensor]:
    """Returns all of a split's images, as floats in the channels_last layout, and its labels."""
    images, labels = map(torch.from_numpy, read(split))
    return (images[..., None] / 255).permute(0, 3, 1, 2), labels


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


class Recipe(ABC):
    """What a hand-tuned loop and Lightning share. All images are in memory, as floats."""

    model: nn.Module
    optimizer: torch.optim.Optimizer
    schedule: LRScheduler
    batch_size = BATCH
    validates_every_epoch = True
    smoothing = 0.0

    def __init__(self, epochs: int) -> None:
        self.epochs = epochs
        self.images, self.labels = read_as_tensors("train")
        self.val_images, self.val_labels = read_as_tensors("val")

    def epoch_batches(self) -> tuple[Tensor, ...]:
        """The indices of each batch, in a new order."""
        return torch.randperm(SAMPLES).split(self.batch_size)

    def val_batches(self) -> list[tuple[Tensor, Tensor]]:
        images, labels = self.val_images, self.val_labels
        return list(zip(images.split(self.batch_size), labels.split(self.batch_size), strict=True))

    @abstractmethod
    def loss(self, index: Tensor, epoch: int) -> Tensor:
        """The mean loss of those training samples."""

    def augmented(self, images: Tensor, index: Tensor, epoch: int) -> Tensor:
        """What `loss` gives the model, made from a batch that a `DataLoader` has collated."""
        return images

    def predict(self, images: Tensor, epoch: int) -> Tensor:
        return self.model(images).argmax(1)


class Starter(Recipe):
    def __init__(self, epochs: int) -> None:
        super().__init__(epochs)
        self.model = small_cnn().to(memory_format=torch.channels_last)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), RATE, fused=True)
        self.schedule = one_cycle(self.optimizer, epochs)

    def loss(self, index: Tensor, epoch: int) -> Tensor:
        return cross_entropy(self.model(self.images.index_select(0, index)), self.labels[index])


def block(inputs: int, outputs: int, padding: int = 1, pool: bool = False) -> list[nn.Module]:
    pooling = [nn.MaxPool2d(2)] if pool else []
    convolution = nn.Conv2d(inputs, outputs, 3, padding=padding, bias=False)
    return [convolution, *pooling, nn.BatchNorm2d(outputs, momentum=0.4), nn.ReLU()]


def speedrun_cnn() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, 32, 4, stride=2, padding=1, bias=False),
        nn.ReLU(),
        *block(32, 64, padding=0, pool=True),
        *block(64, 64),
        *block(64, 128, pool=True),
        *block(128, 128),
        nn.Flatten(),
        nn.Linear(128 * 3 * 3, 10),
    )


class Speedrun(Recipe):
    """It has the template's settings and Trickbench's Muon and Winograd, so only the loops differ.

    It does without hard example mining, which costs Trickbench's arm a little in each step.
    """

    smoothing = 0.1
    TRICKS = frozenset(
        [
            "whitening",
            "dirac",
            "alternating_flips",
            "label_smoothing",
            "schedule",
            "tta",
            "channels_last",
            "winograd",
            "fused_optimizer",
            "set_to_none",
        ]
    )

    def __init__(self, epochs: int) -> None:
        super().__init__(epochs)
        template = load_experiment("speedrun")
        if set(template.tricks) - {"tf32", "hard_examples"} != self.TRICKS:
            sys.exit("The tricks of 'speedrun' have changed. Update plain_recipes.py.")
        train = template.train
        self.validates_every_epoch = train.validate_every == 1
        self.batch_size = train.batch_size
        self.mean, self.deviation = self.images.mean(), self.images.std()
        self.shifted = self.all_shifts(self.images)
        self.val_images = (self.val_images - self.mean) / self.deviation
        self.turns = torch.randint(2, (SAMPLES, 1, 1, 1))

        layers = speedrun_cnn()
        whiten(layers[0], self.shifted[:3000, 1, 1, None])
        for layer in layers[1:]:
            if isinstance(layer, nn.Conv2d):
                nn.init.dirac_(layer.weight[: layer.in_channels])
        convolutions = [
            name for name, each in layers.named_children() if isinstance(each, nn.Conv2d)
        ]
        use_winograd(layers, convolutions[1:], largest_map=16)
        self.model = layers.to(memory_format=torch.channels_last)
        trained = [weight for weight in layers.parameters() if weight.requires_grad]
        arguments = train.optimizer_arguments()
        self.optimizer = Muon(trained, ends=[layers[-1].weight], fused=True, **arguments)
        steps = epochs * math.ceil(SAMPLES / self.batch_size)
        self.schedule = LambdaLR(
            self.optimizer, lambda done: min((done + 1) / (0.05 * steps), 1 - done / steps)
        )

    def all_shifts(self, images: Tensor) -> Tensor:
        """Each image normalised and shifted by up to a pixel: samples x 3 x 3 x 28 x 28, a view."""
        padded = (pad(images[:, 0], (1, 1, 1, 1)) - self.mean) / self.deviation
        return padded.unfold(1, 28, 1).unfold(2, 28, 1)

    def flipped(self, images: Tensor, index: Tensor, epoch: int) -> Tensor:
        images = torch.where(self.turns[index] == epoch % 2, images.flip(3), images)
        return images.contiguous(memory_format=torch.channels_last)

    def loss(self, index: Tensor, epoch: int) -> Tensor:
        down, across = torch.randint(3, (2, len(index)))
        logits = self.model(self.flipped(self.shifted[index, down, across, None], index, epoch))
        return cross_entropy(logits, self.labels[index], label_smoothing=self.smoothing)

    def augmented(self, images: Tensor, index: Tensor, epoch: int) -> Tensor:
        down, across = torch.randint(3, (2, len(index)))
        shifted = self.all_shifts(images)[torch.arange(len(index)), down, across, None]
        return self.flipped(shifted, index, epoch)

    def predict(self, images: Tensor, epoch: int) -> Tensor:
        views = [images]
        if epoch + 1 == self.epochs:  # As in Trickbench, only the last validation takes six views.
            padded = pad(images, (1, 1, 1, 1), "reflect")
            views += [padded[..., :-2, :-2], padded[..., 2:, 2:]]
            views += [view.flip(3) for view in views]
        return sum(self.model(view) for view in views).argmax(1)


@torch.no_grad()
def whiten(stem: nn.Conv2d, images: Tensor) -> None:
    """Gives the first convolution the filters that whiten the images' patches, and freezes it."""
    patches = nn.functional.unfold(images, stem.kernel_size, stride=stem.stride)
    patches = patches.transpose(0, 1).flatten(1)
    variances, patterns = torch.linalg.eigh(patches @ patches.T / patches.shape[1])
    filters = (patterns / (variances + 0.01).sqrt()).T
    stem.weight.copy_(torch.cat([filters, -filters]).view_as(stem.weight))
    stem.requires_grad_(False)


RECIPES = {"starter": Starter, "speedrun": Speedrun}
