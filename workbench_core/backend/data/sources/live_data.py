"""Reads live data: the Datasets that a caller of the Python API passed in."""

from torch.utils.data import Dataset

from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.sources.datasets.reader import read_loaded
from workbench_core.backend.live import handover
from workbench_core.backend.live.arguments import LiveData
from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment import live
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress


def read(source: str, options: DataOptions, task: str, progress: Progress) -> Listing:
    given = handover.load(source)
    assert isinstance(given, LiveData)
    sets = given.sets
    if callable(sets) and not isinstance(sets, Dataset):
        try:
            sets = sets()
        except Exception as error:  # The user's own code may raise anything.
            raise InputError(
                f"Calling data= failed with {type(error).__name__}: {first_line(error)}"
            ) from None
    extra = {} if given.collate is None else {"collate": given.collate}
    return read_loaded(sets, live.name_in(source), options, task, progress, **extra)
