"""Comparisons of runs, and models to compare them on."""

import json
from pathlib import Path

import h5py
import numpy as np

from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.store.run import read_contents

SGD = {"train.optimizer": "sgd", "train.lr": 0.05}
NEED_A_GPU = ("tf32", "cudnn_benchmark", "empty_cache")
WITH_DROPOUT = [
    {"id": "conv", "op": "conv2d", "out_channels": 4, "stride": 2},
    {"id": "norm", "op": "batch_norm"},
    {"id": "relu", "op": "relu", "inplace": True},
    {"id": "conv2", "op": "conv2d", "out_channels": 4, "stride": 2},
    {"id": "flat", "op": "flatten"},
    {"id": "drop", "op": "dropout"},
    {"id": "head", "op": "linear"},
]
ANY_SIZE = [
    *WITH_DROPOUT[:-3],
    {"id": "pool", "op": "adaptive_avg_pool", "size": 4},
    *WITH_DROPOUT[-3:],
]
"""The same model with a pool, so that it takes images of any size."""
WITH_WIDE_CONVOLUTION = [
    *WITH_DROPOUT[:-3],
    {"id": "wide", "op": "conv2d", "out_channels": 92},
    *WITH_DROPOUT[-3:],
]
FOR_AN_EFFECT = {
    "winograd": {"model.nodes": WITH_WIDE_CONVOLUTION},
    "reflect_padding": {"data.augment": ["shift"]},
    "progressive_resizing": {"model.nodes": ANY_SIZE},
    "validation_size": {"model.nodes": ANY_SIZE},
}
"""What these tricks need in order to have an effect."""
RESIDUAL = [
    *WITH_DROPOUT[:3],
    {"id": "branch", "op": "conv2d", "out_channels": "same", "kernel_size": 1},
    {"id": "skip", "op": "add", "inputs": ["relu", "branch"]},
    *WITH_DROPOUT[3:],
]
NEED_A_RESIDUAL = ("stochastic_depth", "zero_init_residual")


def assert_same_weights(first, second, model="main", within=0.0):
    ours, theirs = first.weights(model), second.weights(model)
    assert ours and ours.keys() == theirs.keys()
    for key in ours:
        np.testing.assert_allclose(ours[key], theirs[key], rtol=0, atol=within, err_msg=key)


def assert_same_run(first, second):
    """Compares the weights and every point of every metric, bit for bit."""
    assert (first.status, first.steps) == (second.status, second.steps)
    for model in first.experiment.models:
        assert_same_weights(first, second, model)
    assert first.metrics.keys() == second.metrics.keys()
    for name in first.metrics:
        np.testing.assert_array_equal(first.curve(name), second.curve(name), err_msg=name)


def first_weights(run, model="main"):
    """Returns the weights before the first step. A short run still has that checkpoint."""
    oldest = list_checkpoints(run.path)[0]
    assert oldest.step == 0
    return oldest.read()["models"][model]


def sessions(path):
    """Each time that the run was started, resumed or brought home, repeats included."""
    events = read_contents(Path(path)).tables["events"]
    return [text.decode() for text in events["text"][events["kind"] == b"session"]]


def fact(run, name):
    with h5py.File(run.path) as file:
        return json.loads(file[name][()])
