"""Experiments that each have one planted fault, for `diagnosis.py`."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench_core import Experiment, load_experiment
from workbench_core.backend.data.dataset import dataset_of

LEAKY_MODEL = """
from torch import nn


class Leaky(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
        self.seen = []

    def forward(self, images):
        self.seen.append(images.clone())
        return self.layers(images)
"""


class Broken(NamedTuple):
    """An experiment, and the kind of finding that names its fault."""

    name: str
    cause: str
    experiment: Experiment


def deep_mlp(depth: int, activation: str) -> list[dict]:
    nodes: list[dict] = [{"id": "flatten", "op": "flatten"}]
    for layer in range(1, depth + 1):
        nodes.append({"id": f"hidden{layer}", "op": "linear", "out_features": 64})
        nodes.append({"id": f"act{layer}", "op": activation})
    return [*nodes, {"id": "head", "op": "linear"}]


def with_batch_norm(experiment: Experiment, momentum: float) -> list[dict]:
    """The model's nodes, with a BatchNorm of that momentum before each ReLU."""
    nodes: list[dict] = []
    for node in experiment.models["main"].nodes:
        if node.op == "relu":
            nodes.append({"id": f"{node.id}_norm", "op": "batch_norm", "momentum": momentum})
        if node.op != "batch_norm":
            nodes.append({"id": node.id, "op": node.op, **node.argument_table()})
    return nodes


def lopsided_signals(signals: Experiment, folder: Path) -> str:
    """MNIST-1D, with only one in a hundred training samples of each class but the first."""
    path = folder / "lopsided.npz"
    if not path.exists():
        dataset = dataset_of(signals)
        inputs = dataset.store.stacked(dataset.shape)
        labels, val = dataset.labels, dataset.val
        train = dataset.train[(labels[dataset.train] == 0) | (dataset.train % 100 == 0)]
        arrays = {"x_train": inputs[train], "y_train": labels[train]}
        np.savez(path, **arrays, x_val=inputs[val], y_val=labels[val])
    return str(path)


def broken_experiments(folder: Path) -> Iterator[Broken]:
    """A CNN and an MLP, each on images and on signals. Files that they need go into `folder`."""
    mlp = load_experiment("mlp").with_values({"train.epochs": 5})
    cnn = load_experiment("starter").with_values({"train.epochs": 5})
    signal_mlp = mlp.with_values({"data.source": "mnist1d", "train.epochs": 10})
    signal_cnn = signal_mlp.with_values({"model.source": "mnist1d-cnn", "train.lr": 0.01})
    leaky = folder / "leaky.py"
    leaky.write_text(LEAKY_MODEL, "utf-8")

    sgd = {"train.optimizer": "sgd", "train.lr": 0.05}
    constant = {"tricks.schedule": False}
    jump = {"changes": [{"step": 200, "set": {"train.lr": 5.0}}]}
    few = {"data.share": 0.03, "train.epochs": 80, "train.batch_size": 64, "train.lr": 0.003}
    few |= {"train.validate_every": 5}
    sigmoids = sgd | {"model.nodes": deep_mlp(6, "sigmoid")}
    deep = {"model.nodes": deep_mlp(12, "relu")}
    large = {"tricks.init": {"scheme": "normal", "std": 1.0}}
    jpegs = {"data.source": "fashion-jpegs", "data.image_size": 32, "train.batch_size": 32}
    jpegs |= {"train.epochs": 8, "train.lr": 0.003}
    lopsided = {"data.source": lopsided_signals(signal_mlp, folder), "train.epochs": 30}
    lopsided |= {"train.lr": 0.001}
    cases = {
        "diverged": [
            ("cnn-rate-100", cnn, {"train.lr": 100}),
            ("mlp-sgd-rate-5", mlp, sgd | {"train.lr": 5}),
            ("mlp-rate-raised-part-way", mlp, constant | jump),
            ("signal-cnn-rate-10", signal_cnn, {"train.lr": 10}),
            ("signal-mlp-sgd-rate-20", signal_mlp, sgd | constant | {"train.lr": 20}),
        ],
        "rate_too_low": [
            ("cnn-rate-1e-6", cnn, {"train.lr": 1e-6}),
            ("mlp-sgd-rate-1e-4", mlp, sgd | {"train.lr": 1e-4}),
            ("signal-cnn-rate-1e-5", signal_cnn, {"train.lr": 1e-5}),
            ("signal-mlp-rate-2e-5", signal_mlp, {"train.lr": 2e-5}),
        ],
        "overfitting": [
            ("cnn-300-images", cnn, few),
            ("mlp-300-images", mlp, few),
            ("signal-cnn-200-signals", signal_cnn, few | {"data.share": 0.05, "train.lr": 0.01}),
            ("signal-mlp-60-epochs", signal_mlp, {"train.epochs": 60}),
        ],
        "stopped_early": [
            ("cnn-15-steps", cnn, {"train.steps": 15}),
            ("signal-cnn-2-epochs", signal_cnn, {"train.epochs": 2}),
            ("mlp-impatient", mlp, {"tricks.early_stopping": {"patience": 1, "min_gain": 0.2}}),
        ],
        "dead_units": [
            ("mlp-rate-0.05", mlp, constant | {"train.lr": 0.05, "train.batch_size": 64}),
            ("mlp-zero-weights", mlp, {"tricks.init": {"scheme": "zeros"}}),
            ("signal-cnn-rate-0.2", signal_cnn, constant | {"train.lr": 0.2}),
        ],
        "vanishing_gradients": [
            ("mlp-6-sigmoids", mlp, sigmoids),
            ("signal-mlp-12-layers", signal_mlp, sgd | deep),
        ],
        "exploding_gradients": [
            ("mlp-12-layers-large-weights", mlp, sgd | deep | large | {"train.lr": 0.01}),
            ("signal-cnn-large-weights", signal_cnn, large),
        ],
        "one_class": [("signal-cnn-lopsided", signal_cnn, lopsided)],
        "batch_norm_gap": [
            ("cnn-slow-statistics", cnn, {"model.nodes": with_batch_norm(cnn, 0.001)}),
            (
                "signal-cnn-slow-statistics",
                signal_cnn,
                {"model.nodes": with_batch_norm(signal_cnn, 0.001)},
            ),
        ],
        "loader_bound": [
            ("cnn-no-workers", cnn, jpegs | {"data.loader": "dataloader", "data.workers": 0}),
            ("mlp-no-cache", mlp, jpegs | {"data.cache": "off", "data.draft": "off"}),
        ],
        "stale_gradients": [("mlp-no-zero-grad", mlp, sgd | {"tricks.forget_zero_grad": True})],
        "memory_growing": [
            ("mlp-keeps-its-inputs", mlp, {"model.source": f"{leaky}:Leaky", "train.epochs": 25})
        ],
    }
    for cause, rows in cases.items():
        for name, base, values in rows:
            yield Broken(name, cause, base.with_values(values))
