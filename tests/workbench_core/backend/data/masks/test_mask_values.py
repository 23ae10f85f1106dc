"""What the values and colours of sharp masks are taken to mean."""

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.support.masks import (
    COUNT,
    SIDE,
    expected,
    labels_of,
    notes_of,
    opened,
    painted,
    put,
    square,
    two_objects,
    with_palette,
    write_pairs,
)
from workbench_core import InputError
from workbench_core.backend.data.sources.masks.census import take_census
from workbench_core.backend.data.targets.base import IGNORED

BLACK, BLUE, RED, WHITE = (0, 0, 0), (0, 0, 255), (255, 0, 0), (255, 255, 255)
COLOUR_NAMES = ["#000000", "#0000ff", "#ff0000"]


def rgba(labels, colours, alphas):
    return np.dstack([painted(labels, colours), painted(labels, alphas)])


def outlined(number):
    """A square of class 1, inside an outline of class 2 that is one pixel wide."""
    labels = square(number) * 2
    labels[3 + number % 5 : 13 + number % 5, 3 + number % 7 : 13 + number % 7] = 1
    return labels


def void(labels, label):
    return np.where(labels == label, IGNORED, labels.astype(int))


@pytest.mark.parametrize(
    ("store", "classes"),
    [
        (lambda m: m, ["0", "1", "2"]),
        (lambda m: painted(m, [0, 128, 255]), ["0", "128", "255"]),
        (lambda m: painted(m, [[0] * 3, [127] * 3, WHITE]), ["0", "127", "255"]),
        (lambda m: m.astype(np.uint16) * 1000, ["0", "1000", "2000"]),
        (lambda m: painted(m, [BLACK, BLUE, RED]), COLOUR_NAMES),
        (lambda m: painted(m, [BLACK, WHITE, RED]), ["#000000", "#ffffff", "#ff0000"]),
        (lambda m: painted(m, [BLACK, (1, 0, 0), (2, 0, 0)]), ["#000000", "#010000", "#020000"]),
        (lambda m: rgba(m, [BLACK, BLUE, RED], [255] * 3), COLOUR_NAMES),
        (lambda m: rgba(m, [WHITE, BLUE, RED], [0, 100, 255]), COLOUR_NAMES),
        (lambda m: with_palette(m, [RED, BLUE, BLACK]), ["0", "1", "2"]),
    ],
)
def test_three_classes_are_read_however_they_are_stored(tmp_path, store, classes):
    dataset = opened(write_pairs(tmp_path, lambda n: store(two_objects(n)), count=2))
    truth = expected(two_objects, 2)
    assert (dataset.classes, dataset.warnings) == (classes, [])
    assert np.array_equal(labels_of(dataset), truth)
    assert (
        dataset.targets.class_counts(dataset.train).tolist() == np.bincount(truth.ravel()).tolist()
    )
    assert "No pixels of the masks are ignored" in notes_of(dataset)


@pytest.mark.parametrize(
    ("store", "suffix"),
    [
        (lambda m, n: m * 255, "png"),
        (lambda m, n: m.astype(bool), "png"),
        (lambda m, n: m * 255, "gif"),
        (lambda m, n: m.astype(np.float32), "tif"),
        (lambda m, n: painted(m, [BLACK, RED]), "tif"),
        (lambda m, n: m.astype(bool), "tif"),
        (lambda m, n: m.astype(np.uint16) * 65_535, "png"),
        (lambda m, n: rgba(m, [BLACK, BLACK], [0, 255]), "png"),
        (lambda m, n: rgba(m, [WHITE, WHITE], [0, 255]), "png"),
        (lambda m, n: m.astype(bool) if n % 2 else m * 255, "png"),
        (lambda m, n: m.astype(bool) if n % 2 else m, "png"),
        (lambda m, n: with_palette(m, [BLACK, RED]) if n % 2 else m, "png"),
        (lambda m, n: with_palette(m, [BLACK, RED]) if n % 2 else painted(m, [BLACK, RED]), "png"),
        (lambda m, n: with_palette(m ^ n % 2, [BLACK, WHITE][:: 1 - n % 2 * 2]), "png"),
    ],
)
def test_two_classes_are_read_however_they_are_stored(tmp_path, store, suffix):
    dataset = opened(
        write_pairs(tmp_path, lambda n: store(square(n), n), mask="masks/{}." + suffix, count=4)
    )
    assert np.array_equal(labels_of(dataset), expected(square, 4))
    assert len(dataset.classes) == 2 and not dataset.warnings


