"""Whole-batch augmentation gives torchvision's pixels."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as v2

from workbench_core.backend.data import augment, keyed
from workbench_core.backend.data.augment_batch import WHOLE_BATCH
from workbench_core.spec.catalog import augmentations as declared
from workbench_core.spec.catalog.augmentations import AUGMENTATIONS

RANDOM = [entry.name for entry in AUGMENTATIONS if entry.name != "normalise"]
EXACT = ("flip", "shift", "erasing")
BILINEAR = InterpolationMode.BILINEAR
SHARES = st.floats(0, 1)
OPTIONS = {
    "flip": st.builds(
        declared.Flip, p=SHARES, direction=st.sampled_from(["horizontal", "vertical"])
    ),
    "shift": st.builds(declared.Shift, pixels=st.integers(1, 50)),
    "resized_crop": st.builds(
        declared.FramedCrop,
        min_area=st.floats(0.001, 1),
        max_aspect=st.floats(1, 10),
        aspect=st.floats(0.5, 2),
        keeps_proportions=st.booleans(),
    ),
    "rotation": st.builds(declared.Rotation, degrees=st.integers(1, 180)),
    "colour": st.builds(
        declared.Colour,
        brightness=SHARES,
        contrast=SHARES,
        saturation=SHARES,
        hue=st.floats(0, 0.5),
    ),
    "erasing": st.builds(declared.Erasing, p=SHARES, max_area=st.floats(0.02, 1)),
    "trivial_augment": st.none(),
}


def noise(count, channels, height, width, seed=0):
    """Noise shows any slip of position. Each image has a range of its own, and one is flat."""
    random = np.random.default_rng(seed)
    low = random.integers(0, 100, (count, 1, 1, channels))
    pixels = random.integers(low, low + 157, (count, height, width, channels)).astype(np.uint8)
    pixels[0] = pixels[0, 0, 0]
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def changed(change, images, options, draw):
    images = images.clone()
    change(images, options, draw)
    return images


def errors(first, second):
    """Each sample's mean difference, in levels."""
    return (first.float() - second.float()).abs().mean(dim=(1, 2, 3))


