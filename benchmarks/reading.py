"""Measures what it costs to open large data: python reading.py [MEASUREMENT]... [--rounds N].

Each measurement compares an input with one of ten times its size. To add one, write a function
that makes both and calls `compare`, and list it in `MEASUREMENTS`.
"""

import argparse
import csv
import json
import random
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np
from reading_boxes import write_coco
from rounds import Rounds, alternate, python, report, report_ratio

# Opens the data and takes its fingerprint, as a run does before its first step. The idle process
# has imported torch, but none of the libraries that read the data.
OPEN = """
import json, resource, sys, time
import psutil
from workbench_core import load_experiment
from workbench_core.backend.data.dataset import dataset_of
experiment = load_experiment().with_values(json.loads(sys.argv[1]))
idle, since = psutil.Process().memory_info().rss, time.process_time()
dataset_of(experiment).fingerprint
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
print(json.dumps([time.process_time() - since, (peak - idle) / 1e6]))
"""
# Trains the starter for an epoch. The memory is the whole process's, torch included.
TRAIN = """
import json, resource, sys, tempfile, time
from pathlib import Path
from workbench_core import load_experiment
from workbench_core.backend.engine.session import Session
experiment = load_experiment().with_values(json.loads(sys.argv[1]) | {"train.epochs": 1})
since = time.process_time()
with tempfile.TemporaryDirectory() as folder:
    Session(Path(folder, "run.h5")).start(experiment)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
print(json.dumps([time.process_time() - since, peak / 1e6]))
"""


def compare(arms: dict[str, dict[str, object]], rounds: int, program: str = OPEN) -> None:
    """Runs `program` on the settings of two arms, the larger first. It prints seconds and MB."""
    memory: Rounds = {name: [] for name in arms}

    def seconds(name: str) -> float:
        taken, grown = json.loads(python("-c", program, json.dumps(arms[name], default=str)))
        memory[name].append(grown)
        return taken

    times = alternate({name: lambda name=name: seconds(name) for name in arms}, rounds)
    for unit, results in (("CPU seconds", times), ("MB", memory)):
        for title, values in results.items():
            report(f"{title}, {unit}", values)
        report_ratio(results, *arms)


def number_rows(count: int) -> Iterator[list[object]]:
    """19 columns of numbers and a label."""
    draw = random.Random(0)
    yield [*(f"x{column}" for column in range(19)), "label"]
    for _ in range(count):
        yield [*(f"{draw.gauss():.4f}" for _ in range(19)), draw.choice("abc")]


def mixed_rows(count: int) -> Iterator[list[object]]:
    """An id, 13 columns of numbers with gaps, three of words, a boolean, a date and a label."""
    draw = random.Random(0)
    towns = ["Leeds", "York", "Bath, Somerset", "Hull", "Köln"]
    yield ["id", *(f"x{column}" for column in range(13)), "a", "b", "c", "member", "day", "label"]
    for number in range(count):
        numbers = [f"{draw.gauss():.4f}" if draw.random() > 0.02 else "" for _ in range(13)]
        day = f"2024-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}"
        words = draw.choices(towns, k=3)
        yield [number, *numbers, *words, draw.random() > 0.5, day, draw.choice("abc")]


def write_hdf5(folder: Path, mebibytes: int) -> Path:
    """Float32 images of 256x256x3 in two classes, of which one is brighter."""
    noise = np.random.default_rng(0).random((16, 256, 256, 3), np.float32) / 2
    count = mebibytes * 2**20 // noise[0].nbytes
    path = folder / f"{mebibytes}.h5"
    with h5py.File(path, "w") as file:
        images = file.create_dataset("x", (count, *noise.shape[1:]), noise.dtype)
        for index in range(count):
            images[index] = noise[index % len(noise)] + index % 2 / 2
        file["y"] = np.arange(count) % 2
    return path


def tables(folder: Path, rounds: int) -> None:
    """CSV files of 20 columns."""
    for kind, rows in (("numbers", number_rows), ("mixed", mixed_rows)):
        arms: dict[str, dict[str, object]] = {}
        for count in (1_000_000, 100_000):
            path = folder / f"{kind}-{count}.csv"
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(rows(count))
            arms[f"{kind}, {path.stat().st_size / 1e6:.0f} MB"] = {"data.source": path}
        compare(arms, rounds)


def coco(folder: Path, rounds: int) -> None:
    """COCO files of boxes alone, and of polygons with 24 points."""
    for task, objects_each, points in (("detection", 125, 0), ("instances", 30, 24)):
        arms: dict[str, dict[str, object]] = {}
        for count in (5000, 500):
            path = write_coco(folder / f"{task}-{count}", count, objects_each, points, 640)
            title = f"{task}, {count * objects_each:,} objects, {path.stat().st_size / 1e6:.0f} MB"
            arms[title] = {"task": task, "data.source": path}
        compare(arms, rounds)


def outlines(folder: Path, rounds: int) -> None:
    """The whole audit of images of 1024x1024, with 95 polygons on each."""
    program = OPEN.replace(
        "dataset_of(experiment).fingerprint", "audit(dataset_of(experiment), lambda *_: None)"
    )
    program = f"from workbench_core.backend.data.audit import audit{program}"
    arms: dict[str, dict[str, object]] = {}
    for count in (200, 20):
        path = write_coco(folder / str(count), count, 95, 24, 1024)
        arms[f"{count * 95:,} polygons"] = {"task": "instances", "data.source": path}
    compare(arms, rounds, program)


def arrays(folder: Path, rounds: int) -> None:
    """Opens float32 images that are loaded, and trains on ones that are read in place."""
    small = {f"loaded, {size} MiB": write_hdf5(folder, size) for size in (234, 23)}
    compare({name: {"data.source": path} for name, path in small.items()}, rounds)
    large = {f"in place, {size} MiB": write_hdf5(folder, size) for size in (8192, 819)}
    compare({name: {"data.source": path} for name, path in large.items()}, rounds, TRAIN)


MEASUREMENTS: dict[str, Callable[[Path, int], None]] = {
    "arrays": arrays,
    "tables": tables,
    "coco": coco,
    "outlines": outlines,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"Any of: {', '.join(MEASUREMENTS)}.")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.names or MEASUREMENTS:
        with tempfile.TemporaryDirectory() as scratch:
            MEASUREMENTS[name](Path(scratch), arguments.rounds)
