"""Reads live data: the Datasets that a caller of the Python API passed in."""

from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.sources.datasets.reader import read_loaded
from workbench_core.backend.live import handover
from workbench_core.backend.live.arguments import LiveData
from workbench_core.spec.experiment import live
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress


def read(
    source: str, options: DataOptions, task: str, progress: Progress, float32_only: bool
) -> Listing:
    given = handover.load(source)
    assert isinstance(given, LiveData)
    name = live.name_in(source)
    return read_loaded(given.sets, name, options, task, progress, given.collate, float32_only)
