"""Deep, signed and float images keep their contrast, by one window for the whole data set."""

import imagecodecs
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.support.deep_images import (
    assert_windowed,
    noise,
    pixels_of,
    windowed,
    write_folder,
    write_npz,
    write_tiff,
)
from workbench_core.backend.data.pixel_range import choose_window, measure_values
from workbench_core.backend.data.reading import reading_of
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import LOADERS


def write_with_pillow(path, values):
    Image.fromarray(values).save(path)


def write_png(path, values):
    path.write_bytes(imagecodecs.png_encode(values))


def write_pnm(path, values):
    height, width = values.shape[:2]
    header = f"P{3 + values.ndim}\n# A camera's note\n{width} {height}\n4095\n"
    path.write_bytes(header.encode() + values.astype(">u2").tobytes())


def write_plain_pgm(path, values):
    height, width = values.shape
    path.write_text(f"P2 {width} {height} 4095\n" + " ".join(map(str, values.ravel())))


@pytest.fixture(params=["files", "arrays"])
def source_of(request, tmp_path):
    if request.param == "files":
        return lambda values: write_folder(tmp_path / "data", values)
    return lambda values: write_npz(tmp_path / "data.npz", values)


def notes_of(dataset):
    return " ".join(reading_of(dataset).notes)


@pytest.mark.parametrize(
    ("dtype", "low", "high", "window"),
    [
        ("uint16", 3, 4000, (0, 4095)),
        ("uint16", 20, 119, (20, 119)),
        ("uint16", 30_012, 30_480, (30_010, 30_480)),
        ("int16", -1024, 3071, (-1100, 3100)),
        ("int32", 0, 2_000_000, (0, 2_000_000)),
        ("float32", -3.25, 4.5, (-3.3, 4.5)),
        ("float64", 1.25e-12, 7.75e-12, (1.2e-12, 7.8e-12)),
        ("float16", 0, 1, (0, 1)),
    ],
)
def test_any_range_is_found_stated_and_applied(source_of, dataset_of, dtype, low, high, window):
    values = noise(low, high, dtype)
    dataset = dataset_of(source_of(values))
    assert dataset.inputs.conversion.window == (window,) and not dataset.warnings
    assert f"Pixel range: {window[0]} to {window[1]}" in notes_of(dataset)
    assert_windowed(dataset, values, *window)


@pytest.mark.parametrize(
    ("write", "suffix", "shape"),
    [
        (write_with_pillow, ".png", (8, 10)),
        (write_png, ".png", (8, 10, 3)),
        (write_pnm, ".pgm", (8, 10)),
        (write_pnm, ".ppm", (8, 10, 3)),
        (write_plain_pgm, ".pgm", (8, 10)),
        (lambda path, x: write_tiff(path, x, photometric="rgb"), ".tif", (8, 10, 3)),
        (lambda path, x: write_tiff(path, x, compression="lzw", predictor=True), ".tif", (8, 10)),
        (lambda path, x: write_tiff(path, x, compression="zstd", byteorder=">"), ".tif", (8, 10)),
        (lambda path, x: write_tiff(path, x, bigtiff=True, tile=(16, 16)), ".tif", (8, 10)),
    ],
)
def test_twelve_bits_are_read_whole_in_each_format(tmp_path, dataset_of, write, suffix, shape):
    values = noise(0, 4095, "uint16", shape, count=4)
    assert_windowed(dataset_of(write_folder(tmp_path, values, write, suffix)), values, 0, 4095)


def test_dim_classes_stay_apart_and_are_no_duplicates(tmp_path, dataset_of, audit_of):
    values = np.concatenate([noise(20, 49, "uint16"), noise(90, 119, "uint16")])
    source = write_folder(tmp_path, values, write_with_pillow)
    dim, bright = np.split(pixels_of(dataset_of(source)), 2)
    assert dim.max() == 75 and bright.min() == 180
    assert not audit_of(source).warnings


def test_twelve_bits_in_sixteen_fill_every_level(tmp_path, dataset_of, audit_of):
    values = np.concatenate([noise(low, low + 2047, "uint16", (16, 16)) for low in (0, 2048)])
    source = write_folder(tmp_path, values, write_with_pillow, ".png")
    assert len(np.unique(pixels_of(dataset_of(source)))) == 256
    assert audit_of(source).mean == pytest.approx([0.5], abs=0.01)


@pytest.mark.parametrize(
    ("dtype", "where", "value"),
    [
        ("uint16", np.s_[:, 4, 4], 60_000),
        ("float32", np.s_[:, 4, 4], -1e6),
        ("float32", np.s_[:, 3:5], np.nan),
        ("float32", np.s_[:, 3:5], np.inf),
        ("float32", np.s_[:, 3:5], -np.inf),
    ],
)
def test_hot_and_missing_pixels_do_not_widen_the_range(source_of, dataset_of, dtype, where, value):
    values = noise(100, 400, dtype, (16, 16))
    values[where] = value
    dataset = dataset_of(source_of(values))
    assert_windowed(dataset, values, 100, 400)
    assert not dataset.warnings


