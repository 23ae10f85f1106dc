"""Times what the pixel window costs: python pixels.py [ROUNDS].

Each job opens 1,000 images and reads them all, in one thread. 8-bit files are read by today's
rules and by the first ones, which have no window. Deep files are compared with their decoder alone.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from rounds import alternate, report_ratio

from workbench_core.backend.data.dataset import open_dataset
from workbench_core.spec.experiment.data_options import DataOptions

COUNT, SIDE = 1000, 256


def write(folder: Path, suffix: str) -> None:
    """Smooth colour images, which have 12 bits if they are TIFFs."""
    draws = np.random.default_rng(0)
    for number in range(COUNT):
        path = folder / "ab"[number % 2] / f"{number}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(draws.integers(0, 256, (32, 32, 3), np.uint8)).resize((SIDE, SIDE))
        if suffix == ".tif":
            tifffile.imwrite(path, np.array(image, np.uint16) * 16, compression="lzw")
        else:
            image.save(path)


def read_all(folder: Path, rules: int) -> None:
    options = DataOptions.parse({"source": str(folder), "rules": rules}, "data")
    dataset = open_dataset(options, 0, "classification")
    for index in range(COUNT):
        dataset.read(index)


def decode_all(folder: Path) -> None:
    for path in folder.glob("*/*.tif"):
        tifffile.imread(path, maxworkers=1)


def cpu_seconds(job: Callable[[], None]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def main(rounds: int) -> None:
    for suffix in (".jpg", ".png", ".tif"):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write(folder, suffix)
            jobs = {suffix: partial(read_all, folder, 2)}
            if suffix == ".tif":
                jobs["tifffile alone"] = partial(decode_all, folder)
            else:
                jobs["the first rules"] = partial(read_all, folder, 1)
            arms = {arm: partial(cpu_seconds, job) for arm, job in jobs.items()}
            report_ratio(alternate(arms, rounds), *jobs)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
