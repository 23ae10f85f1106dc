"""Rows of numbers as a model's input."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.augment_plan import AugmentPlan
from workbench_core.backend.data.formats import numbers
from workbench_core.backend.data.formats.sheet import Sheet, is_table, read_sheet
from workbench_core.backend.data.inputs.base import (
    UNNAMED_FEATURES,
    BatchWriter,
    Inputs,
    NewSample,
    SavedInputs,
    Sized,
    TrainingSamples,
)
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.scaling import Scaling, measure
from workbench_core.errors import InputError
from workbench_core.spec.catalog.augmentations import Operation
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem

MEASURED_ROWS = 100_000
_LARGEST = 3e38
"""Just under the largest float32."""


@dataclass(frozen=True, kw_only=True)
class FeatureRows(Inputs):
    """Rows of float32 features, which are standardised by the training split's statistics."""

    @property
    def noun(self) -> str:
        return f"rows of {self.shape[0]} numbers"

    @property
    def plane_names(self) -> tuple[str, str] | None:
        if self.shape != (2,):
            return None
        first, second = self.columns or UNNAMED_FEATURES
        return first, second

    @classmethod
    def restore(cls, saved: SavedInputs) -> Self | None:
        return super().restore(saved) if len(saved.shape) == 1 else None

    def find_scaling(
        self, operations: tuple[Operation, ...], training_samples: TrainingSamples
    ) -> Scaling:
        return measure(training_samples(MEASURED_ROWS), self.shape[0])

    def batch_writer(self, scaling: Scaling | None, example: Tensor) -> BatchWriter:
        assert scaling is not None
        mean, std = (example.new_tensor(values) for values in scaling)
        # Subtract first: a feature may be large and its spread small, and float32 would lose it.
        return lambda rows, out: torch.div(rows - mean, std, out=out)

    @property
    def audited_channels(self) -> int:
        return self.shape[0]

    def audited_values(self, sample: np.ndarray) -> np.ndarray:
        return sample[None].astype(np.float64)

    def find_new(
        self, path: Path, options: DataOptions, problems: list[SampleProblem], progress: Progress
    ) -> list[NewSample] | None:
        if not (path.is_file() and is_table(path)):
            return None
        sheet = read_sheet(path, options, progress, is_new=True)
        columns, first_row = self._locate_columns(sheet)
        rows = list(zip(sheet.line_numbers.tolist(), sheet.head(len(sheet)), strict=True))[
            first_row:
        ]
        mark: str = options.decimal
        if mark == "auto":
            cells = (
                (line, row[column]) for line, row in rows for column in columns if column < len(row)
            )
            mark = numbers.decimal_mark(cells, sheet.delimiter, str(path))
        return [
            NewSample(f"{path}, line {line}", partial(_parse_row, row, columns, mark))
            for line, row in rows
        ]

    def _locate_columns(self, sheet: Sheet) -> tuple[list[int], int]:
        """Where the model's features are in a new table, and the index of its first row of data.

        They are found by name. A table with no header must have them where the training table
        did, or else start with them.
        """
        wanted, width, first = self.columns, self.shape[0], sheet.row(0)
        if wanted:
            for index, row in enumerate(sheet.head(10)):
                if set(wanted) <= set(row):
                    return [row.index(name) for name in wanted], index + 1
            if all(name.startswith("column ") for name in wanted) and len(first) > width:
                return [int(name.split()[1]) - 1 for name in wanted], 0
        if len(first) >= width and all(map(numbers.looks_numeric, first[:width])):
            return list(range(width)), 0
        missing = list_names(name for name in wanted if name not in first) or f"{width} of numbers"
        raise InputError(f"{sheet.path} lacks columns that the model needs: {missing}. Add them.")

    def script_batch(self, plan: AugmentPlan, scaling: Scaling | None, from_files: bool) -> Snippet:
        assert scaling is not None
        return Snippet(
            "rows = torch.from_numpy(self.samples[samples]).to(self.device)\n"
            "inputs = (rows - rows.new_tensor(MEAN)) / rows.new_tensor(STD)",
            constants=scaling.script_constants(),
        )


def _parse_row(row: list[str], columns: list[int], mark: str) -> Sized:
    try:
        values = [numbers.parse_number(row[column], mark) for column in columns]
    except (ValueError, IndexError):
        raise BadSample("a value is missing, or is not a number") from None
    if not all(math.fabs(value) < _LARGEST for value in values):
        raise BadSample("a value is missing")
    return np.array(values, np.float32), ()
