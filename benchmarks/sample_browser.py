"""Times one page of the sample browser in folders of 1,000 and of 100,000 images."""

import io
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from app.state.sample_pages import PAGE_SIZE
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.data import DataSummaryRequest
from workbench_core.spec.protocol.samples import SamplePageRequest

CLASSES = 10
PAGES = 20


def write_images(folder: Path, count: int) -> None:
    file = io.BytesIO()
    pixels = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    Image.fromarray(pixels).save(file, "JPEG")
    for number in range(CLASSES):
        (folder / f"class {number}").mkdir()
    for number in range(count):
        (folder / f"class {number % CLASSES}" / f"{number}.jpg").write_bytes(file.getvalue())


def seconds_for_a_page(count: int) -> float:
    """The mean CPU time of pages from all over the data, once that has been listed."""
    with tempfile.TemporaryDirectory() as folder:
        write_images(Path(folder), count)
        experiment = Experiment.from_table({"data": {"source": folder}})
        began = time.process_time()
        handle(DataSummaryRequest(experiment))
        listed = time.process_time()
        for page in np.linspace(0, count // PAGE_SIZE - 1, PAGES).astype(int).tolist():
            handle(SamplePageRequest(experiment, page, PAGE_SIZE))
        seconds = (time.process_time() - listed) / PAGES
    print(f"{count:,} images: listed in {listed - began:.2f} s, a page in {seconds * 1000:.1f} ms")
    return seconds


if __name__ == "__main__":
    few, many = seconds_for_a_page(1000), seconds_for_a_page(100_000)
    print(f"With 100 times the images, a page takes {many / few:.2f} times as long.")
