"""A table's rows as a model's input, with their words, dates and gaps encoded as numbers."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import JsonValue, TypeAdapter

from workbench_core.backend.data.formats.sheet import is_table
from workbench_core.backend.data.inputs.base import (
    Details,
    NewSample,
    SavedInputs,
    TrainingSamples,
)
from workbench_core.backend.data.inputs.features import MEASURED_ROWS, FeatureRows
from workbench_core.backend.data.scaling import Scaling, measure
from workbench_core.backend.data.sources.features.encodings import Encoding, one_hot_inputs
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.views import InputView
from workbench_core.spec.catalog.augmentations import Operation
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem


@dataclass(frozen=True, kw_only=True)
class TableRows(FeatureRows):
    """`columns` has the table's own names for the features, each of which has an encoding."""

    encodings: list[Encoding] = field(default_factory=list)
    """They are empty until the training split is known."""
    id_column: str | None = None
    decimal: str = "."
    """The training table's decimal mark."""

    @classmethod
    def of(cls, encodings: list[Encoding], id_column: str | None, decimal: str) -> Self:
        width = sum(len(encoding.inputs) for encoding in encodings)
        columns = [encoding.name for encoding in encodings]
        return cls(
            shape=(width,),
            columns=columns,
            encodings=encodings,
            id_column=id_column,
            decimal=decimal,
        )

    @property
    def input_names(self) -> list[str]:
        """A name for each of the model's inputs, such as "sex = male"."""
        return [name for encoding in self.encodings for name in encoding.inputs]

    @property
    def plane_names(self) -> tuple[str, str] | None:
        if [encoding.holds for encoding in self.encodings] != ["numbers", "numbers"]:
            return None
        return super().plane_names

    def join_key(self, store: Store) -> Hashable:
        return frozenset(self.columns)

    def details(self) -> Details:
        encodings: list[JsonValue] = [encoding.model_dump() for encoding in self.encodings]
        return {"column_encodings": encodings, "id_column": self.id_column, "decimal": self.decimal}

    @classmethod
    def restore(cls, saved: SavedInputs) -> Self | None:
        if "column_encodings" not in saved.details:
            return None
        encodings = TypeAdapter(list[Encoding]).validate_python(saved.details["column_encodings"])
        id_column = saved.details["id_column"]
        decimal = str(saved.details["decimal"])
        return cls.of(encodings, None if id_column is None else str(id_column), decimal)

    def find_scaling(
        self, operations: tuple[Operation, ...], training_samples: TrainingSamples
    ) -> Scaling:
        """One-hot inputs stay 0 and 1. Standardising would make a rare word's input huge."""
        numbers = np.flatnonzero(~one_hot_inputs(self.encodings))
        scaling = Scaling(np.zeros(self.shape), np.ones(self.shape))
        if len(numbers):
            samples = (sample[numbers] for sample in training_samples(MEASURED_ROWS))
            scaling.mean[numbers], scaling.std[numbers] = measure(samples, len(numbers))
        return scaling

    def view(self, sample: np.ndarray) -> InputView:
        return FeatureRows(columns=self.input_names).view(sample)

    def find_new(
        self, path: Path, options: DataOptions, problems: list[SampleProblem], progress: Progress
    ) -> list[NewSample] | None:
        if not (path.is_file() and is_table(path)):
            return None
        # Every run of a classifier imports this module, and only a table should import pyarrow.
        from workbench_core.backend.data.sources.features.new_rows import read_new_rows

        return read_new_rows(
            path, self.encodings, self.id_column, self.decimal, options, problems, progress
        )

    def describe(self) -> dict[str, JsonValue]:
        return super().describe() | {"inputs": list(self.input_names)}
