"""Writes small datasets of images with masks, and reads them back as a run does."""

import io

import numpy as np
from PIL import Image

from workbench_core import Experiment
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.reading import reading_of

SIDE = 32
COUNT = 10


def put(path, picture, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    image.save(path, **options)


def square(number, side=SIDE):
    """Class 1 is a square on class 0, whose place depends on `number`."""
    labels = np.zeros((side, side), np.uint8)
    labels[2 + number % 5 : 14 + number % 5, 2 + number % 7 : 14 + number % 7] = 1
    return labels


def two_objects(number):
    """A square of class 1, and a disc of class 2."""
    labels = square(number)
    rows, columns = np.ogrid[:SIDE, :SIDE]
    labels[(rows - 25) ** 2 + (columns - 22 + number % 9) ** 2 < 30] = 2
    return labels


def painted(labels, values):
    """The labels in grey levels, or in colours if `values` are triples."""
    return np.array(values, np.uint8)[labels]


def with_palette(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


def through_jpeg(pixels, quality=75):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(buffer)


def write_pairs(folder, mask_of, image="images/{}.png", mask="masks/{}.png", count=COUNT):
    """`mask_of(number)` makes each mask. Each image is of its own grey, and of its mask's size."""
    for number in range(count):
        drawn = mask_of(number)
        size = np.asarray(drawn).shape[:2]
        put(folder / image.format(number), np.full(size, 40 + number, np.uint8))
        put(folder / mask.format(number), drawn)
    return folder


def opened(source, **data):
    data = {"source": str(source), "validation": 0, **data}
    return dataset_of(Experiment.from_table({"task": "segmentation", "data": data}))


def labels_of(dataset):
    """Every sample's labels, as the model gets them."""
    return np.array([dataset.targets.view(index).mask for index in range(len(dataset.store))])


def expected(labels_of_number, count=COUNT):
    return np.array([labels_of_number(number) for number in range(count)])


def notes_of(dataset):
    return " ".join(reading_of(dataset).notes)


def ignored_of(dataset):
    return [each.what for each in reading_of(dataset).ignored]
