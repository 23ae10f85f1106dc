"""Turns a PDF or an SVG into pixels with other people's programs, to compare it with a PNG."""

import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageFilter

DPI = 150

needs_rasterisers = pytest.mark.skipif(
    not (shutil.which("pdftoppm") and shutil.which("rsvg-convert")),
    reason="Needs Debian's poppler-utils and librsvg2-bin.",
)


def pixels_of(path):
    """At `DPI`, which a PNG must have been saved with."""
    factor, out = 1, path.with_name(f"{path.name}.png")
    if path.suffix == ".pdf":
        # poppler widens thin lines to whole pixels, so it draws larger and the image is reduced.
        factor, out = 4, out.with_suffix(".ppm")
        command = ["pdftoppm", "-singlefile", "-r", str(factor * DPI), path, path]
    elif path.suffix == ".svg":
        command = ["rsvg-convert", "-d", str(DPI), "-p", str(DPI), "-o", out, path]
    else:
        return Image.open(path).convert("RGB")
    assert not subprocess.run(command, check=True, capture_output=True).stderr
    return Image.open(out).convert("RGB").reduce(factor)


def difference(first, second):
    """The largest difference of any spot, from 0 to 1. The blur forgives only antialiasing."""
    assert np.abs(np.subtract(first.size, second.size)).max() <= 1
    box = (0, 0, *np.minimum(first.size, second.size))
    blur = ImageFilter.GaussianBlur(2)
    a, b = (np.array(image.crop(box).filter(blur), float) for image in (first, second))
    return np.abs(a - b).max() / 255


def assert_same_in_all_formats(stem):
    png = pixels_of(stem.with_suffix(".png"))
    differences = [difference(png, pixels_of(stem.with_suffix(kind))) for kind in (".pdf", ".svg")]
    print(f"{stem.name}: the PDF and the SVG differ from the PNG by {np.round(differences, 3)}")
    assert max(differences) < 0.15
