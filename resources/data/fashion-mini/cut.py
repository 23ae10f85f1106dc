"""Cuts fashion-mini from the full Fashion-MNIST: python cut.py FOLDER_OF_IDX_FILES [OUT].

Both splits come from the original training images, so nothing tuned on fashion-mini has
seen the original test set.
"""

import gzip
import struct
import sys
from pathlib import Path

import numpy as np

PER_CLASS = {"train": slice(0, 1000), "val": slice(1000, 1200)}


def write_idx(path: Path, array: np.ndarray) -> None:
    header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.tobytes(), mtime=0))


def cut(source: Path, out: Path) -> None:
    pixels = gzip.decompress((source / "train-images-idx3-ubyte.gz").read_bytes())
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28, 28)
    digits = gzip.decompress((source / "train-labels-idx1-ubyte.gz").read_bytes())
    labels = np.frombuffer(digits, np.uint8, offset=8)
    for split, part in PER_CLASS.items():
        chosen = np.sort(np.concatenate([np.flatnonzero(labels == c)[part] for c in range(10)]))
        write_idx(out / f"{split}-images-idx3-ubyte.gz", images[chosen])
        write_idx(out / f"{split}-labels-idx1-ubyte.gz", labels[chosen])


if __name__ == "__main__":
    cut(Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else Path(__file__).parent)
