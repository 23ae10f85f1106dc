"""Lets activations overwrite their input, wherever a trial shows that nothing else needs it."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import first_samples, layers_of, watch_outputs
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.dry_run import try_out
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.experiment.layer_names import list_names

_CAN = (
    nn.ReLU,
    nn.ReLU6,
    nn.LeakyReLU,
    nn.ELU,
    nn.SELU,
    nn.SiLU,
    nn.Mish,
    nn.Hardswish,
    nn.Hardtanh,
)


class Inplace(Trick[Options]):
    @cached_property
    def activations(self) -> dict[str, Any]:
        return {
            name: layer
            for name, layer in layers_of(self.train_state.models)
            if isinstance(layer, _CAN)
        }

    @cached_property
    def candidates(self) -> list[str]:
        return [name for name, layer in self.activations.items() if not layer.inplace]

    @cached_property
    def safe(self) -> list[str]:
        return self._safe_among(self.candidates, [], self._results([])) if self.candidates else []

    def unsupported_reason(self) -> str | None:
        if not self.activations:
            return "The model has no activation that can work in place, such as ReLU."
        if not self.candidates:
            return "The model's activations already work in place."
        if not self.safe:
            return "Something else reads the input of each activation, so none may overwrite it."
        return None

    def code(self) -> Code:
        return {
            "model": f"for name in {self.safe!r}:\n    model.get_submodule(name).inplace = True"
        }

    def apply(self) -> None:
        for name in self.safe:
            self.activations[name].inplace = True

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence:
            return
        reused: dict[str, int] = {}

        def note(name: str, layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
            if output.data_ptr() == inputs[0].data_ptr():
                reused[name] = output[0].nbytes * batches[0].size

        hooks = [
            self.activations[name].register_forward_hook(partial(note, name)) for name in self.safe
        ]
        for phase in self.train_state.phases:
            with (
                watch_outputs(self.train_state.models, phase, lambda *_: None) as models,
                self.train_state.autocast(),
            ):
                phase.loss(models, first_samples(batches[0].data, 2))
        for hook in hooks:
            hook.remove()
        why = "No activation that may work in place was reached."
        self.prove(
            reused, why, layers_in_place=len(reused), bytes_not_allocated=sum(reused.values())
        )
        if unsafe := [name for name in self.candidates if name not in self.safe]:
            self.evidence["left_alone_as_unsafe"] = list_names(unsafe)

    def _safe_among(self, names: list[str], known: list[str], expected: list[Tensor]) -> list[str]:
        """All at once, else each half in turn."""
        try:
            pairs = zip(self._results(known + names), expected, strict=True)
            if all(torch.allclose(*pair, rtol=1e-4, atol=1e-6) for pair in pairs):
                return names
        except RuntimeError:  # Autograd needed what was overwritten.
            pass
        if len(names) == 1:
            return []
        first = self._safe_among(names[: len(names) // 2], known, expected)
        return first + self._safe_among(names[len(names) // 2 :], known + first, expected)

    def _results(self, in_place: list[str]) -> list[Tensor]:
        try:
            for name in in_place:
                self.activations[name].inplace = True
            models = self.train_state.models.items()
            return [t for name, model in models for t in try_out(model, self.task.example(name))]
        finally:
            for name in in_place:
                self.activations[name].inplace = False
