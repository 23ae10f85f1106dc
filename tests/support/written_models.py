"""A user's file of models, written in the ways that people write them."""

WRITTEN_MODELS = '''
from collections import namedtuple
from dataclasses import dataclass

import torch
from torch import nn

Pair = namedtuple("Pair", ["logits", "aux_logits"])


@dataclass
class Result:
    hidden: torch.Tensor
    scores: torch.Tensor


class Net(nn.Module):
    """`returns` is an expression in the logits `z` and the hidden layer `h`."""

    def __init__(self, returns="z", outputs=10):
        super().__init__()
        self.returns = returns
        self.body = nn.Sequential(nn.Flatten(), nn.Linear(784, 6), nn.BatchNorm1d(6), nn.ReLU())
        self.head = nn.Linear(6, outputs)
        self.softmax = nn.Softmax(dim=1)

    def forward(self, x):
        h = self.body(x)
        return eval(self.returns, globals() | {"self": self, "h": h, "z": self.head(h)})


class Maps(nn.Module):
    def __init__(self, n_channels, out_channels, returns="z", stride=1):
        super().__init__()
        self.returns = returns
        self.conv = nn.Conv2d(n_channels, out_channels, 1, stride)

    def forward(self, x):
        return eval(self.returns, globals() | {"z": self.conv(x)})


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(9, 4)
        self.body = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4), nn.Tanh())
        self.head = nn.Linear(4, 3)

    def forward(self, ids, mask, scale=1.0):
        summed = (self.body(self.embedding(ids)) * mask[..., None]).sum(dim=1)
        return {"logits": self.head(summed) * scale}


class WholeDict(Tagger):
    def forward(self, batch):
        return super().forward(batch["ids"], batch["mask"])


class WholeTuple(Tagger):
    def forward(self, batch):
        ids, mask = batch
        return super().forward(ids, mask)


class Bag(nn.Module):
    def __init__(self):
        super().__init__()
        self.bag = nn.EmbeddingBag(9, 4)
        self.head = nn.Linear(4, 3)

    def forward(self, ids, offsets):
        return self.head(self.bag(ids, offsets))


def sentences():
    """Most of a sentence's ids give its class away."""
    ids = torch.randint(1, 9, (60, 5), generator=torch.Generator().manual_seed(0))
    labels = torch.arange(60) % 3
    ids[:, :3] = labels[:, None] + 1
    mask = torch.arange(5) < 3 + torch.arange(60)[:, None] % 2
    return [{"mask": m, "ids": i, "label": y} for m, i, y in zip(mask, ids, labels.tolist())]


def join(items):
    kept = [item["ids"][item["mask"]] for item in items]
    offsets = torch.tensor([0] + [len(ids) for ids in kept[:-1]]).cumsum(0)
    return torch.cat(kept), offsets, torch.tensor([item["label"] for item in items])
'''
