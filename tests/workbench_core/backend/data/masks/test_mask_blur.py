"""Blurred and stray values go to the right class, and true classes survive, however thin."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

from tests.support.masks import (
    SIDE,
    expected,
    labels_of,
    opened,
    painted,
    square,
    through_jpeg,
    two_objects,
    write_pairs,
)
from workbench_core import InputError

COLOURS = [(0, 0, 0), (0, 0, 255), (255, 0, 0)]
COLOUR_NAMES = ["#000000", "#0000ff", "#ff0000"]


def resized(pixels, method):
    """Enlarged with sharp edges, and brought back to its size by a filter that blends them."""
    large = Image.fromarray(pixels).resize((3 * SIDE, 3 * SIDE), Image.Resampling.NEAREST)
    return large.resize((SIDE, SIDE), method)


BLURS = {
    "jpeg": through_jpeg,
    "fine jpeg": lambda pixels: through_jpeg(pixels, 95),
    "coarse jpeg": lambda pixels: through_jpeg(pixels, 50),
    "bilinear": lambda pixels: resized(pixels, Image.Resampling.BILINEAR),
    "lanczos": lambda pixels: resized(pixels, Image.Resampling.LANCZOS),
    "gaussian": lambda pixels: Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(0.8)),
}


QUICK_BLURS = ("jpeg", "bilinear")


@pytest.mark.parametrize(
    "blur",
    [each if each in QUICK_BLURS else pytest.param(each, marks=pytest.mark.slow) for each in BLURS],
)
@pytest.mark.parametrize(
    ("labels", "values", "classes"),
    [
        (square, [0, 255], ["0", "255"]),
        (two_objects, [0, 128, 255], ["0", "128", "255"]),
        (two_objects, COLOURS, COLOUR_NAMES),
    ],
    ids=["white", "greys", "colours"],
)
def test_blurred_masks_give_the_classes_that_were_drawn(tmp_path, blur, labels, values, classes):
    dataset = opened(write_pairs(tmp_path, lambda n: BLURS[blur](painted(labels(n), values))))
    found, truth = labels_of(dataset), expected(labels)
    assert dataset.classes == classes
    assert (found == truth).mean() > 0.99 and found.min() == 0
    assert (
        dataset.targets.class_counts(dataset.train).tolist() == np.bincount(found.ravel()).tolist()
    )
    (warning,) = dataset.warnings
    assert "blurred" in warning
    confirmed = opened(tmp_path, mask_values=classes)
    assert confirmed.fingerprint == dataset.fingerprint and not confirmed.warnings


def test_jpeg_files_are_read_as_masks(tmp_path):
    white = [(0, 0, 0), (255, 255, 255)]
    dataset = opened(
        write_pairs(tmp_path, lambda n: painted(square(n), white), mask="masks/{}.jpg")
    )
    assert np.array_equal(labels_of(dataset), expected(square))


def test_jpeg_files_of_class_numbers_are_refused(tmp_path):
    with pytest.raises(InputError, match="export the masks again"):
        opened(write_pairs(tmp_path, two_objects, mask="masks/{}.jpg"))


def test_photographs_are_no_masks(tmp_path):
    noise = np.random.default_rng(0).integers(0, 200, (SIDE, SIDE, 3), np.uint8)
    with pytest.raises(InputError, match="look like photographs"):
        opened(write_pairs(tmp_path, lambda n: noise, mask="masks/{}.jpg", count=2))


def with_patch(labels, value, rows, columns, in_masks):
    def mask_of(number):
        mask = labels(number)
        if number < in_masks:
            mask[rows, columns] = value
        return mask

    return mask_of


@pytest.mark.parametrize(
    ("values", "stray", "place"),
    [
        ([0, 255], 254, (2, 2)),
        ([0, 255], 254, (slice(4, 9), slice(4, 9))),
        ([0, 255], 1, (25, 25)),
        ([0, 255], 128, (6, 6)),
        ([0, 1], 2, (25, 25)),
        ([0, 1], 77, (6, 6)),
        ([0, 1], 200, (31, 31)),
        (COLOURS[:2], (0, 1, 254), (2, 2)),
        (COLOURS[:2], (9, 200, 0), (25, 25)),
    ],
)
def test_a_stray_value_is_no_class_and_is_named(tmp_path, values, stray, place):
    write_pairs(tmp_path, with_patch(lambda n: painted(square(n), values), stray, *place, 1))
    dataset = opened(tmp_path)
    assert np.array_equal(labels_of(dataset), expected(square))
    (warning,) = dataset.warnings
    assert "stray" in warning and "masks/0.png" in warning
    assert isinstance(stray, tuple) or f"no classes: {stray}," in warning
    assert not opened(tmp_path, mask_values=dataset.classes).warnings


@pytest.mark.parametrize(
    "mask_of",
    [
        lambda n: through_jpeg(square(n) * 255, 100),
        lambda n: through_jpeg(square(n) * 50),
        lambda n: square(n) if n % 2 else through_jpeg(square(n) * 255),
    ],
    ids=["barely compressed", "dark", "mixed with 0 and 1"],
)
def test_faint_ripples_are_no_classes(tmp_path, mask_of):
    dataset = opened(write_pairs(tmp_path, mask_of))
    assert np.array_equal(labels_of(dataset), expected(square)) and dataset.warnings


def test_lone_pixels_in_every_mask_are_kept_but_doubted(tmp_path):
    dataset = opened(write_pairs(tmp_path, with_patch(square, 2, 25, slice(0, 32, 4), 10)))
    assert len(dataset.classes) == 3 and "JPEG's noise do: 2." in dataset.warnings[0]


def test_a_stray_value_can_be_listed_as_a_class(tmp_path):
    mask_of = with_patch(square, 2, 25, 25, 1)
    dataset = opened(write_pairs(tmp_path, mask_of), mask_values=[0, 1, 2])
    assert np.array_equal(labels_of(dataset), expected(mask_of))


@pytest.mark.parametrize(
    "values", [[0, 1, 2], pytest.param([0, 100, 200], marks=pytest.mark.slow), COLOURS]
)
@pytest.mark.parametrize(
    ("place", "in_masks"),
    [((28, slice(2, 30)), 1), ((slice(25, 28), slice(25, 28)), 1), ((28, 28), 10)],
    ids=["a line", "a rare patch", "points"],
)
def test_a_thin_or_rare_class_is_kept(tmp_path, values, place, in_masks):
    labels = with_patch(square, 2, *place, in_masks)
    dataset = opened(write_pairs(tmp_path, lambda n: painted(labels(n), values)))
    assert np.array_equal(labels_of(dataset), expected(labels))
    assert not dataset.warnings or place == (28, 28)


@pytest.mark.parametrize("blur", QUICK_BLURS)
def test_a_thin_class_survives_in_blurred_masks(tmp_path, blur):
    labels = with_patch(lambda n: square(n) * 2, 1, slice(26, 28), slice(2, 30), 5)
    write_pairs(tmp_path, lambda n: BLURS[blur](painted(labels(n), [0, 128, 255])))
    dataset = opened(tmp_path)
    assert len(dataset.classes) == 3 and (labels_of(dataset) == expected(labels)).mean() > 0.995


def test_one_blurred_mask_leaves_the_sharp_ones_as_they_are(tmp_path):
    labels = with_patch(lambda n: square(n) * 2, 1, 28, slice(2, 30), 2)

    def mask_of(number):
        pixels = painted(labels(number), [0, 128, 255])
        return through_jpeg(pixels) if number == 9 else pixels

    assert np.array_equal(labels_of(opened(write_pairs(tmp_path, mask_of))), expected(labels))


def test_class_numbers_that_were_blended_lose_the_numbers_in_between(tmp_path):
    def mask_of(number):
        return Image.fromarray(square(number) * 5).filter(ImageFilter.GaussianBlur(0.8))

    dataset = opened(write_pairs(tmp_path, mask_of))
    assert dataset.classes == ["0", "5"] and (labels_of(dataset) == expected(square)).mean() > 0.99


def test_one_value_between_two_classes_is_kept_but_doubted(tmp_path):
    def labels(number):
        mask = square(number)
        mask[3 + number % 5 : 13 + number % 5, 3 + number % 7 : 13 + number % 7] = 2
        return mask

    dataset = opened(write_pairs(tmp_path, labels))
    assert np.array_equal(labels_of(dataset), expected(labels))
    assert "a thin rim" in dataset.warnings[0]
    assert not opened(tmp_path, mask_values=[0, 1, 2]).warnings
    assert labels_of(opened(tmp_path, mask_values=[0, 2])).min() == 0


@pytest.mark.parametrize("values", [range(21), [0, 60, 120, 180, 255]])
def test_speckled_masks_keep_every_value(tmp_path, values):
    def labels(number):
        return np.random.default_rng(number).integers(0, len(values), (SIDE, SIDE))

    dataset = opened(write_pairs(tmp_path, lambda n: painted(labels(n), list(values))))
    assert np.array_equal(labels_of(dataset), expected(labels)) and not dataset.warnings


def disc(number, radius=11):
    rows, columns = np.ogrid[:SIDE, :SIDE]
    squared = (rows - 14 - number % 4) ** 2 + (columns - 13 - number % 7) ** 2
    return (squared < radius**2).astype(np.uint8)


def enlarged(pixels, times):
    return Image.fromarray(pixels).resize((times * SIDE,) * 2, Image.Resampling.BILINEAR)


@pytest.mark.parametrize(
    ("mask_of", "drawn", "trace"),
    [
        (lambda n: through_jpeg(disc(n)), [0, 1], "2 is found only in slivers"),
        (lambda n: through_jpeg(two_objects(n), 90), [0, 1, 2], "3 is found only in slivers"),
        (lambda n: enlarged(2 * square(n), 4), [0, 2], "a thin rim"),
        (lambda n: enlarged(two_objects(n), 2), [0, 1, 2], "a thin rim"),
    ],
    ids=["jpeg of 0 and 1", "jpeg of 0, 1 and 2", "resized 0 and 2", "resized 0, 1 and 2"],
)
def test_class_numbers_that_were_mixed_up_draw_a_warning(tmp_path, mask_of, drawn, trace):
    (warning,) = opened(write_pairs(tmp_path, mask_of)).warnings
    assert "JPEG or resizing" in warning and trace in warning
    mended = opened(tmp_path, mask_values=drawn, mask_others="nearest")
    assert np.unique(labels_of(mended)).tolist() == list(range(len(drawn)))
    assert not mended.warnings


@pytest.mark.parametrize(
    "mask_of",
    [
        lambda n: disc(n) + disc(n, 7),
        lambda n: 2 * disc(n) - disc(n, 10),
        with_patch(disc, 2, slice(9, 12), slice(14, 17), 10),
        with_patch(lambda n: 2 * disc(n), 1, slice(0, SIDE), 16, 10),
        lambda n: two_objects(n).repeat(8, 0).repeat(8, 1),
    ],
    ids=["a ring", "an outline", "a lesion", "a pole", "enlarged by nearest neighbour"],
)
def test_thin_and_nested_classes_are_not_taken_for_blur(tmp_path, mask_of):
    dataset = opened(write_pairs(tmp_path, mask_of))
    assert dataset.classes == ["0", "1", "2"] and not dataset.warnings
