"""SWA, against `torch.optim.swa_utils`."""

import numpy as np
import pytest
import torch
from torch.optim import swa_utils

from tests.support.datasets import write_idx
from tests.support.runs import WITH_DROPOUT, assert_same_weights
from tests.support.scripts import export_script, run_script
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.order import epoch_order
from workbench_core.store.checkpoints import list_checkpoints

SETTINGS = {"model.nodes": WITH_DROPOUT, "train.steps": 6, "tricks.swa.start": 0.5}


def test_the_result_is_torchs_average_with_its_batch_norm_statistics(fit):
    run = fit(SETTINGS | {"train.checkpoint_seconds": 0, "train.keep_checkpoints": 20})
    model = run.model()
    expected = swa_utils.AveragedModel(model)
    for checkpoint in list_checkpoints(run.path):
        if checkpoint.step > 3:
            trained = checkpoint.read()["models"]["main"]
            model.load_state_dict({key: torch.as_tensor(each) for key, each in trained.items()})
            expected.update_parameters(model)
    assert expected.n_averaged == run.tricks["swa"]["evidence"]["steps_averaged"] == 3

    dataset = dataset_of(run.experiment)
    images = np.stack([dataset.read(index) for index in epoch_order(dataset.train, 0, 0)[:192]])
    inputs = torch.from_numpy(images).permute(0, 3, 1, 2) / 255
    if run.normalisation:
        (mean,), (std,) = run.normalisation
        inputs = (inputs - mean) / std
    swa_utils.update_bn(inputs.split(32), expected)
    torch.testing.assert_close(run.model().state_dict(), expected.module.state_dict())

    # Neither checkpoints nor the points of a curve change what it comes to.
    assert_same_weights(fit(SETTINGS | {"train.curve_points": 6}), run)


def test_frozen_statistics_stay_as_they_are(fit):
    weights = fit(SETTINGS | {"tricks.freeze.layers": ["norm"]}).weights()
    assert (weights["norm.running_mean"] == 0).all() and (weights["norm.running_var"] == 1).all()


@pytest.mark.slow
def test_statistics_are_measured_on_the_classes_as_balanced_sampling_draws_them(fit, tmp_path):
    labels = (np.arange(64) < 8).astype(np.uint8)  # An eighth is white, and the rest is black.
    images = np.broadcast_to(255 * labels[:, None, None], (64, 8, 8))
    for split in ("train", "val"):
        write_idx(tmp_path / "rare", split, images, labels)
    data = {"data.source": str(tmp_path / "rare"), "data.augment": []}
    nodes = [{"id": "norm", "op": "batch_norm"}, *WITH_DROPOUT[-3:]]
    run = fit(SETTINGS | data | {"model.nodes": nodes, "tricks.balanced_sampling": True})
    assert run.weights()["norm.running_mean"] == pytest.approx(0.5)
    _, weights = run_script(export_script(run, tmp_path / "out")[0])
    assert weights["norm.running_mean"].item() == pytest.approx(0.5)
