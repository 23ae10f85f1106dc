"""Composes images from the garments of fashion-mini."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from workbench_core.backend.data import keyed
from workbench_core.backend.data.generated.tables import pick, stream
from workbench_core.backend.data.listing import SPLITS, silent
from workbench_core.backend.data.sources import idx
from workbench_core.spec.catalog import bundled
from workbench_core.spec.experiment.data_options import DataOptions

SIDE = 64
_KINDS = (1, 7, 8)
"""Trousers, sneakers and bags."""
_PALETTE = [0, 0, 0, 230, 159, 0, 86, 180, 233, 0, 158, 115, *[255] * 756]


def _garments(split: int, kinds: tuple[int, ...]) -> dict[str, list[np.ndarray]]:
    """By class. Those of fashion-mini's own split, so that none is in two."""
    listing = idx.read(bundled.datasets()["fashion-mini"], DataOptions(), silent)
    return {
        listing.classes[kind]: [
            listing.store.read(int(index), 1)[..., 0]
            for index in np.flatnonzero((listing.labels == kind) & (listing.splits == split))
        ]
        for kind in kinds
    }


def write_scenes(folder: Path, counts: tuple[int, int] = (2000, 200)) -> None:
    """`images/`, palette `masks/` and COCO `annotations/`, each for train and val."""
    (folder / "annotations").mkdir(parents=True)
    for split, count in enumerate(counts):
        garments, draws, name = _garments(split, _KINDS), stream(split), SPLITS[split]
        categories = [{"id": n, "name": each} for n, each in enumerate(garments, 1)]
        document: dict[str, list[Any]] = {"images": [], "annotations": [], "categories": categories}
        for part in ("images", "masks"):
            (folder / part / name).mkdir(parents=True)
        for number in range(1, count + 1):
            pixels, objects = _scene(list(garments.values()), draws)
            file, classes = f"{number:04}.png", np.zeros((SIDE, SIDE), np.uint8)
            document["images"].append(
                {"id": number, "file_name": file, "height": SIDE, "width": SIDE}
            )
            for label, mask in objects:
                classes[mask] = label
                ids = {"id": len(document["annotations"]) + 1, "image_id": number}
                document["annotations"].append(ids | {"category_id": label} | _outline(mask))
            Image.fromarray(pixels).save(folder / "images" / name / file, compress_level=1)
            (image := Image.fromarray(classes)).putpalette(_PALETTE)
            image.save(folder / "masks" / name / file, compress_level=1)
        (folder / "annotations" / f"instances_{name}.json").write_text(json.dumps(document))
    (folder / "classes.txt").write_text("\n".join(["Background", *garments]) + "\n")


def _colour(draws: Iterator[float], low: float, high: float) -> np.ndarray:
    return low + (high - low) * np.array([next(draws) for _ in range(3)])


def _scene(
    garments: list[list[np.ndarray]], draws: Iterator[float]
) -> tuple[np.ndarray, list[tuple[int, np.ndarray]]]:
    """Up to three garments in random colours, none touching, on a shaded ground."""
    shade = np.linspace(0, 1, SIDE).reshape(pick([(-1, 1, 1), (1, -1, 1)], draws))
    pixels = np.zeros((SIDE, SIDE, 3)) + _colour(draws, 0, 50) + shade * _colour(draws, 0, 50)
    objects: list[tuple[int, np.ndarray]] = []
    taken = np.zeros((SIDE, SIDE), bool)
    for _ in range(4):
        label, side = pick([1, 2, 3], draws), pick(list(range(24, 37)), draws)
        garment = Image.fromarray(pick(garments[label - 1], draws))
        grey = np.zeros((SIDE, SIDE))
        top, left = (int(next(draws) * (SIDE - side + 1)) for _ in range(2))
        grey[top : top + side, left : left + side] = np.asarray(
            garment.resize((side, side), Image.Resampling.NEAREST)
        )
        mask = grey > 20
        box = np.outer(mask.any(axis=1), mask.any(axis=0))
        if mask.sum() > 40 and len(objects) < 3 and not (box & taken).any():
            taken |= box
            pixels[mask] = (0.45 + 0.55 * grey[mask, None] / 255) * _colour(draws, 140, 255)
            objects.append((label, mask))
    return pixels.round().astype(np.uint8), objects


def _outline(mask: np.ndarray) -> dict[str, Any]:
    rows, columns = np.nonzero(mask)
    left, top = int(columns.min()), int(rows.min())
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    counts = np.diff([0, *changes, mask.size]).tolist()
    return {
        "bbox": [left, top, int(columns.max()) + 1 - left, int(rows.max()) + 1 - top],
        "area": len(rows),
        "iscrowd": 0,
        "segmentation": {"size": [SIDE, SIDE], "counts": counts},
    }


def write_jpegs(folder: Path, each: int = 60, side: int = 512) -> None:
    """Class folders of JPEGs with grain, which cost about as much to decode as photographs."""
    grain = 24 * keyed.uniform(np.arange(side * side * 3), side).reshape(side, side, 3)
    grain, draws = grain.astype(np.uint8), stream(side)
    for name, garments in _garments(0, tuple(range(10))).items():
        (inside := folder / name.replace("/", " or ")).mkdir(parents=True)
        for number, garment in enumerate(garments[:each]):
            tinted = (garment[..., None] * _colour(draws, 0.6, 0.9)).astype(np.uint8)
            large = Image.fromarray(tinted).resize((side, side), Image.Resampling.BILINEAR)
            Image.fromarray(np.asarray(large) + grain).save(inside / f"{number}.jpg", quality=90)