def test_a_tiff_of_64_bit_numbers_is_read_and_negative_ones_are_void(tmp_path):
    put(tmp_path / "a.png", square(0))
    tifffile.imwrite(tmp_path / "a_mask.tif", np.array([0, 1, -1], np.int64)[outlined(0)])
    assert np.array_equal(labels_of(opened(tmp_path))[0], void(outlined(0), 2))


def test_each_colour_is_a_class_although_no_mask_has_both(tmp_path):
    dataset = opened(
        write_pairs(tmp_path, lambda n: painted(square(n), [BLACK, [BLUE, RED][n % 2]]))
    )
    assert (dataset.classes, dataset.warnings) == (COLOUR_NAMES, [])
    assert np.array_equal(labels_of(dataset), expected(lambda n: square(n) * (1 + n % 2)))
    assert dataset.targets.has_class(2).tolist() == [False, True] * (COUNT // 2)


def test_opaque_black_is_not_the_transparent_background(tmp_path):
    write_pairs(tmp_path, lambda n: rgba(two_objects(n), [BLACK, BLACK, RED], [0, 255, 255]))
    dataset = opened(tmp_path)
    assert dataset.classes == ["#000000", "#ff0000", "transparent"]
    assert np.array_equal(labels_of(dataset), (expected(two_objects) + 2) % 3)


def test_palettes_that_differ_are_read_by_colour_unless_numbers_are_listed(tmp_path):
    write_pairs(tmp_path, lambda n: with_palette(square(n), [BLACK, [BLUE, RED][n % 2]]))
    dataset = opened(tmp_path)
    assert np.array_equal(labels_of(dataset), expected(lambda n: square(n) * (1 + n % 2)))
    assert "palettes differ" in dataset.warnings[0] and "or to [0, 1]" in dataset.warnings[0]
    confirmed = opened(tmp_path, mask_values=COLOUR_NAMES)
    assert confirmed.fingerprint == dataset.fingerprint and not confirmed.warnings
    by_index = opened(tmp_path, mask_values=[0, 1])
    assert np.array_equal(labels_of(by_index), expected(square)) and not by_index.warnings


@pytest.mark.parametrize(
    "mask_of",
    [
        lambda n: with_palette(two_objects(n), [BLACK, (n, 90, 0), (n, 0, 90)]),
        lambda n: with_palette(two_objects(n), [BLACK, (n % 2, 90, 0), (n % 2, 0, 90)]),
        lambda n: with_palette(
            (two_objects(n) + n) % 3, np.roll([BLACK, BLUE, RED], n, axis=0).tolist()
        ),
    ],
    ids=["random colours", "two tools", "shuffled indices"],
)
def test_of_indices_and_colours_the_one_that_is_consistent_is_the_class(tmp_path, mask_of):
    dataset = opened(write_pairs(tmp_path, mask_of))
    assert np.array_equal(labels_of(dataset), expected(two_objects))
    assert "palettes differ" in dataset.warnings[0]


def test_masks_of_0_and_1_may_be_mixed_with_masks_of_0_and_255(tmp_path):
    dataset = opened(write_pairs(tmp_path, lambda n: square(n) * (255 if n % 3 else 1)))
    assert np.array_equal(labels_of(dataset), expected(square))
    assert "1 is taken as 255" in dataset.warnings[0]
    confirmed = opened(tmp_path, mask_values=[0, 255])
    assert confirmed.fingerprint == dataset.fingerprint and not confirmed.warnings
    assert (labels_of(opened(tmp_path, ignore_index=255))[1] == void(square(1), 1)).all()


@pytest.mark.parametrize("values", [[0, 1, 255], [BLACK, (128, 0, 0), (224, 224, 192)]])
def test_a_void_outline_is_ignored_and_its_share_is_stated(tmp_path, values):
    dataset = opened(write_pairs(tmp_path, lambda n: painted(outlined(n), values)))
    assert np.array_equal(labels_of(dataset), void(expected(outlined), 2))
    assert f"{44 / SIDE**2:.1%} are ignored" in notes_of(dataset) and not dataset.warnings
    assert np.array_equal(
        labels_of(opened(tmp_path, ignore_index="none")).clip(0, 1), expected(square)
    )


def test_ignored_pixels_that_look_like_objects_draw_a_warning_until_it_is_confirmed(tmp_path):
    write_pairs(tmp_path, lambda n: painted(two_objects(n), [0, 255, 1]))
    (warning,) = opened(tmp_path).warnings
    assert f"{144 / SIDE**2:.1%} are ignored" in warning and "look like objects" in warning
    assert not opened(tmp_path, ignore_index=255).warnings
    assert opened(tmp_path, ignore_index="none").classes == ["0", "1", "255"]


def test_a_small_patch_of_another_value_does_not_make_the_objects_void(tmp_path):
    def mask_of(number):
        mask = square(number) * 255
        mask[25:28, 25:28] = 1 if number == 0 else 0
        return mask

    dataset = opened(write_pairs(tmp_path, mask_of))
    assert dataset.classes == ["0", "1", "255"] and "255 is taken as a class" in dataset.warnings[0]


def test_values_that_are_not_listed_become_what_the_option_says(tmp_path):
    write_pairs(tmp_path, lambda n: painted(two_objects(n), [0, 7, 9]))
    truth = expected(two_objects)
    dataset = opened(tmp_path, mask_values=["0", "7"])
    assert np.array_equal(labels_of(dataset), void(truth, 2)) and "ignored" in dataset.warnings[0]
    for others, labels in (("ignore", void(truth, 2)), ("nearest", truth.clip(0, 1))):
        dataset = opened(tmp_path, mask_values=[0, 7], mask_others=others)
        assert np.array_equal(labels_of(dataset), labels) and not dataset.warnings
    assert np.array_equal(labels_of(opened(tmp_path, mask_values=[9, 7, 0])), 2 - truth)


def cells(number, first=1):
    """Three or more small objects, each with a number of its own."""
    labels = np.zeros((SIDE, SIDE), np.uint16)
    for cell in range(3 + number):
        row, column = 8 * (cell // 4), 8 * (cell % 4)
        labels[row + 1 : row + 5, column + 1 : column + 5] = first + cell
    return labels


@pytest.mark.parametrize("mask_of", [cells, lambda n: cells(n, first=1 + 20 * n)])
def test_masks_that_number_objects_are_pointed_out_and_the_advice_merges_them(tmp_path, mask_of):
    (warning,) = opened(write_pairs(tmp_path, mask_of)).warnings
    assert "each object a value of its own" in warning and '"foreground"' in warning
    merged = opened(tmp_path, mask_others="foreground")
    assert (merged.classes, merged.warnings) == (["0", "foreground"], [])
    assert np.array_equal(labels_of(merged), expected(cells) > 0)


def test_too_many_values_are_refused_with_advice_that_works(tmp_path):
    numbers = np.arange(40 * 40, dtype=np.uint16).reshape(40, 40).repeat(4, 0).repeat(4, 1)
    write_pairs(tmp_path, lambda n: numbers, count=1)
    with pytest.raises(InputError, match=r'1,600 distinct values.*"foreground"'):
        opened(tmp_path)
    merged = opened(tmp_path, mask_others="foreground")
    assert merged.targets.class_counts(merged.train).tolist() == [16, 160**2 - 16]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"mask_values": ["red"]}, "colours such as"),
        ({"mask_values": [-1, 0]}, "from 0 to 65535"),
        ({"mask_values": [0, "#000000"]}, "twice"),
        ({"mask_values": [5, 6]}, "the masks hold: 0 and 1"),
        ({"mask_values": [0, 1], "ignore_index": 1}, "both"),
        ({"ignore_index": 1}, "fewer than two classes"),
    ],
)
def test_options_that_do_not_fit_the_masks_are_refused(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        opened(write_pairs(tmp_path, square, count=2), **data)


def test_masks_that_do_not_fit_the_others_are_named(tmp_path):
    write_pairs(tmp_path, square)
    put(tmp_path / "masks/1.png", painted(square(1), [BLACK, RED]))
    put(tmp_path / "masks/2.png", square(2)[:20])
    (tmp_path / "masks/3.png").write_bytes((tmp_path / "masks/3.png").read_bytes()[:60])
    pages = [Image.fromarray(square(5))]
    put(tmp_path / "masks/4.png", square(4), format="TIFF", save_all=True, append_images=pages)
    dataset = opened(tmp_path)
    reasons = {each.path[-5]: each.reason for each in dataset.listing.problems}
    assert "colours" in reasons["1"] and reasons["2"] == "it is 32x32, but its mask is 32x20"
    assert "cannot be read" in reasons["3"] and "several pages" in reasons["4"]
    assert (len(dataset.train), dataset.classes) == (COUNT - 4, ["0", "1"])


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("class_dict.csv", "name,r,g,b\nsky, 0, 0, 0\nold road,255,0,0\ncar,0,0,255\nbus,9,9,0"),
        ("class_dict.csv", "id;b;g;r;class\n0;0;0;0;sky\n1;0;0;255;old road\n2;255;0;0;car"),
        ("labelmap.txt", "# label:color_rgb:parts\nsky:0,0,0::\nold road:255,0,0::\ncar:0,0,255::"),
        ("masks/label_colors.txt", "0 0 0\tsky\r\n255 0 0\t\told road\r\n0 0 255 car\r\n"),
        ("classes.csv", "\ufeffsky,#000000\nold road,#FF0000\ncar,#0000ff"),
    ],
)
def test_a_table_of_colours_names_and_orders_the_classes(tmp_path, file, text):
    for folder, store in {
        "colours": lambda m: painted(m, [BLACK, RED, BLUE]),
        "palette": lambda m: with_palette(m, [BLACK, RED, BLUE]),
        "numbers": lambda m: m,
    }.items():
        write_pairs(tmp_path / folder, lambda n, store=store: store(two_objects(n)), count=2)
        (tmp_path / folder / file).write_text(text, encoding="utf-8")
        dataset = opened(tmp_path / folder)
        assert (dataset.classes, dataset.warnings) == (["sky", "old road", "car"], [])
        assert np.array_equal(labels_of(dataset), expected(two_objects, 2))
        assert dataset.listing.other_files == [tmp_path / folder / file]


