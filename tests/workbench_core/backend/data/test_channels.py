"""Images have any number of channels, and the pages of a TIFF file are channels."""

import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageOps

from tests.support.deep_images import (
    assert_windowed,
    noise,
    pixels_of,
    write_folder,
    write_npz,
    write_pages,
    write_tiff,
)
from workbench_core.backend.data import images
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.reading import reading_of
from workbench_core.errors import InputError


def bands(channels, count=4, size=(8, 10)):
    return noise(0, 255, "uint8", (*size, channels), count)


def write_with_pillow(path, values):
    first, *rest = (Image.fromarray(page) for page in values.transpose(2, 0, 1))
    first.save(path, save_all=True, append_images=rest, compression="tiff_lzw")


def write_one_by_one(path, values):
    for page in values.transpose(2, 0, 1):
        tifffile.imwrite(path, page, append=True)


def write_with_thumbnail(path, values):
    with tifffile.TiffWriter(path) as file:
        file.write(np.zeros((4, 5, 3), np.uint8), metadata=None)
        for page in values.transpose(2, 0, 1):
            file.write(page, metadata=None)
            file.write(page[::2, ::2], subfiletype=1, metadata=None)


def write_pyramid(path, values):
    pages = values.transpose(2, 0, 1)
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(pages, subifds=1, photometric="minisblack", metadata={"axes": "CYX"})
        file.write(pages[:, ::2, ::2], subfiletype=1, photometric="minisblack")


def write_hyperstack(path, values):
    stack = values.transpose(2, 0, 1).reshape(3, 2, *values.shape[:2])
    tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "ZCYX"})


