"""Validation in inference mode."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet


class InferenceMode(Trick[Options]):
    """Validates under `inference_mode`, which unlike `no_grad` also skips version counters."""

    def unsupported_reason(self) -> str | None:
        if not len(self.task.dataset.val):
            return "There is no validation split. Raise data.validation."
        return None

    def code(self) -> Code:
        return {"no_grad": Snippet("with torch.inference_mode():")}

    def short_code(self) -> ShortCode:
        return ShortCode({"no_grad": Snippet("@torch.inference_mode()")})

    def apply(self) -> None:
        self.train_state.no_grad = self._inference_mode

    @contextmanager
    def _inference_mode(self) -> Iterator[None]:
        with torch.inference_mode():
            self.prove(torch.empty(0).is_inference(), batches=self.count_so_far("batches") + 1)
            yield
