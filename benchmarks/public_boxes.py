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
SCHEDULES = {
    "As the template has it": {},
    "12 epochs of batch 8": {"train.epochs": 12, "train.batch_size": 8},
}


def boxes(folder: Path, scratch: Path) -> None:
    for title, name in SOURCES:
        settings = {"data.source": folder / name, "train.threads": 1}
        experiment = load_experiment("detection").with_values(settings)
        dataset = dataset_of(experiment)
        sizes = ", ".join(f"{len(samples)} {split}" for split, samples in dataset.splits.items())
        print(f"{title}: {dataset.listing.layouts[0]}. Classes {dataset.classes}; {sizes}.")
        for number, (schedule, values) in enumerate(SCHEDULES.items()):
            path, since = scratch / f"{name}-{number}.h5", time.process_time()
            Session(path).start(experiment.with_values(values))
            run = open_run(path)
            scores = ", ".join(f"{key} {run.metrics[key]:.3f}" for key in ("val/map", "val/map50"))
            _, losses = run.curve("train/loss")
            print(
                f"{schedule}: training loss from {losses[0]:.1f} to {losses[-1]:.1f}; {scores}; "
                f"{time.process_time() - since:.0f} CPU seconds.",
                flush=True,
            )