LAYOUTS = {
    "samples": write_tiff,
    "planar": lambda path, x: write_pages(path, x, planarconfig="separate", compression="zlib"),
    "pages": write_pages,
    "one directory": lambda path, x: write_pages(path, x, truncate=True),
    "rows as pages": tifffile.imwrite,
    "pillow": write_with_pillow,
    "one by one": write_one_by_one,
    "thumbnails": write_with_thumbnail,
    "ome pyramid": write_pyramid,
    "imagej": write_hyperstack,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_of_tiff_gives_its_channels_in_order(tmp_path, dataset_of, layout):
    values = bands(6)
    dataset = dataset_of(write_folder(tmp_path, values, LAYOUTS[layout]))
    assert dataset.shape == (6, 8, 10) and not dataset.warnings
    np.testing.assert_array_equal(pixels_of(dataset), values)


def test_classes_that_differ_on_the_second_page_differ(tmp_path, dataset_of):
    values = bands(2)
    values[:2, ..., 1], values[2:, ..., 1] = 0, 200
    dataset = dataset_of(write_folder(tmp_path, values, write_with_pillow))
    assert pixels_of(dataset)[..., 1].mean(axis=(1, 2)).tolist() == [0, 0, 200, 200]
    assert any("pages of a TIFF file are its channels" in n for n in reading_of(dataset).notes)


@pytest.mark.parametrize("channels", [2, 4, 5, 13])
@pytest.mark.parametrize("first", [False, True], ids=["last", "first"])
def test_arrays_have_any_number_of_channels_first_or_last(tmp_path, dataset_of, channels, first):
    values = noise(0, 4095, "uint16", (12, 12, channels), count=4)
    stored = values.transpose(0, 3, 1, 2) if first else values
    assert_windowed(dataset_of(write_npz(tmp_path / "a.npz", stored)), values, 0, 4095)


def test_a_fourth_channel_is_alpha_only_if_it_looks_like_it(tmp_path, dataset_of):
    infrared = bands(4)
    cut_out = infrared.copy()
    cut_out[..., 3] = 255
    cut_out[:, :2, :, 3] = 0
    over_white = np.where(cut_out[..., 3:] == 0, 255, cut_out[..., :3])

    def write_as_rgba(path, values):
        write_tiff(path, values, photometric="rgb", extrasamples=["unassalpha"])

    for name, values, expected in (("data", infrared, infrared), ("alpha", cut_out, over_white)):
        files = write_folder(tmp_path / name, values, write_as_rgba)
        for source in (files, write_npz(tmp_path / f"{name}.npz", values)):
            np.testing.assert_array_equal(pixels_of(dataset_of(source)), expected)
            np.testing.assert_array_equal(pixels_of(dataset_of(source, channels=4)), values)
    pages = write_folder(tmp_path / "pages", cut_out, write_pages)
    np.testing.assert_array_equal(pixels_of(dataset_of(pages)), cut_out)


def test_a_fourth_band_in_a_png_is_warned_of(tmp_path, dataset_of):
    values = bands(4)
    source = write_folder(tmp_path, values, lambda path, x: Image.fromarray(x).save(path), ".png")
    assert "Set data.channels to 4" in dataset_of(source).warnings[0]
    np.testing.assert_array_equal(pixels_of(dataset_of(source, channels=4)), values)
    assert not dataset_of(source, channels=3).warnings


@pytest.mark.parametrize("colours", [1, 3])
def test_the_alpha_of_a_deep_png_is_not_windowed(tmp_path, dataset_of, colours):
    values = noise(0, 4095, "uint16", (8, 10, colours + 1), count=2)
    values[..., -1] = 65535
    values[:, 4, :, -1] = 0
    source = write_folder(
        tmp_path, values, lambda path, x: path.write_bytes(imagecodecs.png_encode(x)), ".png"
    )
    values[:, 4] = 4095
    assert_windowed(dataset_of(source), values[..., :-1], 0, 4095)


@pytest.mark.parametrize("counts", [(5, 5, 2, 5), (3, 3, 2, 4), (1, 1, 1, 2), (3, 2, 2, 1)])
def test_page_counts_that_differ_are_reported_with_advice_that_works(
    tmp_path, dataset_of, audit_of, counts
):
    values = bands(5)
    stacks = [image[..., :count] for image, count in zip(values, counts, strict=True)]
    source = write_folder(tmp_path, stacks, write_pages)
    report = audit_of(source)
    assert f"the first {min(counts)} of every image, set data.channels" in report.warnings[0]
    assert "number of channels or pages" in report.problems[0].reason
    dataset = dataset_of(source, channels=min(counts))
    np.testing.assert_array_equal(pixels_of(dataset), values[..., : min(counts)])
    assert not dataset.warnings


def test_more_channels_than_any_image_has_are_refused(tmp_path, dataset_of):
    source = write_folder(tmp_path, bands(2))
    with pytest.raises(InputError, match="channels is 5, but no image has more than 2"):
        dataset_of(source, channels=5)


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
def test_an_animation_gives_its_first_frame_with_a_warning(tmp_path, dataset_of, suffix):
    def write(path, values):
        frames = [Image.new("RGB", (8, 8), colour) for colour in ("red", "blue")]
        frames[0].save(path, save_all=True, append_images=frames[1:], lossless=True)

    source = write_folder(tmp_path, [None, None], write, suffix)
    dataset = dataset_of(source)
    assert (pixels_of(dataset) == (255, 0, 0)).all()
    assert "Only the first frame" in dataset.warnings[0]
    assert not dataset_of(source, channels=3).warnings


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("suffix", "mode"), [(".tif", "RGB"), (".tif", "P"), (".png", "RGB")])
def test_the_header_and_the_pixels_are_turned_alike(tmp_path, suffix, mode, orientation):
    image, exif = Image.fromarray(bands(3)[0]).convert(mode), Image.Exif()
    exif[0x0112] = orientation
    path = str(tmp_path / f"turned{suffix}")
    image.save(path, exif=exif)
    image.getexif()[0x0112] = orientation
    expected = np.array(ImageOps.exif_transpose(image).convert("RGB"))
    np.testing.assert_array_equal(images.decode(path, 3), expected)
    assert images.header(path) == (3, *expected.shape[:2])


