"""Times our loaders against plain ImageFolder and DataLoader.

3,000 JPEGs of about 500x375 become normalised float batches of 256x3x224x224, channels first.
Each loader runs in a fresh process, for a first epoch and then later ones. The job `resize` only
resizes and normalises, and the job `crop` takes random crops and flips them.
"""

import argparse
import json
import operator
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import combinations, product
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import psutil
from photographs import cut, cut_detailed, repeat
from rounds import Rounds, alternate, python, report, report_ratio

COUNT, SIDE, BATCH = 3000, 224, 256
JOBS = ("resize", "crop")
OURS = {
    "fast": {"loader": "fast"},
    "fast-no-drafts": {"loader": "fast", "draft": "off"},
    "fast-no-drafts-no-cache": {"loader": "fast", "draft": "off", "cache": "off"},
    "dali": {"loader": "dali"},
    "dataloader": {"loader": "dataloader"},
}
"""The data options of each of our arms."""
FAST = [name for name, options in OURS.items() if options["loader"] == "fast"]
WORKERS = {"stock": (0, 2, 3), **dict.fromkeys(FAST, (2,)), "dali": (2, 4)}
"""The arms that are timed, with the numbers of workers that each is tried with."""
WARMED_BYTES = 4 * 2**30
Epoch = Callable[[int], Iterable]
"""Gives the batches of the epoch with that number."""


class Case(NamedTuple):
    """What all the arms of one comparison share."""

    folder: str
    job: str
    epochs: int
    warm_memory: bool


class Timing(NamedTuple):
    """The seconds that an epoch took."""

    wall: float
    cpu: float
    """The CPU time of all threads and worker processes."""
    kernel: float
    """The part of that which the kernel took, mostly to provide fresh memory."""


def stock(folder: Path, job: str, workers: int) -> Callable[[], Epoch]:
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
        images = datasets.ImageFolder(folder, transforms.Compose(shape + floats))
        loader = DataLoader(
            images, BATCH, True, num_workers=workers, persistent_workers=workers > 0
        )
        return lambda epoch: (inputs for inputs, _ in loader)

    return start


def ours(folder: Path, job: str, name: str, workers: int) -> Callable[[], Epoch]:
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
    table = {"source": str(folder), "image_size": SIDE, "validation": 0, "workers": workers}
    options = DataOptions.parse(table | {"augment": augment} | OURS[name], "data")

    def start() -> Epoch:
        dataset = open_dataset(options, 0, "classification")
        loader = make_loader(
            options.loader, Preprocessing(dataset), torch.device("cpu"), torch.contiguous_format
        )

        def epoch(number: int) -> Iterable:
            batches = in_batches(epoch_order(dataset.train, 0, number), BATCH)
            return (batch.data["inputs"] for batch in loader.load(batches, number))

        return epoch

    return start


def clocks() -> Timing:
    """The time so far. Persistent workers are still alive, so each is asked for its own."""
    own = psutil.Process()
    times = [process.cpu_times() for process in (own, *own.children(recursive=True))]
    user, kernel = sum(each.user for each in times), sum(each.system for each in times)
    return Timing(time.perf_counter(), user + kernel, kernel)


def run_arm(case: Case, name: str, workers: int) -> list[Timing]:
    """Times each epoch. The first includes listing the files and starting up."""
    folder, job = Path(case.folder), case.job
    start = stock(folder, job, workers) if name == "stock" else ours(folder, job, name, workers)
    if case.warm_memory:
        np.ones(WARMED_BYTES, np.uint8)  # It is freed at once, and the arm is given it next.
    timings = []
    before = clocks()
    epoch = start()
    for number in range(case.epochs):
        count = 0
        for inputs in epoch(number):
            assert inputs.shape[1:] == (3, SIDE, SIDE) and inputs.is_contiguous()
            count += len(inputs)
        assert count == COUNT
        after = clocks()
        timings.append(Timing(*map(operator.sub, after, before)))
        before = after
    return timings


def run_in_fresh_process(case: Case, name: str, workers: int) -> list[Timing]:
    printed = python(__file__, "--run-arm", json.dumps([case, name, workers]))
    return [Timing(*timing) for timing in json.loads(printed)]


def compare_pixels(folder: Path, job: str) -> None:
    """Prints the mean difference between the loaders' first batches, in levels of 255."""
    import torch

    names = ("fast", "dataloader", "dali")
    first = {name: next(iter(ours(folder, job, name, 2)()(0))) for name in names}
    levels = 255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
    for one, other in combinations(first, 2):
        difference = ((first[one] - first[other]).abs() * levels).mean()
        print(f"{job}: {one} and {other} differ by {difference:.2f}")


