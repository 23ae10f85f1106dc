"""`race-loaders`: times each loader on the same samples of the user's data, with no model."""

import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from workbench_core.backend.data.batch_memory import StepMemory
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.data.loaders.choice import make_loader, unsupported_reason
from workbench_core.backend.data.loaders.placement import place_data
from workbench_core.backend.data.order import epoch_order, in_batches
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.errors import first_line
from workbench_core.spec.experiment.data_options import LOADERS
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import LoaderTiming

_MOST_DECODED = 1024
_MOST_IN_MEMORY = 16_384


def race(
    dataset: SplitDataset,
    batch_size: int,
    device: torch.device,
    layout: torch.memory_format,
    progress: Progress,
) -> list[LoaderTiming]:
    """Each loader's speed in a first and a later epoch, or the reason that it did not run."""
    subset = _timed_subset(dataset)
    for name in LOADERS:
        if unsupported_reason(name, dataset) is None:
            StepMemory(subset, name, device, batch_size).check()
    preprocessing = Preprocessing(subset)
    _warm_file_cache(subset)
    timings = []
    for name in LOADERS:
        first = later = None
        notes = []
        problem = unsupported_reason(name, dataset)
        if problem is None:
            try:
                with closing(make_loader(name, preprocessing, device, layout)) as loader:
                    place_data(loader, name)
                    first = _samples_per_second(loader, name, 0, batch_size, progress)
                    later = _samples_per_second(loader, name, 1, batch_size, progress)
                    notes = loader.warnings
                    if loader.is_on_device:
                        notes.append(loader.placement)
            except (RuntimeError, ImportError, OSError) as error:
                problem = f"It failed: {first_line(error)}"
        timings.append(
            LoaderTiming(
                loader=name,
                samples=len(subset.train),
                first=first,
                later=later,
                problem=problem,
                notes=notes,
            )
        )
    return timings


def _timed_subset(dataset: SplitDataset) -> SplitDataset:
    slow_to_read = dataset.store.file(0) or dataset.store.runs_user_code
    most = _MOST_DECODED if slow_to_read else _MOST_IN_MEMORY
    samples = np.sort(epoch_order(dataset.train, dataset.seed, 0)[:most])
    # With the disk cache, an earlier run's work would pass for a first epoch.
    cache = "off" if dataset.options.cache == "off" else "memory"
    return replace(
        dataset, options=dataset.options.model_copy(update={"cache": cache}), train=samples
    )


def _warm_file_cache(dataset: SplitDataset) -> None:
    """Reads the files once, so that the first loader does not wait for the disk on its own."""
    for index in dataset.train.tolist():
        if file := dataset.store.file(index):
            with suppress(OSError):
                Path(file).read_bytes()


def _samples_per_second(
    loader: Loader, name: str, epoch: int, batch_size: int, progress: Progress
) -> float:
    order = epoch_order(loader.dataset.train, loader.dataset.seed, epoch)
    done = 0
    start = time.perf_counter()
    with closing(loader.load(in_batches(order, batch_size), epoch)) as batches:
        for batch in batches:
            done += batch.size
            progress(f"Racing {name}, epoch {epoch + 1}", done, len(order))
    if loader.device.type != "cpu":
        torch.accelerator.synchronize(loader.device)
    return done / (time.perf_counter() - start)