def test_damaged_complex_and_huge_tiffs_are_reported(tmp_path, audit_of, monkeypatch, capfd):
    monkeypatch.setattr("workbench_core.backend.data.formats.tiff.MAX_VALUES", 1000)
    source = write_folder(tmp_path, bands(2), write_pages)
    whole = (source / "a" / "000.tif").read_bytes()
    (source / "a" / "cut.tif").write_bytes(whole[:300])
    (source / "a" / "empty.tif").write_bytes(whole[:4])
    write_tiff(source / "a" / "complex.tif", np.ones((8, 10), np.complex64))
    write_pages(source / "a" / "huge.tif", bands(13)[0])
    report = audit_of(source)
    assert report.samples == 4 and len(report.problems) == 4
    reasons = " ".join(problem.reason for problem in report.problems)
    assert "not real numbers" in reasons and "1,040 values are over the limit" in reasons
    assert not capfd.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["shift", "rotation", "erasing", "colour", "trivial_augment"])
def test_each_channel_is_augmented_as_a_grey_image_would_be(tmp_path, dataset_of, load, name):
    grey = bands(1, count=80)
    inputs = []
    for channels in (1, 5):
        source = write_npz(tmp_path / f"{channels}.npz", grey.repeat(channels, axis=3))
        (batch,), _ = load(dataset_of(source, augment=[{"op": name}]))
        inputs.append(batch.data["inputs"].clone())
    assert not torch.equal(inputs[0][:, 0] * 255, torch.from_numpy(grey[..., 0]).float())
    torch.testing.assert_close(inputs[1], inputs[0].expand(-1, 5, -1, -1))


def test_saturation_spreads_the_channels_and_hue_is_refused(tmp_path, dataset_of, load):
    values = np.broadcast_to(np.array([80, 120], np.uint8), (20, 8, 8, 2))
    source = write_npz(tmp_path / "a.npz", values)
    colour = {"op": "colour", "brightness": 0, "contrast": 0, "saturation": 0.5}
    (batch,), _ = load(dataset_of(source, augment=[colour]))
    first, second = (batch.data["inputs"][:, :, 0, 0] * 255).round().T
    assert (first + second == 200).all() and 70 <= first.min() < 80 < first.max() <= 90
    with pytest.raises(InputError, match="2 channels have no hue"):
        Preprocessing(dataset_of(source, augment=[colour | {"hue": 0.1}]))


@pytest.mark.slow
@pytest.mark.parametrize("loader", ["dataloader", "dali"])
@pytest.mark.parametrize(("channels", "resize"), [(2, "squash"), (4, "pad"), (13, "crop")])
def test_the_loaders_agree_on_any_number_of_channels(
    tmp_path, dataset_of, load, loader, channels, resize
):
    down, across, band = np.mgrid[:24, :32, :channels]
    values = [(30 * down + 40 * across + 100 * band + 99 * i).astype(np.uint16) for i in range(4)]
    augment = [{"op": "resized_crop"}, {"op": "flip"}, {"op": "normalise"}]
    source = write_folder(tmp_path, values, write_pages)
    dataset = dataset_of(source, image_size=16, resize=resize, augment=augment, workers=0)
    for epoch in (None, 0):
        (expected,), fast = load(dataset, "fast", epoch=epoch)
        (batch,), _ = load(dataset, loader, epoch=epoch)
        assert batch.data["inputs"].shape == (4, channels, 16, 16)
        error = (batch.data["inputs"] - expected.data["inputs"]).abs().mean(dim=(0, 2, 3))
        assert (error.numpy() * fast.preprocessing.scaling.std * 255).max() < 2


@pytest.mark.parametrize(
    ("pixel", "shown"), [((10, 200), (200, 10, 200)), ((10, 20, 30, 50, 90), (15, 40, 90))]
)
def test_a_picture_shows_every_channel(tmp_path, dataset_of, pixel, shown):
    values = np.broadcast_to(np.array(pixel, np.uint8), (2, 8, 8, len(pixel)))
    picture = Preprocessing(dataset_of(write_npz(tmp_path / "a.npz", values))).picture(0)
    assert picture.dtype == np.uint8 and (picture == shown).all()
