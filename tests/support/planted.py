"""Images whose class is given away by one small patch, and a table with known importances."""

import csv

import numpy as np
from PIL import Image

from workbench_core import Experiment
from workbench_core.backend.engine.session import Session

WIDTH, HEIGHT, PATCH = 72, 48, 12
COLOURS = {"blue": (0, 0, 255), "red": (255, 0, 0)}
POOLED_CNN = [
    {"id": "conv1", "op": "conv2d", "out_channels": 8, "kernel_size": 3},
    {"id": "relu1", "op": "relu"},
    {"id": "conv2", "op": "conv2d", "out_channels": 8, "kernel_size": 3, "stride": 2},
    {"id": "relu2", "op": "relu"},
    {"id": "tokens", "op": "tokens"},
    {"id": "pool", "op": "mean"},
    {"id": "head", "op": "linear"},
]


def write_planted(folder, count=24):
    """Grey noise with a patch of its class's colour, somewhere in the middle square.

    Returns each file's patch as (left, top).
    """
    draws = np.random.default_rng(0)
    places = {}
    for name, colour in COLOURS.items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            pixels = draws.integers(90, 166, (HEIGHT, WIDTH, 1), np.uint8).repeat(3, axis=2)
            top, left = draws.integers(0, HEIGHT - PATCH + 1, 2).tolist()
            left += (WIDTH - HEIGHT) // 2
            pixels[top : top + PATCH, left : left + PATCH] = colour
            file = folder / name / f"{number}.png"
            Image.fromarray(pixels).save(file)
            places[file] = (left, top)
    return places


def lies_on_patch(x, y, place, margin=1):
    left, top = place
    return left - margin <= x <= left + PATCH + margin and top - margin <= y <= top + PATCH + margin


def write_shop(path, rows=300):
    """`bought` follows `price` most and `city` less. `noise` and `weekday` tell nothing."""
    draws = np.random.default_rng(0)
    effects = {"Oslo": -1.0, "Lima": 0.0, "Pune": 1.0}
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["weekday", "price", "city", "noise", "bought"])
        for _ in range(rows):
            price, noise = draws.normal(size=2).round(3)
            city, weekday = draws.choice(list(effects)), draws.choice(["early", "late"])
            bought = 2 * price + effects[city] + 0.3 * draws.normal() > 0
            writer.writerow([weekday, price, city, noise, "yes" if bought else "no"])
    return path


def train_on(path, source, model, values=None):
    """Trains 40 steps in this process, and returns the run's path."""
    train = {"steps": 40, "batch_size": 16, "lr": 0.02, "device": "cpu", "threads": 1}
    table = {"data": {"source": str(source)}, "model": model, "train": train}
    values = dict(values or {})
    table["task"] = values.pop("task", "classification")  # Changing it later would reset the model.
    Session(path).start(Experiment.from_table(table).with_values(values))
    return path
