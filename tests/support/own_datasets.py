"""Datasets and models as people write them. The tests copy this file, and name its parts."""

import random
from collections import namedtuple

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import (
    DataLoader,
    Dataset,
    IterableDataset,
    Subset,
    SubsetRandomSampler,
    TensorDataset,
    WeightedRandomSampler,
)

Pair = namedtuple("Pair", "signal y")


def values(index, shape, dtype="float32"):
    """Signed values that no 8-bit image could hold."""
    drawn = np.random.default_rng(index).normal(0, 3, tuple(shape))
    return torch.from_numpy(drawn).to(getattr(torch, dtype))


class Items(Dataset):
    def __init__(self, form="pair", shape=(5, 6, 6), dtype="float32", labels=(0, 1), count=12):
        self.form, self.shape, self.dtype = form, shape, dtype
        self.labels, self.count = labels, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        x = values(index, self.shape, self.dtype)
        y = self.labels[index % len(self.labels)]
        if self.form == "array":
            return x.numpy(), np.int32(y)
        return {
            "pair": (x, y),
            "dict": {"path": f"{index}.png", "label": y, "scan": x, "idx": index},
            "patient": {"patient_id": 50 + index // 4, "scan": x, "label": y},
            "rating": {"user": index % 3, "film": index % 4, "target": index / 7},
            "named": Pair(x, y),
            "indexed": (x, y, index),
            "two labels": (x, y, index % 3),
            "one-hot": (x, [float(y == each) for each in range(4)]),
            "tags": (x, torch.tensor([index % 2, index % 3 == 0, 1])),
            "amount": (x, 100 + index / 7),
            "mask": {"image": x, "mask": (x[:1] > 0).long() * 2},
            "alone": x,
            "denoising": (x, x / 2),
        }[self.form]


class Pixels(Items):
    def __getitem__(self, index):
        pixels = np.random.default_rng(index).integers(0, 256, (8, 8, 3), np.uint8)
        return {
            "pair": (torch.from_numpy(pixels).permute(2, 0, 1) / 255, index % 2),
            "array": (pixels, index % 2),
            "pil": {"img": Image.fromarray(pixels), "label": index % 2},
            "mask": (Image.fromarray(pixels), Image.fromarray(pixels[..., 0] // 128)),
        }[self.form]


class Noisy(Items):
    def __getitem__(self, index):
        return torch.randn(3) + random.random() + np.random.rand(), index % 2


class Flipped(Items):
    """Its image is positive exactly where its mask is 1, however both are flipped."""

    def __getitem__(self, index):
        image = values(index, (1, 8, 8))
        if random.random() < 0.5:
            image = image.flip(2)
        return image, (image[0] > 0).long()


class Scenes(Items):
    classes = ("__background__", "dot", "bar")

    def __getitem__(self, index):
        image = torch.zeros(3, 32, 32 + index % 2 * 8)
        image[:, 4:20, 8:24] = 1
        return image, {"boxes": torch.tensor([[8.0, 4, 24, 20]]), "labels": [1 + index % 2]}


class Stream(IterableDataset):
    def __iter__(self):
        yield torch.zeros(2), 0


def sentences():
    return [(torch.arange(1, 3 + index % 5), index % 2) for index in range(14)]


def pad(items):
    """It sorts by length, as packing a sequence once required."""
    tokens, labels = zip(*sorted(items, key=lambda item: -len(item[0])), strict=True)
    lengths = torch.tensor([len(each) for each in tokens])
    return pad_sequence(tokens, batch_first=True), lengths, torch.tensor(labels)


def pad_steps_first(items):
    tokens, labels = zip(*items, strict=True)
    return pad_sequence(tokens), torch.tensor(labels)


def splits(kind):
    data = Items(shape=[4])
    first, rest = Subset(data, range(8)), Subset(data, range(8, 12))
    if kind == "samplers":
        parts = range(8), range(8, 12)
        return [DataLoader(data, 2, sampler=SubsetRandomSampler(part)) for part in parts]
    return {
        "dict": {"test": Subset(data, [0]), "valid": rest, "training": first},
        "tuple": (first, rest),
        "weighted": DataLoader(data, 4, sampler=WeightedRandomSampler([1] * 12, 12)),
        "padded": {"train": sentences(), "val": sentences()[:6], "collate": pad},
        "loaders": {"train": DataLoader(sentences(), 4, collate_fn=pad)},
        "arrays": rows.tensors,
        "unknown": {"train": first, "extra": rest},
    }[kind]


def named(labels, classes):
    data = Items(shape=[4], labels=labels)
    data.classes = classes
    return data


def lacking_a_class():
    return named([0, 1, 2], ["ant", "bee", "fly"]), named([0, 1], ["bee", "fly"])


def loaders_and_names():
    return *splits("samplers"), ["no", "yes"]


class Loaders:
    """It has the methods of a Lightning data module."""

    def prepare_data(self):
        pass

    def train_dataloader(self):
        return DataLoader(self.splits[0], 4)

    def val_dataloader(self):
        return DataLoader(self.splits[1], 4)


class DataModule(Loaders):
    def setup(self, stage):
        self.splits = splits("tuple")


rows = TensorDataset(values(0, (12, 4), "float64"), torch.arange(12) % 3)


class Recorder(nn.Module):
    """Keeps each batch that it trains on."""

    seen = []  # noqa: RUF012

    def __init__(self, num_classes, double=False):
        super().__init__()
        self.head = nn.Linear(1, num_classes)

    def forward(self, x):
        if self.training and torch.is_grad_enabled():
            self.seen.append(x.detach().clone())
        return self.head(x.flatten(1).float().mean(dim=1, keepdim=True))


class OneLogit(Recorder):
    def __init__(self):
        super().__init__(num_classes=1)


class Recommender(nn.Module):
    def __init__(self):
        super().__init__()
        self.users, self.films = nn.Embedding(3, 2), nn.Embedding(4, 2)

    def forward(self, user, film):
        return (self.users(user) * self.films(film)).sum(dim=1)


class MeanOfTokens(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.embedding = nn.Embedding(8, num_classes, padding_idx=0)

    def forward(self, tokens, lengths):
        return self.embedding(tokens).sum(dim=1) / lengths[:, None]


class StepsFirst(MeanOfTokens):
    def forward(self, tokens):
        return self.embedding(tokens).sum(dim=0)
