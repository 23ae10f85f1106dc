"""A GPU gets the batches that a CPU gets, and an ordinary step never makes the host wait."""

import numpy as np
import pytest
import torch

from tests.support.runs import WITH_DROPOUT, assert_same_run
from tests.support.waiting_model import WAITS_A_STEP, reported_waits, write_waiting_model
from workbench_core import RunFailed
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.loaders.choice import choose, make_loader
from workbench_core.backend.data.order import in_batches
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.spec.catalog.augmentations import AUGMENTATIONS
from workbench_core.spec.protocol.base import ignore_progress

RANDOM = [name for name in AUGMENTATIONS.names() if name != "normalise"]


def first_epoch(experiment, device):
    """The inputs and the targets of the training split, as the run's loader delivers them."""
    dataset = dataset_of(experiment, ignore_progress)
    name, _ = choose(dataset)
    loader = make_loader(name, Preprocessing(dataset), torch.device(device), torch.channels_last)
    try:
        batches = [batch.data for batch in loader.load(in_batches(dataset.train, 8), epoch=0)]
    finally:
        loader.close()
    assert all(batch["inputs"].device.type == device for batch in batches)
    return [torch.cat([batch[key] for batch in batches]).cpu() for key in ("inputs", "targets")]


@pytest.mark.parametrize("side", [32, 224])
@pytest.mark.parametrize("name", RANDOM)
def test_an_augmentation_gives_the_pixels_of_the_cpu(device, small, tmp_path, name, side):
    coarse = torch.rand(32, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    pixels = 255 * torch.nn.functional.interpolate(coarse, side, mode="bilinear")
    np.savez(tmp_path / "a.npz", x=pixels.byte().permute(0, 2, 3, 1).numpy(), y=np.arange(32) % 2)
    plain = small.with_values({"data.source": tmp_path / "a.npz", "data.image_size": side})
    experiment = plain.with_values({"data.augment": [name]})
    inputs, targets = first_epoch(experiment, device)
    cpu_inputs, cpu_targets = first_epoch(experiment, "cpu")
    assert torch.equal(targets, cpu_targets)
    assert 255 * (inputs - cpu_inputs).abs().mean() < 1
    assert 255 * (inputs - first_epoch(plain, device)[0]).abs().mean() > 1


def test_data_on_the_device_trains_like_data_that_is_copied_ahead(device, fit):
    """A batch that was read before its copy had ended would show here."""
    settings = {
        "train.device": device,
        "model.nodes": WITH_DROPOUT,
        "data.augment": ["flip", "shift"],
        "tricks.deterministic": True,
    }
    resident = fit(settings)
    assert resident.loader["on_device"]
    for others in ({}, {"data.non_blocking": False}):
        copied = fit(settings | {"data.on_device": "off"} | others)
        assert not copied.loader["on_device"]
        assert_same_run(copied, resident)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"data.augment": AUGMENTATIONS.names()},
        {"data.augment": AUGMENTATIONS.names(), "data.on_device": "off"},
        {"tricks.ema": True},
        {"tricks.amp.dtype": "bf16", "tricks.channels_last": True, "tricks.fused_optimizer": True},
        {"tricks.mixup": True, "tricks.clipping": True, "tricks.schedule": True},
    ],
    ids=["plain", "augmented", "copied", "ema", "bf16", "mixup"],
)
def test_an_ordinary_step_never_waits(device, fit, strict_steps, settings):
    run = fit({"train.device": device, "train.epochs": 1, **settings})
    assert run.status == "finished" and strict_steps


def test_a_model_that_waits_is_caught_by_that_test(device, fit, strict_steps, tmp_path):
    with pytest.raises(RunFailed, match="synchronizing"):
        fit(write_waiting_model(tmp_path) | {"train.device": device})


def test_host_waits_names_the_lines_that_it_names_on_a_cpu(device, fit, tmp_path):
    settings = {"train.device": device, "train.steps": 1, "tricks.host_waits": True}
    run = fit(write_waiting_model(tmp_path) | settings)
    assert reported_waits(run, tmp_path) == WAITS_A_STEP
    assert torch.cuda.get_sync_debug_mode() == 0
