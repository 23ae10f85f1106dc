"""Each augmentation depends only on the seed, the epoch and the sample."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms import v2

from tests.support.datasets import write_classes
from workbench_core import Experiment, InputError
from workbench_core.backend.data.augment import crop_box
from workbench_core.spec.catalog.augmentations import AUGMENTATIONS, FramedCrop

RANDOM = [entry.name for entry in AUGMENTATIONS if entry.name != "normalise"]


@pytest.fixture
def augmented(tmp_path, dataset_of, load):
    """What the model gets from 64 copies of one image, scaled to 0 to 255."""

    def augmented(augment, epoch=0, size=64, side=12, channels=3):
        image = np.random.default_rng(0).integers(1, 256, (side, side, channels), np.uint8)
        np.savez(tmp_path / "a.npz", x=np.stack([image] * 64), y=np.arange(64) % 2)
        batches, _ = load(
            dataset_of(tmp_path / "a.npz", augment=augment, image_size=side), size=size, epoch=epoch
        )
        return (torch.cat([batch.data["inputs"] for batch in batches]) * 255).round()

    return augmented


@pytest.mark.parametrize(("side", "channels"), [(12, 1), (12, 3), (110, 3)])
@pytest.mark.parametrize("name", RANDOM)
def test_each_sample_has_its_own_draw_whatever_batch_it_is_in(augmented, name, side, channels):
    shape = {"side": side, "channels": channels}
    images = augmented([name], **shape)
    assert len(images.unique(dim=0)) >= (2 if name == "flip" else 12)
    assert (images - augmented([name], size=5, **shape)).abs().max() <= 1
    assert not torch.equal(images, augmented([name], epoch=1, **shape))
    assert torch.equal(augmented([name], epoch=None, **shape), augmented([], **shape))


def test_flip_shift_and_rotation_give_exactly_the_plain_variants(augmented):
    plain = augmented([])[0]
    padded = torch.nn.functional.pad(plain, (1, 1, 1, 1))
    rotate = v2.functional.rotate
    variants = {
        "flip": ({}, [plain, plain.flip(2)]),
        "shift": (
            {"pixels": 1},
            [padded[:, y : y + 12, x : x + 12] for y in range(3) for x in range(3)],
        ),
        "rotation": (
            {"degrees": 2},
            [
                rotate(plain.byte(), angle, v2.InterpolationMode.BILINEAR).float()
                for angle in range(-2, 3)
            ],
        ),
    }
    for name, (options, expected) in variants.items():
        assert torch.equal(
            augmented([{"op": name, **options}]).unique(dim=0), torch.stack(expected).unique(dim=0)
        )


def test_the_order_of_the_list_matters(augmented):
    erase, brighten = {"op": "erasing", "p": 1}, {"op": "colour", "contrast": 0.9}
    black = [
        (augmented(order) == 0).all(1).flatten(1).any(1)
        for order in ([brighten, erase], [erase, brighten])
    ]
    assert black[0].all() and not black[1].all()


@given(
    st.lists(st.floats(0, 0.999999), min_size=4, max_size=4),
    st.integers(1, 999),
    st.integers(1, 999),
)
def test_a_crop_lies_inside_its_image(draws, height, width):
    top, left, crop_height, crop_width = crop_box(FramedCrop(), np.array(draws), height, width)
    assert 0 <= top < top + crop_height <= height and 0 <= left < left + crop_width <= width


def test_normalising_by_the_data_gives_zero_mean_and_unit_spread(tmp_path, dataset_of, load):
    (batch,), _ = load(dataset_of(write_classes(tmp_path / "d", {"a": 9}), augment=["normalise"]))
    std, mean = torch.std_mean(batch.data["inputs"], (0, 2, 3), correction=0)
    assert mean.abs().max() < 1e-4 and (std - 1).abs().max() < 1e-4


def test_a_validation_split_cut_from_augmented_data_is_not_augmented(tmp_path, fit):
    folder = write_classes(tmp_path / "d", {"a": 10, "b": 10})
    frozen = {"data.source": folder, "model.source": "mlp", "train.lr": 0}
    plain, changed = fit(frozen), fit(frozen | {"data.augment": RANDOM})
    assert plain.curve("val/loss")[1].tolist() == changed.curve("val/loss")[1].tolist()
    assert plain.metrics["train/loss"] != changed.metrics["train/loss"]


@pytest.mark.parametrize(
    ("augment", "message"),
    [
        (["flop"], "Did you mean 'flip'"),
        ("flip", "must be a list"),
        ([{"op": "flip", "p": 2}], r"data.augment.0.p must be a number from 0 to 1"),
        (["normalise", "flip"], "can only be last"),
    ],
)
def test_an_invalid_augmentation_list_is_explained(augment, message):
    with pytest.raises(InputError, match=message):
        Experiment.from_table({"data": {"augment": augment}})
