"""A small dataset of real photographs, cut from Debian's mate-backgrounds package."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

SOURCE = Path("/usr/share/backgrounds/mate/nature")


def write_patches(folder, each=30):
    """A class for each photograph. Patches are grey and stretched, so colour gives nothing away."""
    if not SOURCE.is_dir():
        pytest.skip("needs the mate-backgrounds package")
    draws = np.random.default_rng(0)
    for file in sorted(SOURCE.glob("*.jpg")):
        (folder / file.stem).mkdir(parents=True)
        with Image.open(file) as opened:
            image = opened.convert("L")
        side = min(image.size) // 3
        for number in range(each):
            left, top = (draws.integers(length - side) for length in image.size)
            patch = image.crop((left, top, left + side, top + side)).resize((96, 96))
            ImageOps.autocontrast(patch).convert("RGB").save(folder / file.stem / f"{number}.jpg")
    return folder
