"""Composes scenes of several garments, with a table of the garments that each one shows."""

import csv
from pathlib import Path

from PIL import Image

from workbench_core.backend.data.generated.scenes import compose_scene, garments_of
from workbench_core.backend.data.generated.tables import pick, stream
from workbench_core.backend.data.splits import SPLITS

_FREQUENCIES = {0: 4, 1: 6, 3: 2, 7: 3, 8: 4, 9: 1}
"""How often each of fashion-mini's classes is drawn. Real tags are never equally common."""


def write_tagged_scenes(table: Path, counts: tuple[int, int] = (3000, 500)) -> None:
    """Writes the table, and `images/` beside it. `counts` are for training and for validation."""
    (table.parent / "images").mkdir(parents=True)
    rows = [("file", "tags", "split")]
    for split, count in enumerate(counts):
        garments = garments_of(split, tuple(_FREQUENCIES))
        frequencies = zip(garments, _FREQUENCIES.values(), strict=True)
        urn = [name for name, frequency in frequencies for _ in range(frequency)]
        draws = stream(2014 + split)
        for _ in range(count):
            names = [pick(urn, draws) for _ in range(3)]
            pixels, objects = compose_scene([garments[name] for name in names], draws)
            file = f"images/{len(rows):04}.png"
            Image.fromarray(pixels).save(table.parent / file, compress_level=1)
            tags = sorted({names[label - 1] for label, _ in objects})
            rows.append((file, "|".join(tags), SPLITS[split]))
    with table.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text).writerows(rows)
