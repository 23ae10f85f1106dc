"""What augmentation asks of a GPU, counted on the stand-in."""

import numpy as np
import pytest
import torch

from tests.support.scripts import export_script, run_script
from workbench_core.backend.data.augment_plan import AugmentPlan
from workbench_core.spec.catalog.augmentations import AUGMENTATIONS

RANDOM = [entry.name for entry in AUGMENTATIONS if entry.name != "normalise"]
MOST_OPERATIONS = {"colour": 150, "trivial_augment": 400}
"""Any other augmentation may take 40."""
DEAREST = {"colour": {"hue": 0.1}}
"""Options that add work to the defaults."""
SMALLEST_MODEL = [
    {"id": "pool", "op": "global_avg_pool"},
    {"id": "flatten", "op": "flatten"},
    {"id": "head", "op": "linear"},
]


def write_noise(path, count, side):
    pixels = np.random.default_rng(0).integers(0, 256, (count, side, side, 3), np.uint8)
    np.savez(path, x=pixels, y=np.arange(count) % 2)
    return path


@pytest.mark.parametrize("side", [32, pytest.param(224, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", RANDOM)
def test_a_batch_of_256_takes_few_operations_and_no_wait(stand_in_gpu, small, name, side):
    options = small.with_values({"data.augment": [{"op": name, **DEAREST.get(name, {})}]}).data
    plan = AugmentPlan(options, 0, (3, side, side), may_crop_early=False, draft=False)
    batch = torch.zeros(256, side, side, 3, dtype=torch.uint8, device="cuda").permute(0, 3, 1, 2)
    with stand_in_gpu.measure() as cost:
        plan.apply(batch, np.arange(256), epoch=0)
    assert not cost.waits and not cost.pageable_copies, cost
    assert 0 < cost.operations.total() <= MOST_OPERATIONS.get(name, 40), cost
    assert sum(n for source, n in cost.operations.items() if source.endswith(" copy")) <= 3, cost


@pytest.mark.parametrize("side", [32, pytest.param(224, marks=pytest.mark.slow)])
def test_a_step_with_every_augmentation_never_waits(stand_in_gpu, fit, tmp_path, side):
    # Only the second of three steps is an ordinary one, so the third has as few samples as it can.
    source = write_noise(tmp_path / "a.npz", 2 * 256 + 2, side)
    augment = [{"op": name, **DEAREST.get(name, {})} for name in AUGMENTATIONS.names()]
    data = {"source": source, "image_size": side, "augment": augment, "validation": 0}
    train = {"device": "cuda", "batch_size": 256, "epochs": 1}
    fit({"data": data, "train": train, "model.nodes": SMALLEST_MODEL})
    cost = stand_in_gpu.step_cost()
    assert not cost.waits, cost
    assert any("batch_pixels.py" in source for source in cost.operations)


def test_a_gpu_cuts_the_early_crop_of_images_in_memory_as_the_loader_would(
    stand_in_gpu, tmp_path, dataset_of, load
):
    source = write_noise(tmp_path / "a.npz", 32, 12)
    dataset = dataset_of(source, image_size=12, augment=["flip", "resized_crop", "shift"])
    (on_cpu,), _ = load(dataset)
    (on_gpu,), loader = load(dataset, device="cuda")
    assert loader.preprocessing.augmentation.crop is None
    difference = 255 * (on_gpu.data["inputs"].cpu() - on_cpu.data["inputs"]).abs()
    assert difference.mean() < 0.5 and difference.max() < 1.5


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_script_repeats_the_losses_on_the_runs_device(stand_in_gpu, fit, tmp_path, device):
    data = {"source": write_noise(tmp_path / "a.npz", 20, 12), "image_size": 12, "augment": RANDOM}
    train = {"device": device, "batch_size": 8, "epochs": 1}
    run = fit({"data": data, "train": train, "model.source": "mlp"})
    losses, _ = run_script(export_script(run, tmp_path / "script")[0])
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], rtol=0, atol=1e-6)
