"""Signals of one or more channels, such as an ECG's leads, as a model's input."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from pydantic import JsonValue
from torch import Tensor

from workbench_core.backend.data.augment_plan import AugmentPlan
from workbench_core.backend.data.inputs.base import (
    BatchWriter,
    Inputs,
    SavedInputs,
    TrainingSamples,
)
from workbench_core.backend.data.scaling import Scaling, measure
from workbench_core.backend.data.views import InputView
from workbench_core.spec.catalog.augmentations import Operation
from workbench_core.spec.catalog.snippets import Snippet

_MEASURED_VALUES = 2**22
_FEWEST_MEASURED = 16


@dataclass(frozen=True, kw_only=True)
class Signals(Inputs):
    """Channels x steps in float32. Each channel is standardised by the training split."""

    @property
    def noun(self) -> str:
        return f"signals of {self.shape[0]}x{self.shape[1]} (channels by steps)"

    @classmethod
    def restore(cls, saved: SavedInputs) -> Self | None:
        return cls(shape=saved.shape) if len(saved.shape) == 2 else None

    def find_scaling(
        self, operations: tuple[Operation, ...], training_samples: TrainingSamples
    ) -> Scaling:
        channels, steps = self.shape
        samples = training_samples(max(_MEASURED_VALUES // (channels * steps), _FEWEST_MEASURED))
        return measure((sample.T for sample in samples), channels)

    def batch_writer(self, scaling: Scaling | None, example: Tensor) -> BatchWriter:
        assert scaling is not None
        mean, std = (example.new_tensor(values)[:, None] for values in scaling)
        return lambda signals, out: torch.div(signals - mean, std, out=out)

    def notes(self) -> Iterator[str]:
        yield f"The samples are {self.noun}. Each channel is standardised by the training split."

    def view(self, sample: np.ndarray) -> InputView:
        return InputView(signal=sample)

    @property
    def audited_channels(self) -> int:
        return self.shape[0]

    def audited_values(self, sample: np.ndarray) -> np.ndarray:
        return sample.T.astype(np.float64)

    def describe(self) -> dict[str, JsonValue]:
        return {"axes": ["channels", "steps"]}

    def script_batch(self, plan: AugmentPlan, scaling: Scaling | None, from_files: bool) -> Snippet:
        assert scaling is not None
        return Snippet(
            "signals = torch.from_numpy(self.samples[samples]).to(self.device)\n"
            "mean, std = signals.new_tensor(MEAN), signals.new_tensor(STD)\n"
            "inputs = (signals - mean[:, None]) / std[:, None]",
            constants=scaling.script_constants(),
        )
