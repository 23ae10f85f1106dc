"""Gathers what the reader, the inputs and the targets say of how the data was read."""

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.reading import Reading


def reading_of(dataset: SplitDataset) -> Reading:
    listing = dataset.listing
    used = {*listing.options_used, *dataset.inputs.options_used}
    return Reading(
        layouts=listing.layouts,
        task=listing.looks_like or dataset.task,
        columns=listing.columns,
        notes=[
            *listing.notes,
            *dataset.inputs.notes(),
            *dataset.targets.notes(),
            *dataset.corrections.notes(),
        ],
        ignored=listing.ignored,
        options=[name for name in DataOptions.specs() if name in used],
    )
