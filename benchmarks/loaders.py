"""Times our loaders against plain ImageFolder and DataLoader: python loaders.py [ROUNDS].

3,000 JPEGs of about 500x375 become normalised float batches of 256x3x224x224, channels first.
Each loader runs in a fresh process, for a first epoch and then later ones. The job `resize` only
resizes and normalises, and the job `crop` takes random crops and flips them.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from itertools import combinations, product
from pathlib import Path
from statistics import median

from photographs import cut
from rounds import Rounds, alternate, python, report, report_ratio

FOLDER = Path(tempfile.gettempdir(), "trickbench-photographs")
COUNT, SIDE, BATCH = 3000, 224, 256
Epoch = Callable[[int], Iterable]
"""Gives the batches of the epoch with that number."""


def stock(job: str, workers: int) -> Callable[[], Epoch]:
    """Does the imports, and returns a function that starts torchvision's usual pipeline."""
    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    shape = [transforms.Resize((SIDE, SIDE))]
    if job == "crop":
        shape = [transforms.RandomResizedCrop(SIDE), transforms.RandomHorizontalFlip()]
    floats = [
        transforms.ToTensor(),
        transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    ]

    def start() -> Epoch:
        images = datasets.ImageFolder(FOLDER, transforms.Compose(shape + floats))
        loader = DataLoader(
            images, BATCH, True, num_workers=workers, persistent_workers=workers > 0
        )
        return lambda epoch: (inputs for inputs, _ in loader)

    return start


def ours(job: str, name: str, workers: int) -> Callable[[], Epoch]:
    """Does the imports, and returns a function that starts one of Trickbench's loaders."""
    import torch

    from workbench_core.backend.data.dataset import open_dataset
    from workbench_core.backend.data.loaders.choice import make_loader
    from workbench_core.backend.data.order import epoch_order, in_batches
    from workbench_core.backend.data.preprocessing import Preprocessing
    from workbench_core.spec.experiment.data_options import DataOptions

    if name == "dali":
        import nvidia.dali  # noqa: F401 - imports are not timed, for any arm.
    normalise = {"op": "normalise", "mean": "imagenet", "std": "imagenet"}
    augment = ["resized_crop", "flip", normalise] if job == "crop" else [normalise]
    table = {"source": str(FOLDER), "image_size": SIDE, "validation": 0, "workers": workers}
    name, _, no_drafts = name.partition(", ")
    table |= {"augment": augment, "draft": "off" if no_drafts else "auto"}
    options = DataOptions.parse(table, "data")

    def start() -> Epoch:
        dataset = open_dataset(options, 0, "classification")
        loader = make_loader(
            name, Preprocessing(dataset), torch.device("cpu"), torch.contiguous_format
        )

        def epoch(number: int) -> Iterable:
            batches = in_batches(epoch_order(dataset.train, 0, number), BATCH)
            return (batch.data["inputs"] for batch in loader.load(batches, number))

        return epoch

    return start


def run_arm(job: str, name: str, workers: int, epochs: int) -> list[float]:
    """Images per second in each epoch. The first includes listing the files and starting up."""
    start = stock(job, workers) if name == "stock" else ours(job, name, workers)
    speeds = []
    since = time.perf_counter()
    epoch = start()
    for number in range(epochs):
        count = 0
        for inputs in epoch(number):
            assert inputs.shape[1:] == (3, SIDE, SIDE) and inputs.is_contiguous()
            count += len(inputs)
        assert count == COUNT
        speeds.append(count / (time.perf_counter() - since))
        since = time.perf_counter()
    return speeds


def compare_pixels(job: str) -> None:
    """Prints the mean difference between the loaders' first batches, in levels of 255."""
    import torch

    first = {name: next(iter(ours(job, name, 2)()(0))) for name in ("fast", "dataloader", "dali")}
    levels = 255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
    for one, other in combinations(first, 2):
        difference = ((first[one] - first[other]).abs() * levels).mean()
        print(f"{job}: {one} and {other} differ by {difference:.2f}")


def compare_speeds(job: str, rounds: int) -> None:
    """Finds each loader's best number of workers, and then times the loaders in turn."""

    def speeds(name: str, workers: int, epochs: int) -> list[float]:
        return json.loads(python(__file__, job, name, workers, epochs))

    best = {"fast": 2, "fast, no drafts": 2}
    for name, counts in (("stock", (0, 2, 3)), ("dali", (2, 4))):
        tried = {workers: round(speeds(name, workers, 1)[0]) for workers in counts}
        best[name] = max(tried, key=tried.__getitem__)
        print(f"{job}: {name}, images/s by workers: {tried}", flush=True)
    later: Rounds = {name: [] for name in best}

    def arm(name: str) -> Callable[[], float]:
        def first_epoch() -> float:
            first, *rest = speeds(name, best[name], 3 if "fast" in name else 2)
            later[name].append(median(rest))
            return first

        return first_epoch

    first = alternate(
        {name: arm(name) for name in ("stock", "fast", "fast, no drafts", "dali")}, rounds
    )
    for title, results in (("first epoch", first), ("later epochs", later)):
        print(f"{job}, {title}")
        for name, values in results.items():
            report(f"{name}, images/s", values, 0)
        for pair in (*product(("fast", "fast, no drafts"), ("stock", "dali")), ("dali", "stock")):
            report_ratio(results, *pair)


if __name__ == "__main__":
    cut(FOLDER, COUNT)
    if len(sys.argv) == 5:
        print(json.dumps(run_arm(*sys.argv[1:3], *map(int, sys.argv[3:]))))
    else:
        for kind in ("resize", "crop"):
            compare_speeds(kind, int(sys.argv[1]) if len(sys.argv) > 1 else 5)
        for kind in ("resize", "crop"):
            compare_pixels(kind)