def best_workers(case: Case, arm: str) -> tuple[str, int]:
    """An arm's name and its number of workers, which is searched for unless `arm` gives it."""
    name, _, given = arm.partition("=")
    counts = (int(given),) if given else WORKERS[name]
    if len(counts) == 1:
        return name, counts[0]
    tried = {
        workers: round(COUNT / run_in_fresh_process(case._replace(epochs=1), name, workers)[0].wall)
        for workers in counts
    }
    print(f"{case.job}: {name}, images/s by workers: {tried}", flush=True)
    return name, max(tried, key=tried.__getitem__)


def compare_speeds(case: Case, arms: list[str], rounds: int) -> None:
    """Finds each loader's best number of workers, and then times the loaders in turn."""
    workers = dict(best_workers(case, arm) for arm in arms)
    timings: dict[str, list[list[Timing]]] = {name: [] for name in workers}

    def arm(name: str) -> Callable[[], float]:
        def run() -> float:
            timings[name].append(run_in_fresh_process(case, name, workers[name]))
            return timings[name][-1][0].wall

        return run

    alternate({name: arm(name) for name in workers}, rounds)
    report_epochs(f"{case.job}, first epoch", timings, slice(0, 1))
    if case.epochs > 1:
        report_epochs(f"{case.job}, later epochs", timings, slice(1, None))


def report_epochs(title: str, timings: dict[str, list[list[Timing]]], epochs: slice) -> None:
    """`timings` has each arm's rounds, and each round's epochs."""
    print(title)
    speeds: Rounds = {}
    for name, rounds in timings.items():
        wall = [median(timing.wall for timing in each[epochs]) for each in rounds]
        cpu = [median(timing.cpu for timing in each[epochs]) for each in rounds]
        kernel = [median(timing.kernel for timing in each[epochs]) for each in rounds]
        speeds[name] = [COUNT / seconds for seconds in wall]
        report(f"{name}, images/s", speeds[name], 0)
        report(f"{name}, CPU ms an image", [1000 * each / COUNT for each in cpu])
        report(f"{name}, kernel ms an image", [1000 * each / COUNT for each in kernel])
        report(f"{name}, cores busy", [used / taken for used, taken in zip(cpu, wall, strict=True)])
    for first, second in (*product(FAST, ("stock", "dali")), ("dali", "stock")):
        if first in speeds and second in speeds:
            report_ratio(speeds, first, second)


@contextmanager
def folder_of(photographs: str) -> Iterator[Path]:
    """The folder that the loaders read. Those that are cut are kept for the next time."""
    if photographs == "smooth":
        yield cut(Path(tempfile.gettempdir(), "trickbench-photographs"), COUNT)
    elif photographs == "detailed":
        yield cut_detailed(Path(tempfile.gettempdir(), "trickbench-detailed-photographs"), COUNT)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield repeat(Path(photographs), Path(scratch), COUNT)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", nargs="?", type=int, default=5)
    parser.add_argument(
        "--photographs",
        nargs="+",
        default=["smooth", "detailed"],
        help="smooth, detailed, or a folder of JPEGs, which are repeated to make 3,000",
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument(
        "--arms",
        nargs="+",
        default=list(WORKERS),
        help=f"any of {', '.join(WORKERS)}; stock=2 uses 2 workers, and skips the search",
    )
    parser.add_argument("--epochs", type=int, default=2, help="1 times only the first epoch")
    parser.add_argument("--no-pixels", action="store_true", help="do not compare the pixels")
    parser.add_argument(
        "--warm-memory",
        action="store_true",
        help="write to 4 GiB just before each arm, in a VM that returns idle memory to its host",
    )
    parser.add_argument("--run-arm", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for arm in arguments.arms:
        name, equals, workers = arm.partition("=")
        if name not in WORKERS or (equals and not workers.isdigit()):
            parser.error(f"{arm} is not an arm. Use NAME or NAME=WORKERS: {', '.join(WORKERS)}.")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    if arguments.run_arm:
        case, name, workers = arguments.run_arm
        print(json.dumps(run_arm(Case(*case), name, workers)))
        return
    for photographs in arguments.photographs:
        with folder_of(photographs) as folder:
            size = sum(file.stat().st_size for file in folder.glob("*/*.jpg")) / COUNT
            print(f"Photographs: {photographs}, {size / 1000:.0f} KB on average", flush=True)
            for job in arguments.jobs:
                case = Case(str(folder), job, arguments.epochs, arguments.warm_memory)
                compare_speeds(case, arguments.arms, arguments.rounds)
            if not arguments.no_pixels:
                for job in arguments.jobs:
                    compare_pixels(folder, job)


if __name__ == "__main__":
    main()