@pytest.mark.parametrize(("dtype", "value"), [("int16", -9999), ("float32", -3.4e38)])
def test_a_no_data_value_becomes_black(source_of, dataset_of, dtype, value):
    values = noise(100, 400, dtype)
    values[:, 3:6] = value
    dataset = dataset_of(source_of(values))
    assert_windowed(dataset, values, 100, 400)
    assert "Missing pixels" in notes_of(dataset) and not dataset.warnings


def test_small_bright_spots_are_content(source_of, dataset_of):
    values = noise(100, 120, "uint16", (32, 32))
    values[:6, 9:11, 9:11], values[6:, 9:11, 9:11] = 1000, 3000
    assert pixels_of(dataset_of(source_of(values)))[[0, -1], 9, 9, 0].tolist() == [62, 187]


def test_a_range_that_flattens_most_pixels_is_warned_of(source_of, dataset_of):
    values = noise(100, 300, "uint16", (16, 16))
    values[:, :, 7] = 60_000
    source = source_of(values)
    assert "which is one level of the pixel range [0, 65535]" in dataset_of(source).warnings[0]
    narrower = dataset_of(source, pixel_range=[100, 300])
    assert_windowed(narrower, values, 100, 300)
    assert not narrower.warnings


def test_speckle_is_hardly_clipped(source_of, dataset_of):
    values = np.random.default_rng(0).exponential(0.3, (4, 64, 64)).astype(np.float32)
    dataset = dataset_of(source_of(values))
    assert np.mean(pixels_of(dataset) == 255) < 0.003 and not dataset.warnings


def test_one_image_on_another_scale_is_clipped_with_a_warning(source_of, dataset_of):
    values = noise(100, 400, "uint16", count=24)
    values[5] *= 100
    source = source_of(values)
    dataset = dataset_of(source)
    assert_windowed(dataset, values, 100, 400)
    assert "clips 4.2% of the values" in dataset.warnings[0]
    assert "100 to 40000" in dataset.warnings[0]
    for window in ([100, 400], [100, 40_000]):
        confirmed = dataset_of(source, pixel_range=window)
        assert_windowed(confirmed, values, *window)
        assert not confirmed.warnings


def test_floats_on_two_scales_are_warned_of(source_of, dataset_of):
    values = np.concatenate([noise(0, 1, "float32"), noise(0, 255, "float32")])
    (warning,) = dataset_of(source_of(values)).warnings
    assert "12 of 24 images have no contrast left" in warning


def test_the_range_is_learned_from_the_training_split_alone(tmp_path, dataset_of):
    write_folder(tmp_path / "train", noise(100, 400, "uint16"))
    write_folder(tmp_path / "val", noise(100, 700, "uint16"))
    dataset = dataset_of(tmp_path)
    assert dataset.inputs.conversion.window == ((100, 400),)
    assert "of the held-out images, which run from 100 to 700" in dataset.warnings[0]


def test_channels_of_very_different_brightness_each_get_a_range(source_of, dataset_of):
    values = np.stack([noise(0, high, "uint16") for high in (9900, 40, 700)], axis=3)
    dataset = dataset_of(source := source_of(values))
    window = dataset.inputs.conversion.window
    assert window == ((0, 16383), (0, 40), (0, 1023))
    assert_windowed(dataset, values, 0, [16383, 40, 1023])
    given = [[0, 5000], [0, 80], [0, 700]]
    assert_windowed(dataset_of(source, pixel_range=given), values, 0, [5000, 80, 700])
    with pytest.raises(InputError, match="has 2 ranges, but the number of channels is 3"):
        dataset_of(source, pixel_range=given[:2])


def test_colours_of_similar_brightness_keep_their_balance(source_of, dataset_of):
    values = np.stack([noise(0, high, "uint16") for high in (4000, 2000, 1000)], axis=3)
    assert_windowed(dataset_of(source_of(values)), values, 0, 4095)


def test_a_given_range_is_used_and_warned_of_only_if_it_misses(source_of, dataset_of):
    values = noise(-1000, 400, "int16")
    source = source_of(values)
    soft_tissue = dataset_of(source, pixel_range=[-160, 240])
    assert_windowed(soft_tissue, values, -160, 240)
    assert "and clips" in notes_of(soft_tissue) and not soft_tissue.warnings
    assert "They run from -1000 to 400" in dataset_of(source, pixel_range=[0, 1]).warnings[0]
    assert soft_tissue.fingerprint != dataset_of(source).fingerprint


