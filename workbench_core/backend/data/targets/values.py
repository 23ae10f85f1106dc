"""A number for each sample. Models see it standardised, so its units do not matter."""

import hashlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.targets.base import Moves, Targets
from workbench_core.errors import InputError


class Values(Targets):
    script_setup = 'self.values = torch.from_numpy(arrays["values"]).to(device)  # Standardised.'
    script_batch = "targets = self.values[samples]"

    def __init__(self, name: str, values: np.ndarray) -> None:
        self.name, self.values = name, values
        self.digest = hashlib.sha256(values.tobytes()).digest()

    def settle(self, train: np.ndarray, shape: tuple[int, ...]) -> dict[str, Any]:
        seen = self.values[train]
        if seen.min() == seen.max():
            raise InputError(
                f"'{self.name}' is {seen[0]:g} in every training row, so there is nothing to "
                "predict. Set data.label_column to another column.",
                "data.label_column",
            )
        mean, std = float(seen.mean()), float(seen.std())
        self._standard = ((self.values - mean) / std).astype(np.float32)[:, None]
        return {"target": {"name": self.name, "mean": mean, "std": std}}

    def batch(self, inputs: Tensor, samples: np.ndarray, moves: Moves) -> Batch:
        return {"inputs": inputs, "targets": torch.from_numpy(self._standard[samples])}

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        return {"values": self._standard}
