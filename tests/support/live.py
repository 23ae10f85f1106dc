"""A small model and data, as a caller of the Python API would hold them in memory."""

import torch
from torch import nn
from torch.utils.data import TensorDataset

from workbench_core import Experiment

PLAIN = Experiment.from_table(
    {
        "data": {"workers": 0},
        "train": {"epochs": 2, "batch_size": 16, "device": "cpu", "optimizer": "sgd", "lr": 0.1},
    }
)


class Net(nn.Module):
    def __init__(self, in_features=5, num_classes=3, activation=nn.ReLU):
        super().__init__()
        self.hidden = nn.Linear(in_features, 8)
        self.activation = activation()
        self.head = nn.Linear(8, num_classes)

    def forward(self, inputs):
        return self.head(self.activation(self.hidden(inputs)))


def splits(seed=0):
    """48 training and 16 validation rows, whose class is the largest of the first three values."""
    inputs = torch.randn(64, 5, generator=torch.Generator().manual_seed(seed)) * 3 + 1
    labels = inputs[:, :3].argmax(dim=1)
    return {
        "train": TensorDataset(inputs[:48], labels[:48]),
        "val": TensorDataset(inputs[48:], labels[48:]),
    }


def defined(text, name="Net"):
    """What the text defines under that name, as if it had been typed at Python's prompt."""
    namespace = {"__name__": "__main__", "torch": torch, "nn": nn}
    exec(text, namespace)
    return namespace[name]


def run_cells(cells):
    """Runs the cells in an IPython shell, which takes over this process's `__main__`."""
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance()
    for cell in cells:
        shell.run_cell(cell, store_history=True).raise_error()
