"""Reads a folder of IDX files, plain or gzipped, as MNIST and its relatives ship."""

import gzip
import math
import re
import struct
import zlib
from pathlib import Path

import numpy as np

from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.splits import SPLITS, TEST, TRAIN, VAL
from workbench_core.backend.data.stores import ImageArrayStore
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

MAX_BYTES = 8 * 2**30
_NAME = re.compile(r"(?:.*[-_])?(train|val|t10k|test)[-_](images|labels)[-.]idx\d-ubyte(\.gz)?")
_SPLITS = {"train": TRAIN, "val": VAL, "t10k": TEST, "test": TEST}


def recognises(path: Path) -> bool:
    return path.is_dir() and bool(find_files(path))


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    files = find_files(path)
    pixels, labels, splits = [], [], []
    for split in sorted({TRAIN, *(split for split, _ in files)}):
        for part in ("images", "labels"):
            if (split, part) not in files:
                prefix = "t10k" if split == TEST else SPLITS[split]
                raise InputError(f"{path} lacks the IDX file of {prefix}-{part}. Put it there.")
        image_file, label_file = files[split, "images"], files[split, "labels"]
        progress(f"Reading {image_file.name}", 0, 0)
        pixels.append(read_array(image_file, 3))
        labels.append(read_array(label_file, 1))
        splits.append(np.full(len(labels[-1]), split, np.int8))
        if len(pixels[-1]) != len(labels[-1]) or pixels[-1].shape[1:] != pixels[0].shape[1:]:
            raise InputError(
                f"{image_file} holds images of shape {pixels[-1].shape}, which does not fit its "
                f"{len(labels[-1])} labels or the training images. Use files of one dataset."
            )
    values, indices = np.unique(np.concatenate(labels), return_inverse=True)
    store = ImageArrayStore(np.concatenate(pixels)[..., None], str(path))
    targets = ClassLabels(class_names(path / "classes.txt", values), indices)
    return Listing(store, Images(), targets, np.concatenate(splits), layouts=["IDX files"])


def find_files(folder: Path) -> dict[tuple[int, str], Path]:
    """The IDX files in a folder, by their split and by "images" or "labels"."""
    files: dict[tuple[int, str], Path] = {}
    for path in sorted(folder.glob("*[uU][bB][yY][tT][eE]*")):
        match = _NAME.fullmatch(path.name.lower())
        if match and path.is_file() and not path.name.startswith("."):
            files.setdefault((_SPLITS[match[1]], match[2]), path)
    return files


def read_array(path: Path, dimensions: int) -> np.ndarray:
    try:
        with path.open("rb") as raw:
            # The name is no guide: browsers unzip a download and leave its name as it was.
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            magic, *shape = struct.unpack(f">{dimensions + 1}I", file.read(4 * dimensions + 4))
            if magic != 0x800 + dimensions:
                raise ValueError(f"its header does not announce {dimensions}-dimensional bytes")
            size = math.prod(shape)
            if not 0 < size <= MAX_BYTES:
                raise ValueError(f"its header announces shape {shape}; the limit is 8 GiB")
            data = bytearray()
            while len(data) <= size and (chunk := file.read(2**24)):
                data += chunk
            if len(data) != size:
                raise ValueError(f"its header announces {size:,} bytes, not {len(data):,}")
    except (OSError, EOFError, ValueError, struct.error, zlib.error) as error:
        raise InputError(
            f"{path} is not a whole IDX file: {first_line(error)}. Fetch it again."
        ) from None
    return np.frombuffer(data, np.uint8).reshape(shape)


def class_names(path: Path, values: np.ndarray) -> list[str]:
    """The name of each label in `values`: its line in the file `path`, or else its number."""
    if not path.is_file():
        return [str(value) for value in values]
    text = path.read_text("utf-8-sig", "replace")
    names = [line.strip() for line in text.splitlines() if line.strip()]
    if len(names) <= values[-1]:
        raise InputError(
            f"{path} has {len(names)} names, but labels go up to {values[-1]}. Give one name on "
            "each line, starting with label 0."
        )
    return [names[value] for value in values]
