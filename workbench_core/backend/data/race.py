"""Times the three loaders on the same samples of the user's data, with no model."""

import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.listing import Progress
from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.data.loaders.choice import make_loader, unsupported_reason
from workbench_core.backend.data.order import epoch_order, in_batches
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.errors import first_line
from workbench_core.spec.experiment.data_options import LOADERS

_MOST_FILES, _MOST_SAMPLES = 1024, 16_384


def race(
    dataset: SplitDataset,
    batch_size: int,
    device: torch.device,
    layout: torch.memory_format,
    progress: Progress,
) -> list[dict[str, Any]]:
    """For each loader, samples a second in the `first` and a `later` epoch, or a `problem`."""
    most = _MOST_FILES if dataset.store.file(0) or dataset.store.runs_user_code else _MOST_SAMPLES
    samples = np.sort(epoch_order(dataset.train, dataset.seed, 0)[:most])
    # Never the disk cache, where an earlier run's work would pass for a first epoch.
    cache = "off" if dataset.options.cache == "off" else "memory"
    options = dataset.options.model_copy(update={"cache": cache})
    preprocessing = Preprocessing(replace(dataset, options=options, train=samples))
    for file in filter(None, map(dataset.store.file, samples.tolist())):
        _warm(file)
    results = []
    for name in LOADERS:
        result: dict[str, Any] = {"loader": name, "samples": len(samples), "first": None}
        result |= {"later": None, "problem": unsupported_reason(name, dataset), "notes": []}
        if result["problem"] is None:
            try:
                with closing(make_loader(name, preprocessing, device, layout)) as loader:
                    for epoch, key in enumerate(("first", "later")):
                        result[key] = _speed(loader, name, epoch, batch_size, progress)
                    result["notes"] = loader.warnings
            except (RuntimeError, ImportError, OSError) as error:
                result["problem"] = f"It failed: {first_line(error)}"
        results.append(result)
    return results


def _warm(file: str) -> None:
    """Or the first loader would pay for the disk, and the others would not."""
    with suppress(OSError):
        Path(file).read_bytes()


def _speed(loader: Loader, name: str, epoch: int, batch_size: int, progress: Progress) -> float:
    order = epoch_order(loader.dataset.train, loader.dataset.seed, epoch)
    done, start = 0, time.perf_counter()
    with closing(loader.load(in_batches(order, batch_size), epoch)) as batches:
        for batch in batches:
            done += batch.size
            progress(f"Racing {name}, epoch {epoch + 1}", done, len(order))
    if loader.device.type != "cpu":
        torch.accelerator.synchronize()
    return done / (time.perf_counter() - start)
