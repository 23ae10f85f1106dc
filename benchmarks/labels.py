"""Measures the search for wrong labels and for near-duplicates.

python labels.py suspects [RUN]...      RUN is one of RUNS, and by default each of them
python labels.py duplicates SOURCE...   such as a folder of IDX files, or of photographs
"""

import io
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.datasets import fashion, write_idx
from workbench_core import load_experiment
from workbench_core.backend.data.dataset import SplitDataset, dataset_of
from workbench_core.backend.data.near_duplicates.comparison import miniature
from workbench_core.backend.data.near_duplicates.matching import find_matches
from workbench_core.backend.data.near_duplicates.search import find_pairs
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service.dispatch import handle
from workbench_core.locations import resource
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.inference import EvaluateRequest
from workbench_core.spec.protocol.labels import SuspectsRequest

RUNS: dict[str, dict[str, object]] = {
    "starter": {},
    "overfitted": {"train.epochs": 70},
    "overfitted-mlp": {"model.source": "mlp", "train.epochs": 120, "train.lr": 0.003},
}
CHANGED_SHARE = 0.05
FIRST = 500
PLANTED = 200


def write_with_changed_labels(folder: Path) -> np.ndarray:
    """Writes fashion-mini with some labels changed to another class, and marks those samples."""
    draws = np.random.default_rng(1)
    marks = []
    for split in ("train", "val"):
        images, labels = fashion(split)
        changed = draws.permutation(len(labels)) < CHANGED_SHARE * len(labels)
        labels[changed] = (labels[changed] + draws.integers(1, 10, changed.sum())) % 10
        write_idx(folder, split, images, labels)
        marks.append(changed)
    shutil.copy(resource("data", "fashion-mini") / "classes.txt", folder)
    return np.concatenate(marks)


def measure_suspects(names: list[str]) -> None:
    print("| Run | Training accuracy | Suspects | The model's own doubts | Listed | CPU seconds |")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        changed = write_with_changed_labels(folder / "data")
        for name in names:
            run = folder / f"{name}.h5"
            values = {"data.source": folder / "data", "train.threads": 1, **RUNS[name]}
            Session(run).start(load_experiment("starter").with_values(values))
            started = time.process_time()
            listed = [each.index for each in handle(SuspectsRequest(run)).suspects]
            seconds = time.process_time() - started
            train, val = (handle(EvaluateRequest(run, split)) for split in ("train", "val"))
            mistakes = [each for each in (*train.each, *val.each) if each.label != each.prediction]
            mistakes.sort(key=lambda each: -each.confidence)
            own = [each.sample for each in mistakes]
            print(
                f"| {name} | {train.accuracy:.1%} | {changed[listed[:FIRST]].sum() / FIRST:.1%} "
                f"| {changed[own[:FIRST]].sum() / FIRST:.1%} "
                f"| {changed[listed].sum()} of {changed.sum()}, in {len(listed):,} "
                f"| {seconds:.0f} |"
            )


def recompressed(image: Image.Image) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=50)
    return Image.open(file)


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "resized to 3/4": lambda image: ImageOps.scale(image, 0.75),
    "JPEG at quality 50": recompressed,
    "20% brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "mirrored": ImageOps.mirror,
    "5% cut from each side": lambda image: ImageOps.crop(image, round(min(image.size) / 20)),
    "turned by 3 degrees": lambda image: image.rotate(3, Image.Resampling.BILINEAR),
}


def measure_duplicates(source: str) -> None:
    dataset = dataset_of(load_experiment("starter").with_values({"data.source": source}))
    started = time.process_time()
    found = find_pairs(dataset, ignore_progress)
    seconds = time.process_time() - started
    flagged = {pair.second.index for pair in found.pairs}
    print(
        f"{source}: {found.examined:,} images in {seconds:.0f} CPU seconds. {len(flagged)} of "
        f"{len(dataset.val) + len(dataset.test):,} held-out images are paired."
    )
    for name, share in shares_found(dataset).items():
        print(f"  Copies {name}: {share:.0%} found")


def shares_found(dataset: SplitDataset) -> dict[str, float]:
    """Changes some training images, and looks for their originals among all of them."""
    originals = np.stack([miniature(dataset.read(index, at_least=128)) for index in dataset.train])
    images = [Image.fromarray(dataset.read(index).squeeze()) for index in dataset.train[:PLANTED]]
    shares = {}
    for name, change in CHANGES.items():
        copies = np.stack([miniature(np.atleast_3d(np.array(change(each)))) for each in images])
        matches = find_matches(copies, originals, lambda done: None)
        shares[name] = sum(match.query == match.reference for match in matches) / len(images)
    return shares


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["suspects", *names]:
            measure_suspects(names or list(RUNS))
        case ["duplicates", *sources] if sources:
            for each in sources:
                measure_duplicates(each)
        case _:
            sys.exit(__doc__)