@pytest.mark.parametrize(
    ("values", "file", "text", "classes"),
    [
        (
            [0, 1, 3],
            "classes.txt",
            "zone 1\nzone 2\nzone 3\nzone 4",
            ["zone 1", "zone 2", "zone 4"],
        ),
        ([0, 128, 255], "classes.txt", "a\nb\nc", ["a", "b", "c"]),
        ([1, 2, 3], "classes.txt", "a\nb\nc", ["a", "b", "c"]),
        ([0, 1, 2], "masks/_classes.csv", "Pixel Value, Class\n0, a\n1, b\n2, c", ["a", "b", "c"]),
        (
            [0, 1, 2],
            "class_names.txt",
            "__ignore__\n_background_\nb\nc",
            ["_background_", "b", "c"],
        ),
        ([0, 7, 255], "labels.txt", "0 a\n7 b\n255 c", ["a", "b", "c"]),
        ([0, 1, 2], "labels.csv", "image,label\n0.png,a\n1.png,b\n2.png,c", ["0", "1", "2"]),
    ],
)
def test_a_list_of_names_names_numbers_and_levels(tmp_path, values, file, text, classes):
    write_pairs(tmp_path, lambda n: painted(two_objects(n), values), count=2)
    (tmp_path / file).write_text(text)
    dataset = opened(tmp_path)
    assert (dataset.classes, dataset.warnings) == (classes, [])