def with_torchvision(name, image, options, draws):
    """One grey or RGB image, changed by torchvision alone as its five draws say."""
    height, width = image.shape[1:]

    def whole(number, most):
        return int(draws[number] * (2 * most + 1)) - most

    def affine(translate=(0, 0), shear=(0, 0)):
        degrees = [math.degrees(math.atan(slope)) for slope in shear]
        return v2.affine(image, 0, list(translate), 1, degrees)

    if name == "flip":
        mirror = v2.hflip if options.direction == "horizontal" else v2.vflip
        return mirror(image) if draws[0] < options.p else image
    if name == "shift":
        return affine(translate=(whole(0, options.pixels), whole(1, options.pixels)))
    if name == "resized_crop":
        box = augment.crop_box(options, draws[:4], height, width)
        return v2.resized_crop(image, *box, [height, width])
    if name == "rotation":
        return v2.rotate(image, whole(0, options.degrees), BILINEAR)
    if name == "colour":
        image = v2.adjust_brightness(image, 1 + whole(0, 15) / 15 * options.brightness)
        image = v2.adjust_contrast(image, 1 + whole(1, 15) / 15 * options.contrast)
        image = v2.adjust_saturation(image, 1 + whole(2, 15) / 15 * options.saturation)
        return v2.adjust_hue(image, whole(3, 15) / 15 * options.hue)
    if name == "erasing":
        area, aspect = 0.02 + draws[1] * (options.max_area - 0.02), 3.3 ** (2 * draws[2] - 1)
        box = augment._box(area, aspect, draws[3], draws[4], height, width)
        return v2.erase(image, *box, torch.tensor(0)) if draws[0] < options.p else image
    strength = (whole(1, 15) + 15) / 15 - 1
    factor = 1 + 0.99 * strength
    trivial = [
        lambda: image,
        lambda: affine(shear=(0.99 * strength, 0)),
        lambda: affine(shear=(0, 0.99 * strength)),
        lambda: affine(translate=(round(strength * min(32, width // 2)), 0)),
        lambda: affine(translate=(0, round(strength * min(32, height // 2)))),
        lambda: v2.rotate(image, 135 * strength, BILINEAR),
        lambda: v2.adjust_brightness(image, factor),
        lambda: v2.adjust_saturation(image, factor),
        lambda: v2.adjust_contrast(image, factor),
        lambda: v2.adjust_sharpness(image, factor),
        lambda: v2.posterize(image, 8 - round(6 * abs(strength))),
        lambda: v2.solarize(image, 255 * (1 - abs(strength))),
        lambda: v2.autocontrast(image),
        lambda: v2.equalize(image),
    ]
    return trivial[int(draws[0] * 14)]()


@pytest.mark.parametrize("name", RANDOM)
@settings(max_examples=15)
@given(
    data=st.data(),
    channels=st.sampled_from([3, 1, 2, 5]),
    height=st.integers(1, 40),
    width=st.integers(1, 40),
    seed=st.integers(0, 2**32),
)
def test_a_whole_batch_is_within_one_level_of_torchvision(
    name, data, channels, height, width, seed
):
    options = data.draw(OPTIONS[name])
    if name == "colour" and channels not in (1, 3):
        options = options.model_copy(update={"hue": 0.0})
    images = noise(16, channels, height, width, seed)
    draw = partial(keyed.uniform, np.arange(16), seed)
    result = changed(WHOLE_BATCH[name], images, options, draw)
    by_value = changed(AUGMENTATIONS.get(name).load(), images, options, draw)
    assert errors(result, by_value).mean() <= (0 if name in EXACT else 0.5)
    if channels in (1, 3):
        draws = np.stack([draw(n) for n in range(5)], axis=1)
        one_by_one = map(partial(with_torchvision, name), images, [options] * 16, draws)
        assert errors(result, torch.stack(list(one_by_one))).mean() <= (0 if name in EXACT else 0.5)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_every_operation_of_trivial_augment_is_within_one_level_at_every_strength(channels):
    operation, level = np.divmod(np.random.default_rng(0).permutation(14 * 31), 31)
    draw = [(operation + 0.5) / 14, (level + 0.5) / 31].__getitem__
    images = noise(14 * 31, channels, 20, 30)
    result = changed(WHOLE_BATCH["trivial_augment"], images, None, draw)
    assert errors(result, changed(augment.trivial_augment, images, None, draw)).max() < 1


@given(OPTIONS["resized_crop"], st.integers(1, 999), st.integers(1, 999), st.integers(0, 2**32))
def test_the_boxes_of_a_batch_are_those_of_its_samples(options, height, width, seed):
    draw = partial(keyed.uniform, np.arange(50), seed)
    each = [list(augment.crop_box(options, row, height, width)) for row in augment.crop_draws(draw)]
    assert augment.crop_boxes(options, draw, height, width).T.tolist() == each


@pytest.mark.parametrize("rules", [1, 2])
def test_a_run_of_earlier_rules_keeps_torchvisions_very_pixels_on_a_cpu(
    tmp_path, dataset_of, load, rules
):
    images = noise(32, 3, 12, 12)
    np.savez(tmp_path / "a.npz", x=images.permute(0, 2, 3, 1), y=np.arange(32) % 2)
    names = ["rotation", "resized_crop", "colour", "trivial_augment"]

    def pixels(**options):
        dataset = dataset_of(tmp_path / "a.npz", augment=names, image_size=12, **options)
        (batch,), loader = load(dataset)
        return (batch.data["inputs"] * 255).round().byte(), loader.preprocessing.augmentation

    kept, plan = pixels(rules=rules)
    for position, operation in plan.on_batch.items():
        draw = plan.draw(np.arange(32), 0, position)
        draws = np.stack([draw(n) for n in range(5)], axis=1)
        change = partial(with_torchvision, operation.op)
        images = torch.stack(list(map(change, images, [operation.arguments] * 32, draws)))
    assert torch.equal(kept, images)
    assert not torch.equal(pixels()[0], images)