@pytest.mark.parametrize("value", [[5, 5], [9, 1], [], [1], [[0, 1], [3, 2]], "all", 4095])
def test_a_range_must_run_upwards(dataset_of, value):
    with pytest.raises(InputError, match=r"data.pixel_range must be \[low, high\]"):
        dataset_of("fashion-mini", pixel_range=value)


def test_eight_bit_files_among_deep_ones_are_kept_and_warned_of(tmp_path, dataset_of):
    deep, shallow = noise(0, 4095, "uint16", count=4), noise(0, 255, "uint8", count=4)
    source = write_folder(tmp_path, [*deep, *shallow], write_with_pillow, ".png")
    assert "are mixed with deeper ones" in dataset_of(source).warnings[0]
    confirmed = dataset_of(source, pixel_range=[0, 4095])
    expected = np.concatenate([windowed(deep, 0, 4095), shallow])
    np.testing.assert_allclose(pixels_of(confirmed)[..., 0], expected, atol=0.501)
    assert not confirmed.warnings


def test_a_dim_deep_file_that_the_survey_missed_is_reported(tmp_path, audit_of, monkeypatch):
    monkeypatch.setattr("workbench_core.backend.data.image_sample._MOST_IMAGES", 2)
    values = list(noise(0, 255, "uint8", count=4))
    values[1] = noise(0, 4095, "uint16")[0]
    source = write_folder(tmp_path, values, write_with_pillow, ".png")
    (problem,) = audit_of(source).problems
    assert "uint16 and reach only 4095" in problem.reason
    assert audit_of(source, pixel_range=[0, 4095]).samples == 4


def test_dim_eight_bit_images_are_warned_of_and_can_be_stretched(source_of, dataset_of):
    values = noise(2, 14, "uint8")
    source = source_of(values)
    dataset = dataset_of(source)
    assert_windowed(dataset, values, 0, 255)
    assert "Set data.pixel_range to [2, 14]" in dataset.warnings[0]
    stretched, kept = (dataset_of(source, pixel_range=each) for each in ([2, 14], [0, 255]))
    assert_windowed(stretched, values, 2, 14)
    assert not stretched.warnings and not kept.warnings
    assert stretched.fingerprint != dataset.fingerprint == kept.fingerprint
    assert "no effect on these 8-bit" in dataset_of(source, pixel_range=[0, 4095]).warnings[0]


@pytest.mark.parametrize(
    ("dtype", "high"), [("uint8", 255), ("uint16", 65535), ("float32", 1), ("float32", 255)]
)
def test_what_the_first_rules_read_rightly_is_read_alike(source_of, dataset_of, dtype, high):
    source = source_of(noise(0, high, dtype))
    old, new = dataset_of(source, rules=1), dataset_of(source)
    np.testing.assert_array_equal(pixels_of(new), pixels_of(old))
    assert new.fingerprint == old.fingerprint and f"range: 0 to {high}" in notes_of(new)


@pytest.mark.parametrize("loader", LOADERS)
def test_every_loader_applies_the_range(source_of, dataset_of, load, loader):
    values = noise(-500, 1500, "int16")
    (batch,), _ = load(dataset_of(source_of(values), workers=0), loader)
    expected = windowed(values, -500, 1500)
    np.testing.assert_allclose(batch.data["inputs"][:, 0] * 255, expected, atol=0.501)


@pytest.mark.parametrize("loader", LOADERS)
def test_every_loader_applies_a_range_to_jpegs(tmp_path, dataset_of, load, loader):
    source = write_folder(tmp_path, noise(0, 20, "uint8", count=2), write_with_pillow, ".jpg")
    values = np.stack([Image.open(file) for file in sorted(source.glob("*/*.jpg"))])
    (batch,), _ = load(dataset_of(source, pixel_range=[0, 25], workers=0), loader)
    np.testing.assert_allclose(batch.data["inputs"][:, 0] * 255, windowed(values, 0, 25), atol=0.51)


def test_the_disk_cache_of_another_range_is_not_used(tmp_path, dataset_of, load):
    source = write_folder(tmp_path / "data", noise(0, 1000, "uint16"))
    inputs = [
        load(dataset_of(source, cache="disk", pixel_range=[0, high]))[0][0].data["inputs"].clone()
        for high in (1000, 2000)
    ]
    torch.testing.assert_close(inputs[0], 2 * inputs[1], atol=2 / 255, rtol=0)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.floats(-1e3, 1e3), st.floats(1, 1e3), st.integers(-12, 12))
def test_a_window_holds_the_values_and_is_at_most_twice_as_wide(low, width, exponent):
    values = noise(low, low + width, "float64", (4, 4, 1), count=3) * 10.0**exponent
    ((start, end),) = choose_window(list(map(measure_values, values)), 1)
    span = np.ptp(values)
    assert start <= values.min() + span / 1e6 and values.max() - span / 1e6 <= end
    assert end - start <= 2 * span
