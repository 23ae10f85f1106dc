"""The inputs with which reading.py measures COCO files."""

import json
import math
import random
from pathlib import Path

from PIL import Image


def write_coco(folder: Path, images: int, objects_each: int, points: int, side: int) -> Path:
    """Writes flat grey JPEGs, and round objects with outlines of so many `points`."""
    draw = random.Random(0)
    folder.mkdir()
    listed, annotations = [], []
    for number in range(images):
        Image.new("L", (side, side), number % 256).save(folder / f"{number}.jpg")
        listed.append({"id": number, "file_name": f"{number}.jpg", "height": side, "width": side})
        for _ in range(objects_each):
            radius = draw.uniform(0.01, 0.1) * side
            x, y = (draw.uniform(radius, side - radius) for _ in range(2))
            annotation = {
                "id": len(annotations),
                "image_id": number,
                "category_id": draw.randrange(10),
                "bbox": [round(each, 2) for each in (x - radius, y - radius, *[2 * radius] * 2)],
                "area": round(math.pi * radius**2, 2),
                "iscrowd": 0,
            }
            if points:
                angles = [math.tau * point / points for point in range(points)]
                outline = [(x + radius * math.cos(a), y + radius * math.sin(a)) for a in angles]
                annotation["segmentation"] = [[round(each, 2) for xy in outline for each in xy]]
            annotations.append(annotation)
    categories = [{"id": number, "name": f"class {number}"} for number in range(10)]
    file = folder / "coco.json"
    file.write_text(
        json.dumps({"images": listed, "annotations": annotations, "categories": categories})
    )
    return file
