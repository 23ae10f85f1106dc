"""Writes images of bright rectangles with their annotations, and checks what is read back."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from workbench_core import Experiment
from workbench_core.backend.data.audit import audit
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.spec.protocol.base import ignore_progress

HEIGHT, WIDTH = 48, 64
CLASSES = ["bolt", "nut"]


class Shot(NamedTuple):
    """An image with one object. The box is the left, the top, the width and the height."""

    stem: str
    label: int
    box: tuple[int, int, int, int]

    @property
    def corners(self):
        x, y, width, height = self.box
        return [x, y, x + width, y + height]

    @property
    def polygon(self):
        left, top, right, bottom = self.corners
        return [left, top, right, top, right, bottom, left, bottom]


def shots(count, first=0):
    """Boxes of many sizes, all over the image. Each number always gives the same one."""
    made = []
    for number in range(first, first + count):
        width, height = 8 + number * 5 % 13, 8 + number * 3 % 11
        x, y = 1 + number * 17 % (WIDTH - width - 1), 1 + number * 11 % (HEIGHT - height - 1)
        made.append(Shot(f"im{number}", number % 2, (x, y, width, height)))
    return made


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def write_images(folder, listed, ending="png", orientation=1, size=None):
    """The boxes lie on the stored pixels, which `orientation` then turns."""
    folder.mkdir(parents=True, exist_ok=True)
    tags = Image.Exif()
    if orientation != 1:
        tags[0x0112] = orientation
    for shot in listed:
        pixels = np.full((HEIGHT, WIDTH, 3), 20, np.uint8)
        left, top, right, bottom = shot.corners
        pixels[top:bottom, left:right] = 230
        image = Image.fromarray(pixels).resize(size or (WIDTH, HEIGHT))
        image.save(folder / f"{shot.stem}.{ending}", exif=tags)


def coco_of(listed, box=lambda shot: list(shot.box), ending="png", outlines=False):
    return {
        "images": [
            {"id": number, "file_name": f"{shot.stem}.{ending}", "width": WIDTH, "height": HEIGHT}
            for number, shot in enumerate(listed, 1)
        ],
        "annotations": [
            {"id": number, "image_id": number, "category_id": shot.label + 1, "bbox": box(shot)}
            | ({"segmentation": [shot.polygon]} if outlines else {})
            for number, shot in enumerate(listed, 1)
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)],
    }


def write_json(path, document):
    return write(path, json.dumps(document))


def voc_object(name, corners, more=""):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
    box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
    return f"<object><name>{name}</name>{more}<bndbox>{box}</bndbox></object>"


def voc_of(shot, file_name=None, size=(WIDTH, HEIGHT), more=""):
    left, top, right, bottom = shot.corners
    return (
        f"<annotation><filename>{file_name or shot.stem + '.png'}</filename>"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
        f"{voc_object(CLASSES[shot.label], [left + 1, top + 1, right, bottom])}{more}</annotation>"
    )


def write_voc(folder, listed, **options):
    for shot in listed:
        write(folder / f"{shot.stem}.xml", voc_of(shot, **options))


def write_yolo(folder, listed, polygons=False):
    for shot in listed:
        x, y, width, height = shot.box
        points = shot.polygon if polygons else [x + width / 2, y + height / 2, width, height]
        shares = np.reshape(points, (-1, 2)) / [WIDTH, HEIGHT]
        cells = " ".join(f"{share:.6f}" for share in shares.ravel())
        write(folder / f"{shot.stem}.txt", f"{shot.label} {cells}\n")


def open_boxes(source, task="detection", **options):
    """It holds nothing out unless `validation` is given."""
    data = {"source": str(source), "validation": 0, **options}
    return dataset_of(Experiment.from_table({"task": task, "data": data}))


def audit_boxes(source, task="detection", **options):
    return audit(open_boxes(source, task, **options), ignore_progress)


def stems_in(dataset, split):
    return sorted(Path(dataset.store.name(index)).stem for index in dataset.splits[split])


def assert_reads(dataset, train, val=(), test=(), classes=CLASSES):
    """Each split has just those shots, with their own classes and boxes."""
    assert dataset.classes == classes
    for split, listed in (("train", train), ("val", val), ("test", test)):
        assert stems_in(dataset, split) == sorted(shot.stem for shot in listed)
        by_stem = {shot.stem: shot for shot in listed}
        for index in dataset.splits[split]:
            shot = by_stem[Path(dataset.store.name(index)).stem]
            (annotation,) = dataset.targets.scenes[index].annotations
            assert annotation["category_id"] == shot.label + 1
            np.testing.assert_allclose(annotation["bbox"], shot.box, atol=1e-3)


def assert_on_the_objects(dataset, tolerance=0.01):
    """In the model's frame, each box and mask is where the bright pixels are."""
    assert len(dataset.train)
    for index in dataset.train:
        bright = dataset.inputs.resized(dataset.read(index))[..., 0] > 125
        rows, columns = np.nonzero(bright)
        view = dataset.targets.view(index)
        if not bright.any():
            assert all(min(b.right - b.left, b.bottom - b.top) <= tolerance for b in view.boxes)
            continue
        (box,) = view.boxes
        expected = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        edges = [box.left, box.top, box.right, box.bottom]
        np.testing.assert_allclose(edges, expected, atol=tolerance)
        if view.object_masks is not None:
            assert np.count_nonzero(view.object_masks[0] != bright) <= 4


def ignored_in(dataset):
    return {each.what: each.reason for each in dataset.listing.ignored}
