"""A number to predict for each sample."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.affine import Transforms
from workbench_core.backend.data.inputs.base import Details
from workbench_core.backend.data.targets.base import Targets
from workbench_core.backend.data.views import TargetView
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import Snippet


class Values(Targets):
    """The targets of regression. The model sees them standardised, so units do not matter."""

    script_setup = Snippet(
        'self.values = torch.from_numpy(arrays["values"]).to(device)  # They are standardised.'
    )
    script_batch = Snippet("targets = self.values[samples]")

    def __init__(self, name: str, values: np.ndarray) -> None:
        """`name` is that of the table's column."""
        super().__init__(len(values), digest=hashlib.sha256(values.tobytes()).digest())
        self.name = name
        self.values = values

    @property
    def amounts(self) -> np.ndarray:
        return self.values

    def join(self, parts: Sequence[Targets]) -> "Values":
        tables = [part for part in parts if isinstance(part, Values)]
        if others := [part.name for part in tables if part.name != self.name]:
            raise InputError(
                f"One source has '{self.name}' to predict, and another '{others[0]}'. Set "
                "data.label_column to a column that all have.",
                "data.label_column",
            )
        return Values(self.name, np.concatenate([part.values for part in tables]))

    def prepare(self, train: np.ndarray, shape: tuple[int, ...]) -> Details:
        training = self.values[train]
        if training.min() == training.max():
            raise InputError(
                f"'{self.name}' is {training[0]:g} in every training row, so there is nothing to "
                "predict. Set data.label_column to another column.",
                "data.label_column",
            )
        mean, std = self._statistics(training)
        self._standardised = ((self.values - mean) / std).astype(np.float32)[:, None]
        return {"target": {"name": self.name, "mean": mean, "std": std}}

    def _statistics(self, training: np.ndarray) -> tuple[float, float]:
        """The mean and the standard deviation that the values are standardised by."""
        return float(training.mean()), float(training.std())

    def pair(
        self, inputs: Tensor, samples: np.ndarray, transforms: Transforms
    ) -> tuple[Tensor, Tensor]:
        return inputs, torch.from_numpy(self._standardised[samples])

    def stacked(self) -> np.ndarray:
        return self._standardised

    def view(self, index: int) -> TargetView:
        return TargetView(caption=f"{self.values[index]:.10g}")

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        return {"values": self._standardised}