def test_a_table_may_name_the_void_and_is_doubted_where_it_does_not_fit(tmp_path):
    write_pairs(tmp_path, lambda n: painted(outlined(n), [BLUE, RED, BLACK]), count=2)
    table = tmp_path / "class_dict.csv"
    table.write_text("name,r,g,b\nsky,0,0,255\ncar,255,0,0\nVoid,0,0,0")
    assert np.array_equal(labels_of(opened(tmp_path)), void(expected(outlined, 2), 2))
    table.write_text("name,r,g,b\nsky,0,0,255\ncar,255,0,0")
    dataset = opened(tmp_path)
    assert dataset.classes == ["sky", "car", "#000000"] and "no row for" in dataset.warnings[0]


@settings(max_examples=25, derandomize=True)
@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 99))
def test_the_census_agrees_with_counting_pixel_by_pixel(height, width, seed):
    mask = np.random.default_rng(seed).choice([0, 0, 0, 5, 200], (height, width)).astype(np.uint8)
    census, padded = take_census(mask), np.pad(mask, 1, mode="edge")
    for place, code in enumerate(np.unique(mask)):
        blocks = [
            padded[row : row + 3, column : column + 3] for row, column in np.argwhere(mask == code)
        ]
        assert census.pixels[place] == len(blocks)
        assert census.solid[place] == sum({*each[1], *each[:, 1]} == {code} for each in blocks)
