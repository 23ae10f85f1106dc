"""Validates under `inference_mode`, which also skips autograd's version counters."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog.options import Options


class InferenceMode(Trick[Options]):
    def unsupported_reason(self) -> str | None:
        return None if len(self.task.dataset.val) else "There is no validation split."

    def code(self) -> Code:
        return {"no_grad": "with torch.inference_mode():"}

    def apply(self) -> None:
        self.train_state.no_grad = self._inferring

    @contextmanager
    def _inferring(self) -> Iterator[None]:
        with torch.inference_mode():
            self.prove(torch.empty(0).is_inference(), batches=self.count("batches"))
            yield
