"""Lists a user's own `Dataset`s as the inputs and targets of a task."""

from collections.abc import Mapping
from typing import Any

from torch.utils.data import DataLoader

from workbench_core.backend.data.listing import Listing, join
from workbench_core.backend.data.sources import python
from workbench_core.backend.data.splits import TRAIN, split_named
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress


class _LoadedStore(python.DatasetStore):
    __reduce__ = object.__reduce__

    def __init__(self, dataset: Any, name: str) -> None:
        self.holds_features = False
        self._file, self._name, self._source = python.Path(name), "", b""
        self.dataset = dataset.dataset if isinstance(dataset, DataLoader) else dataset
        self._length = len(self.dataset)


def read_loaded(
    loaded: object, name: str, options: DataOptions, task: str, progress: Progress
) -> Listing:
    """Lists a Dataset, a DataLoader, or a mapping of them. Messages call it `name`."""
    parts = []
    for split, dataset in (loaded if isinstance(loaded, Mapping) else {"train": loaded}).items():
        parts.append(python.listing_of(_LoadedStore(dataset, name), progress))
        parts[-1].splits[:] = split_named(split) or TRAIN
    return join(parts)
