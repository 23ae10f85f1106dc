"""A user's data, models and training loop on the stand-in GPU."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import workbench_core as tb
from tests.support import own_datasets
from tests.support.live import PLAIN, Net, splits
from tests.support.tables import noise, shuffled_labels, write_table
from workbench_core.backend.watching import recording
from workbench_core.client.live import live_experiment
from workbench_core.spec.experiment import user_code

HEAD = [{"id": "flat", "op": "flatten"}, {"id": "head", "op": "linear", "out_features": "outputs"}]
MAP = [{"id": "head", "op": "conv2d", "out_channels": "outputs", "kernel_size": 1}]
TRICKS = {"ema": True, "amp": True, "mixup": True, "histograms": True, "channels_last": True}

DATASETS = {
    "padded tokens": ("classification", "splits", {"kind": "padded"}, "MeanOfTokens"),
    "several inputs": ("regression", "Items", {"form": "rating", "count": 24}, "Recommender"),
    "pictures": ("classification", "Pixels", {"form": "pil", "count": 24}, HEAD),
    "tags": ("multilabel", "Items", {"form": "tags", "count": 24}, HEAD),
    "masks": ("segmentation", "Items", {"form": "mask", "count": 24}, MAP),
    "denoising": ("autoencoder", "Items", {"form": "denoising", "count": 24}, MAP),
}
"""The task, the source in `own_datasets.py` with its arguments, and the model."""


@pytest.mark.slow
@pytest.mark.parametrize("kind", DATASETS)
def test_a_step_on_a_users_dataset_never_waits(train, monkeypatch, kind):
    task, source, arguments, model = DATASETS[kind]
    file = own_datasets.__file__
    monkeypatch.setattr(user_code, "trusted", set())
    user_code.trust([Path(file)])
    data = {"source": f"{file}:{source}", "arguments": arguments, "workers": 0, "validation": 0.25}
    model = {"source": f"{file}:{model}"} if isinstance(model, str) else {"nodes": model}
    base = tb.Experiment.from_table({"task": task, "data": data, "model": model})
    _, cost = train({"tricks": TRICKS}, base)
    assert not cost.waits, cost


def test_a_step_on_a_table_or_on_embedded_ids_never_waits(train, tmp_path):
    columns = {"size": noise(0), "colour": ["red", "green", "blue"], "label": shuffled_labels()}
    ids = np.random.default_rng(0).integers(0, 20, (60, 6))
    np.savez(tmp_path / "ids.npz", x=ids, y=np.arange(60) % 2)
    sources = {
        "mlp": write_table(tmp_path / "table.csv", columns),
        "embedding-mlp": tmp_path / "ids.npz",
    }
    for model, source in sources.items():
        base = tb.Experiment.from_table(
            {"data": {"source": str(source)}, "model": {"source": model}}
        )
        _, cost = train({"tricks": TRICKS}, base)
        assert not cost.waits, cost


def test_live_objects_train_on_the_device_and_stay_where_they_were(train):
    model = Net()
    with live_experiment(PLAIN, {}, model=model, data=splits()) as experiment:
        _, cost = train(base=experiment)
    assert not cost.waits, cost
    assert model.head.weight.is_cpu


def test_watching_a_loop_waits_only_when_it_probes_or_writes(stand_in_gpu, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "_FLUSH_SECONDS", 1000)
    layers = nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(72, 3)
    model = nn.Sequential(*layers).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    images, labels = torch.rand(3, 1, 8, 8, device="cuda"), torch.arange(3, device="cuda")
    losses, waits = [], []
    with tb.watch(model, tmp_path / "run.h5", probe_every=5) as watcher:
        for step in range(1, 6):
            with stand_in_gpu.measure() as cost:
                with torch.autocast("cuda", torch.bfloat16):
                    loss = functional.cross_entropy(model(images), labels)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                watcher.log(step, {"train/loss": loss})
            losses.append(loss.item())
            waits.append(cost.waits)
    assert not any(waits[1:4]), waits
    run = tb.open_run(tmp_path / "run.h5")
    assert run.warnings == []
    assert run.curve("train/loss")[1].tolist() == losses
    np.testing.assert_array_equal(run.weights()["4.bias"], model[4].bias.detach().cpu())
