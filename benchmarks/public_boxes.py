"""The part of public_data.py that trains the `detection` template on blood cells, as they come."""

import time
from pathlib import Path

from workbench_core import load_experiment, open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.engine.session import Session

SOURCES = [
    ("BCCD", "BCCD_Dataset"),
    ("Roboflow's export", "RBC-Detection-and-Counting-with-Detectron2"),
]


def boxes(folder: Path, scratch: Path) -> None:
    for number, (title, name) in enumerate(SOURCES):
        settings = {"data.source": folder / name, "train.threads": 1}
        experiment = load_experiment("detection").with_values(settings)
        dataset = dataset_of(experiment)
        sizes = ", ".join(f"{len(samples)} {split}" for split, samples in dataset.splits.items())
        print(f"{title}: {dataset.listing.layouts[0]}. Classes {dataset.classes}; {sizes}.")
        path, since = scratch / f"{number}.h5", time.process_time()
        Session(path).start(experiment)
        run = open_run(path)
        scores = ", ".join(f"{key} {run.metrics[key]:.3f}" for key in ("val/map", "val/map50"))
        _, losses = run.curve("train/loss")
        print(
            f"Training loss from {losses[0]:.1f} to {losses[-1]:.1f}; {scores}; "
            f"{time.process_time() - since:.0f} CPU seconds.",
            flush=True,
        )
