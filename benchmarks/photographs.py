"""Cuts JPEGs of about 500x375 from the photographs in Debian's mate-backgrounds."""

import math
import random
import sys
from pathlib import Path

from PIL import Image

PHOTOGRAPHS = Path("/usr/share/backgrounds/mate/nature")


def cut(folder: Path, count: int) -> Path:
    """Fills the folder with a class for each photograph, unless it is already filled."""
    if len(list(folder.glob("*/*.jpg"))) >= count:
        return folder
    sources, draws = sorted(PHOTOGRAPHS.glob("*.jpg")), random.Random(0)
    if not sources:
        sys.exit("This needs the photographs: apt install mate-backgrounds")
    for source in sources:
        (folder / source.stem).mkdir(parents=True, exist_ok=True)
        whole = Image.open(source).convert("RGB")
        sizes = [whole, whole.reduce(2)]
        for number in range(math.ceil(count / len(sources))):
            photograph = draws.choice(sizes)
            width, height = draws.randint(480, 520), draws.randint(360, 390)
            left = draws.randrange(photograph.width - width)
            top = draws.randrange(photograph.height - height)
            piece = photograph.crop((left, top, left + width, top + height))
            piece.save(folder / source.stem / f"{number}.jpg", quality=90)
    return folder
