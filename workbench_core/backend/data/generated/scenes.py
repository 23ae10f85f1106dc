"""Composes images from the garments of fashion-mini."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from workbench_core.backend.data import keyed
from workbench_core.backend.data.formats.coco import Record
from workbench_core.backend.data.generated.tables import pick, stream
from workbench_core.backend.data.sources import idx
from workbench_core.backend.data.splits import SPLITS, TRAIN
from workbench_core.spec.catalog import bundled
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import ignore_progress

SIDE = 64
_SCENE_LABELS = (1, 7, 8)
"""The garments that scenes show: trousers, sneakers and bags."""
_PALETTE = [0, 0, 0, 230, 159, 0, 86, 180, 233, 0, 158, 115, *[255] * 756]


def garments_of(split: int, labels: tuple[int, ...]) -> dict[str, list[np.ndarray]]:
    """The images of one of fashion-mini's splits, by class. No garment is in two splits."""
    listing = idx.read(bundled.datasets()["fashion-mini"], DataOptions(), ignore_progress)
    garments = {}
    for label in labels:
        indices = np.flatnonzero((listing.targets.labels == label) & (listing.splits == split))
        name = listing.targets.classes[label]
        garments[name] = [listing.store.read(index, 1)[..., 0] for index in indices.tolist()]
    return garments


def write_scenes(folder: Path, counts: tuple[int, int] = (2000, 200)) -> None:
    """Writes `images/`, palette `masks/` and COCO `annotations/`, each for train and val."""
    (folder / "annotations").mkdir(parents=True)
    for split, count in enumerate(counts):
        garments = garments_of(split, _SCENE_LABELS)
        _write_split(folder, SPLITS[split], count, garments, stream(split))
    (folder / "classes.txt").write_text("\n".join(["Background", *garments]) + "\n")


def _write_split(
    folder: Path,
    split: str,
    count: int,
    garments: dict[str, list[np.ndarray]],
    draws: Iterator[float],
) -> None:
    for part in ("images", "masks"):
        (folder / part / split).mkdir(parents=True)
    images = []
    annotations: list[Record] = []
    for number in range(1, count + 1):
        pixels, objects = compose_scene(list(garments.values()), draws)
        file = f"{number:04}.png"
        images.append({"id": number, "file_name": file, "height": SIDE, "width": SIDE})
        labels = np.zeros((SIDE, SIDE), np.uint8)
        for label, mask in objects:
            labels[mask] = label
            ids: Record = {"id": len(annotations) + 1, "image_id": number, "category_id": label}
            annotations.append(ids | _coco_geometry(mask))
        Image.fromarray(pixels).save(folder / "images" / split / file, compress_level=1)
        mask_image = Image.fromarray(labels)
        mask_image.putpalette(_PALETTE)
        mask_image.save(folder / "masks" / split / file, compress_level=1)
    categories = [{"id": label, "name": name} for label, name in enumerate(garments, 1)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "annotations" / f"instances_{split}.json").write_text(json.dumps(document))


def _colour(draws: Iterator[float], low: float, high: float) -> np.ndarray:
    return low + (high - low) * np.array([next(draws) for _ in range(3)])


def compose_scene(
    garments: list[list[np.ndarray]], draws: Iterator[float]
) -> tuple[np.ndarray, list[tuple[int, np.ndarray]]]:
    """An image of up to three garments that do not touch, and each one's label and mask."""
    shade = np.linspace(0, 1, SIDE).reshape(pick([(-1, 1, 1), (1, -1, 1)], draws))
    pixels = np.zeros((SIDE, SIDE, 3)) + _colour(draws, 0, 50) + shade * _colour(draws, 0, 50)
    objects: list[tuple[int, np.ndarray]] = []
    taken = np.zeros((SIDE, SIDE), bool)
    for _ in range(4):
        label = pick([1, 2, 3], draws)
        side = pick(list(range(24, 37)), draws)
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


def _coco_geometry(mask: np.ndarray) -> Record:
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
    """Writes class folders of grainy JPEGs, which cost about as much to decode as photographs."""
    noise = keyed.uniform(np.arange(side * side * 3), side).reshape(side, side, 3)
    grain = (24 * noise).astype(np.uint8)
    draws = stream(side)
    for name, garments in garments_of(TRAIN, tuple(range(10))).items():
        class_folder = folder / name.replace("/", " or ")
        class_folder.mkdir(parents=True)
        for number, garment in enumerate(garments[:each]):
            tinted = (garment[..., None] * _colour(draws, 0.6, 0.9)).astype(np.uint8)
            large = Image.fromarray(tinted).resize((side, side), Image.Resampling.BILINEAR)
            grainy = Image.fromarray(np.asarray(large) + grain)
            grainy.save(class_folder / f"{number}.jpg", quality=90)
