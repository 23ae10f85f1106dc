"""Unusual image files give the right pixels, in every loader."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from tests.support.datasets import write_image
from workbench_core.backend.data import images
from workbench_core.spec.experiment.data_options import LOADERS


@pytest.fixture
def file(tmp_path):
    (tmp_path / "data" / "a").mkdir(parents=True)
    return lambda name: tmp_path / "data" / "a" / name


@pytest.fixture(params=LOADERS)
def pixels(request, tmp_path, dataset_of, load):
    """The one image as the model gets it, as height x width x channels in 0 to 255."""

    def pixels(**options):
        (batch,), _ = load(dataset_of(tmp_path / "data", workers=0, **options), request.param)
        return batch.data["inputs"][0].permute(1, 2, 0).numpy() * 255

    return pixels


def test_16_bit_grey_is_scaled(file, pixels):
    Image.fromarray(np.array([[0, 256], [32896, 65535]], np.uint16)).save(file("deep.png"))
    assert pixels().ravel().tolist() == pytest.approx([0, 1, 128, 255], abs=0.01)


def test_exif_orientation_is_applied(file, pixels):
    image, exif = Image.new("RGB", (24, 16)), Image.Exif()
    image.paste("white", (0, 0, 8, 16))
    exif[0x0112] = 6
    image.save(file("turned.jpg"), exif=exif)
    upright = pixels()
    assert upright.shape == (24, 16, 3) and upright[:7].min() > 240 and upright[9:].max() < 15


@pytest.mark.parametrize("padding", [b"", b"\xff"])
def test_exif_orientation_is_found_behind_a_thumbnail(file, padding):
    exif = Image.Exif()
    exif[0x0112] = 6
    thumbnail = write_image(file("thumbnail.jpg")).read_bytes()
    segment = b"\xff\xed" + struct.pack(">H", len(thumbnail) + 2) + thumbnail
    path = write_image(file("turned.jpg"), size=(24, 16), exif=exif)
    data = path.read_bytes()
    path.write_bytes(data[:2] + segment + padding + data[2:])
    assert images.decode(str(path), 3).shape == (24, 16, 3)


@pytest.mark.parametrize(
    ("name", "colour", "mode", "options", "expected"),
    [
        ("cmyk.jpg", (0, 255, 255, 0), "CMYK", {}, (255, 0, 0)),
        ("really-png.jpg", (0, 0, 255), "RGB", {"format": "PNG"}, (0, 0, 255)),
        ("clear.png", (9, 99, 9, 0), "RGBA", {}, (255, 255, 255)),
        ("half.png", (0, 0, 0, 128), "RGBA", {}, (127, 127, 127)),
        ("clear-grey.png", (0, 0), "LA", {}, (255, 255, 255)),
        ("palette.gif", (10, 200, 30), "RGB", {}, (10, 200, 30)),
        ("grey.jpg", 77, "L", {}, (77, 77, 77)),
        ("progressive.jpg", (200, 100, 50), "RGB", {"progressive": True}, (200, 100, 50)),
        ("float.tif", 0.5, "F", {}, (128, 128, 128)),
    ],
)
def test_each_colour_mode_becomes_the_right_rgb(
    file, pixels, name, colour, mode, options, expected
):
    write_image(file(name), colour, mode=mode, **options)
    assert np.abs(pixels(channels=3) - expected).max() <= 2


def test_imagenet_normalisation_gives_the_known_values_for_white(file, pixels):
    write_image(file("white.jpg"), "white")
    augment = [{"op": "normalise", "mean": "imagenet", "std": "imagenet"}]
    assert pixels(augment=augment)[0, 0] / 255 == pytest.approx([2.249, 2.429, 2.640], abs=1e-3)


def test_a_huge_image_is_flagged_from_its_header(file, audit_of):
    small = write_image(file("small.png")).read_bytes()
    header = b"IHDR" + struct.pack(">II", 13400, 13400) + small[24:29]
    # Its pixel data is a tiny image's, so a decoder would have complained of that instead.
    file("huge.png").write_bytes(
        small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    )
    (problem,) = audit_of(file("x").parents[1]).problems
    assert problem.path.endswith("huge.png") and "120 million pixels" in problem.reason


def test_a_large_jpeg_is_decoded_smaller_but_never_below_what_is_needed(file):
    path = str(write_image(file("large.jpg"), size=(1001, 750)))
    assert images.decode(path, 3, at_least=180).shape == (188, 251, 3)
    np.testing.assert_allclose(images.decode(path, 3), np.array(Image.open(path)), atol=1)
