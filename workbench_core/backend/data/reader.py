"""A reader lists a source as the inputs and targets that one kind of task needs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from workbench_core.backend.data.inputs import ids
from workbench_core.backend.data.inputs.base import Inputs, SavedInputs
from workbench_core.backend.data.inputs.tensors import Tensors
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.stores import Store
from workbench_core.errors import InputError
from workbench_core.spec.catalog.sources import READERS
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress


@dataclass(frozen=True)
class Reader:
    """Lists a source for one kind of problem. A task names its reader in `TaskEntry.reader`."""

    read: Callable[[Path, DataOptions, Progress], Listing]
    """Raises `InputError` if the path does not hold what it needs."""
    inputs: tuple[type[Inputs], ...]
    """Every kind of input that `read` may find."""
    from_download: Callable[[Listing], Listing] | None = None
    """Adapts the labelled images of a download such as MNIST. None if those do not suit it."""
    channels: int | None = None
    """The number of channels that grey and colour images get, whatever `data.channels` says."""
    read_unlabelled: Callable[[Path, DataOptions, Progress], Store | None] | None = None
    """For predicting: the samples of a file that may lack targets. None if it is no such file."""
    takes_tokenizer: bool = False
    """Whether it reads `data.tokenizer`, whose `auto` is then the model's own tokenizer."""

    def restore_inputs(self, saved: SavedInputs) -> Inputs:
        """The inputs of a trained run, from its plan alone."""
        # A user's Dataset may stand in for any source.
        kinds: tuple[type[Inputs], ...] = (Tensors, *self.inputs)
        for kind in kinds:
            if (inputs := kind.restore(saved)) is not None:
                count = saved.details.get(ids.ID_COUNT)
                return ids.around(inputs, count) if isinstance(count, int) else inputs
        raise InputError(
            f"The run took inputs of shape {saved.shape}, which its task does not read. Use the "
            "version of Trickbench that trained it."
        )


def reader_of(task: str) -> Reader:
    """A task names either an entry of `READERS`, or its own reader as `package.module:NAME`."""
    name = TASKS.get(task).reader or "labelled"
    reader: Reader = resolve_name(name) if ":" in name else READERS.get(name).load()
    return reader
