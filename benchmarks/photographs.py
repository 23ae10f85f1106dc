"""Makes folders of JPEGs of about 500x375, from Debian's mate-backgrounds or from the user's."""

import math
import random
import shutil
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from PIL import Image

PHOTOGRAPHS = Path("/usr/share/backgrounds/mate/nature")
DETAILED = ("Blinds", "Dune", "GreenMeadow", "LadyBird", "RainDrops")
"""The photographs that have the most fine detail when they are scaled down."""


def cut(folder: Path, count: int) -> Path:
    """Fills the folder with small parts of every photograph, which are smooth."""
    if not _is_filled(folder, count):
        sources, draws = _sources(), random.Random(0)
        for source in sources:
            whole = Image.open(source).convert("RGB")
            pieces = _pieces([whole, whole.reduce(2)], draws)
            _save(islice(pieces, math.ceil(count / len(sources))), folder / source.stem, quality=90)
    return folder


def cut_detailed(folder: Path, count: int) -> Path:
    """Fills the folder with nearly whole photographs, scaled down and saved as ImageNet's are."""
    if not _is_filled(folder, count):
        sources = [source for source in _sources() if source.stem in DETAILED]
        draws = random.Random(0)
        for source in sources:
            whole = Image.open(source).convert("RGB")
            whole.thumbnail((720, 450), Image.Resampling.LANCZOS)
            pieces = islice(_pieces([whole], draws), math.ceil(count / len(sources)))
            _save(pieces, folder / source.stem, quality=96, subsampling="4:4:4")
    return folder


def repeat(source: Path, folder: Path, count: int) -> Path:
    """Fills the folder with `count` copies of the JPEGs under `source`, taken in turn."""
    files = sorted(file for file in source.rglob("*") if file.suffix.lower() in (".jpg", ".jpeg"))
    if not files:
        sys.exit(f"There are no JPEG files under {source}.")
    for number, file in enumerate(islice(cycle(files), count)):
        copy = folder / f"class{number % 2}" / f"{number}.jpg"  # The labels do not matter.
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return folder


def _is_filled(folder: Path, count: int) -> bool:
    return len(list(folder.glob("*/*.jpg"))) >= count


def _sources() -> list[Path]:
    sources = sorted(PHOTOGRAPHS.glob("*.jpg"))
    if not sources:
        sys.exit("This needs the photographs: apt install mate-backgrounds")
    return sources


def _pieces(photographs: list[Image.Image], draws: random.Random) -> Iterator[Image.Image]:
    while True:
        photograph = draws.choice(photographs)
        width, height = draws.randint(480, 520), draws.randint(360, 390)
        left = draws.randrange(photograph.width - width)
        top = draws.randrange(photograph.height - height)
        yield photograph.crop((left, top, left + width, top + height))


def _save(pieces: Iterator[Image.Image], folder: Path, **jpeg_options: int | str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, piece in enumerate(pieces):
        piece.save(folder / f"{number}.jpg", **jpeg_options)
