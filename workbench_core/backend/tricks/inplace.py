"""In-place activations."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property, partial

import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import first_samples, watch_outputs
from workbench_core.backend.probes.layers import layers_of
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.dry_run import dry_run
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.layer_names import list_names

InplaceActivation = (
    nn.ReLU | nn.LeakyReLU | nn.ELU | nn.SELU | nn.SiLU | nn.Mish | nn.Hardswish | nn.Hardtanh
)
"""The activations that have an `inplace` switch. ReLU6 is a kind of Hardtanh."""


class Inplace(Trick[Options]):
    """Lets activations overwrite their input, wherever a dry run shows that this is safe."""

    @cached_property
    def activations(self) -> dict[str, InplaceActivation]:
        return {
            name: layer
            for name, layer in layers_of(self.train_state.models)
            if isinstance(layer, InplaceActivation)
        }

    @cached_property
    def candidates(self) -> list[str]:
        """The activations that do not work in place yet."""
        return [name for name, layer in self.activations.items() if not layer.inplace]

    @cached_property
    def safe(self) -> list[str]:
        """The candidates that can all work in place without changing any output or gradient."""
        if not self.candidates:
            return []
        return self._safe_among(self.candidates, [], self._dry_run_with([]))

    def unsupported_reason(self) -> str | None:
        if not self.activations:
            return "The model has no activation that can work in place, such as ReLU."
        if not self.candidates:
            return "The model's activations already work in place."
        if not self.safe:
            return "Something else reads the input of each activation, so none may overwrite it."
        return None

    def code(self) -> Code:
        loop = f"for name in {self.safe!r}:\n    model.get_submodule(name).inplace = True"
        return {"model": Snippet(loop)}

    def apply(self) -> None:
        for name in self.safe:
            self.activations[name].inplace = True

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence:
            return
        reused = self._bytes_reused(batches[0])
        self.prove(
            bool(reused),
            "No activation that may work in place was reached.",
            layers_in_place=len(reused),
            bytes_not_allocated=sum(reused.values()),
        )
        if unsafe := [name for name in self.candidates if name not in self.safe]:
            self.evidence["left_alone_as_unsafe"] = list_names(unsafe)

    def _bytes_reused(self, batch: MicroBatch) -> dict[str, int]:
        """For each activation that is seen to overwrite its input, the size of that input."""
        reused = {}

        def record(name: str, layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
            if output.data_ptr() == inputs[0].data_ptr():
                reused[name] = output[0].nbytes * batch.size

        state = self.train_state
        with ExitStack() as hooks:
            for name in self.safe:
                layer = self.activations[name]
                hooks.enter_context(layer.register_forward_hook(partial(record, name)))
            for phase in state.phases:
                with (
                    watch_outputs(state.models, phase, lambda *_: None) as models,
                    state.autocast(),
                ):
                    phase.loss(models, first_samples(batch.data, 2))
        return reused

    def _safe_among(
        self, names: list[str], accepted: list[str], expected: list[Tensor]
    ) -> list[str]:
        """Bisect `names` for those that are safe together with the ones `accepted` so far."""
        try:
            pairs = zip(self._dry_run_with(accepted + names), expected, strict=True)
            if all(torch.allclose(*pair, rtol=1e-4, atol=1e-6) for pair in pairs):
                return names
        except RuntimeError:  # Autograd needed a tensor that was overwritten.
            pass
        if len(names) == 1:
            return []
        middle = len(names) // 2
        first = self._safe_among(names[:middle], accepted, expected)
        second = self._safe_among(names[middle:], accepted + first, expected)
        return first + second

    def _dry_run_with(self, in_place: list[str]) -> list[Tensor]:
        """The results of all models while those activations work in place.

        They are computed on the CPU. On a GPU, even two passes of one model differ by more than
        the tolerance, and a wider one would let small real changes through.
        """
        try:
            for name in in_place:
                self.activations[name].inplace = True
            results = []
            for name, model in self.train_state.models.items():
                example = self.task.example(name)
                results += dry_run(model, example, device=torch.device("cpu")).tensors()
            return results
        finally:
            for name in in_place:
                self.activations[name].inplace = False
