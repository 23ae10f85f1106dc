"""Small data sets, written into a test's folder."""

import gzip
import struct

import numpy as np
from PIL import Image

from workbench_core.locations import resource


def fashion(split):
    """Returns the bundled images and labels, read without Trickbench's own reader."""
    folder = resource("data", "fashion-mini")
    images = gzip.decompress((folder / f"{split}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    pixels = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28)
    return pixels.copy(), np.frombuffer(labels, np.uint8, offset=8).copy()


def write_idx(folder, prefix, images, labels):
    folder.mkdir(exist_ok=True)
    for name, array in (("images-idx3", images), ("labels-idx1", labels)):
        header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
        (folder / f"{prefix}-{name}-ubyte").write_bytes(header + array.astype(np.uint8).tobytes())


def write_fashion_sample(folder, train, val):
    write_idx(folder, "train", *(array[:train] for array in fashion("train")))
    write_idx(folder, "val", *(array[1000 : 1000 + val] for array in fashion("train")))
    return folder


def write_image(path, colour=None, size=(24, 16), mode="RGB", **options):
    """Writes an image of one colour or, if none is given, smooth noise seeded by the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if colour is None:
        draws = np.random.default_rng(list("/".join(path.parts[-3:]).encode()))
        image = Image.fromarray(draws.integers(0, 256, (5, 5, 3), np.uint8)).resize(size)
    else:
        image = Image.new(mode, size, colour)
    image.save(path, **options)
    return path


def write_classes(folder, counts, suffix=".png", size=(24, 16)):
    for name, count in counts.items():
        for number in range(count):
            write_image(folder / name / f"{number}{suffix}", size=size)
    return folder


def write_cifar(folder):
    """Noise in the layout of CIFAR-10's binary files: 60 training images and 10 test images."""
    folder.mkdir()
    draws = np.random.default_rng(0)
    for name, count in (("data_batch_1.bin", 60), ("test_batch.bin", 10)):
        records = draws.integers(0, 256, (count, 1 + 3 * 32 * 32), np.uint8)
        records[:, 0] = np.arange(count) % 10
        records.tofile(folder / name)
    return folder
