"""Rows of whole numbers, such as tokens, as the input of a model that starts with an embedding."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from pydantic import JsonValue
from torch import Tensor

from workbench_core.backend.data.augment_plan import AugmentPlan
from workbench_core.backend.data.inputs.base import Details, Inputs, NewSample, Sized
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.scaling import Scaling
from workbench_core.backend.data.stores import ArrayStore, Store
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.data_options import ARRAY_OPTIONS, DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem

ID_COUNT = "id_count"
"""The key among a run's details that marks its inputs as ids, and says how many there may be."""
_MOST_IDS = 2**24
"""Rows are stored as float32, which holds whole numbers exactly up to here."""
_ROWS_CHECKED = 2000


@dataclass(frozen=True, kw_only=True)
class Ids(Inputs):
    """Rows that reach the model as int64, and are never scaled."""

    rows: Inputs
    """The same samples as features. It knows how to find them in a new file."""
    count: int
    """Every id is below this."""

    options_used = ARRAY_OPTIONS
    can_be_blended = False

    @property
    def noun(self) -> str:
        return f"rows of {self.shape[0]} ids"

    @property
    def batch_dtype(self) -> torch.dtype:
        return torch.int64

    @property
    def audited_channels(self) -> int:
        return self.rows.audited_channels

    def audited_values(self, sample: np.ndarray) -> np.ndarray:
        return self.rows.audited_values(sample)

    def notes(self) -> Iterator[str]:
        yield f"The samples are {self.noun}, which reach the model unchanged."

    def details(self) -> Details:
        return self.rows.details() | {ID_COUNT: self.count}

    def find_new(
        self, path: Path, options: DataOptions, problems: list[SampleProblem], progress: Progress
    ) -> list[NewSample] | None:
        samples = self.rows.find_new(path, options, problems, progress)
        return None if samples is None else self._checked(samples)

    def new_samples_in(self, store: Store, options: DataOptions) -> list[NewSample]:
        return self._checked(super().new_samples_in(store, options))

    def _checked(self, samples: list[NewSample]) -> list[NewSample]:
        return [sample._replace(read=partial(self._read_checked, sample)) for sample in samples]

    def _read_checked(self, sample: NewSample) -> Sized:
        values, size = sample.read()
        if not _are_ids(values) or values.max() >= self.count:
            raise BadSample(f"ids must be whole numbers from 0 to {self.count - 1:,}")
        return values, size

    def to_tensor(self, samples: np.ndarray, scaling: Scaling | None) -> Tensor:
        return torch.from_numpy(samples).long()

    def describe(self) -> dict[str, JsonValue]:
        return {"columns": list(self.columns), "dtype": "int64"}

    def script_batch(self, plan: AugmentPlan, scaling: Scaling | None, from_files: bool) -> Snippet:
        return Snippet("inputs = torch.from_numpy(self.samples[samples]).long().to(self.device)")


def around(rows: Inputs, count: int) -> Ids:
    """The same rows, taken as ids below `count`."""
    return Ids(shape=rows.shape, columns=rows.columns, rows=rows, count=count)


def as_ids_if_wanted(
    inputs: Inputs, store: Store, options: DataOptions, embedded: int | None
) -> Inputs:
    """`embedded` is the number of ids that the model's first layer looks up, if it does so.

    Raises `InputError` if ids are wanted, but the rows hold something else.
    """
    asked = options.array_kind == "ids"
    guessed = options.array_kind == "auto" and embedded is not None and not options.first_rules
    if not inputs.are_rows or not (asked or guessed):
        return inputs
    values = _some_rows(store)
    if not _are_ids(values) or values.max() >= _MOST_IDS:
        raise InputError(
            f"An embedding takes whole numbers from 0 to {_MOST_IDS - 1:,}, but the data has "
            f"others, from {values.min():.7g} to {values.max():.7g}. Take the embedding out, or "
            "set data.array_kind to features.",
            "data.array_kind",
        )
    if embedded is not None and values.max() >= embedded:
        highest = int(values.max())
        raise InputError(
            f"The ids go up to {highest:,}, but the embedding knows only {embedded:,}. Set its "
            f"count to {highest + 1} or more.",
            "model",
        )
    return around(inputs, embedded or _MOST_IDS)


def _some_rows(store: Store) -> np.ndarray:
    if isinstance(store, ArrayStore):
        return store.array
    return np.stack([store.read(index, 0) for index in evenly_spaced(len(store), _ROWS_CHECKED)])


def _are_ids(values: np.ndarray) -> bool:
    return bool(values.min() >= 0 and (values == values.round()).all())
