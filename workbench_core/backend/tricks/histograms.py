"""Histograms of activations and gradients."""

import copy
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import first_samples, probe_phase
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.records import Fact, row


def histograms_of(model: nn.Module, inputs: Tensor) -> dict[str, Tensor]:
    """Return a histogram of each layer's output."""
    histograms = {}

    def record(name: str, layer: nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor):
            histograms[name] = output.float().cpu().nan_to_num(0, 0, 0).histc(48)

    model = copy.deepcopy(model).eval()  # Hooks on the model itself would change a compiled graph.
    for name, layer in model.named_modules():
        layer.register_forward_hook(partial(record, name))
    with torch.no_grad():
        model(inputs.clone())
    return histograms


class Histograms(Trick[trick_options.Histograms]):
    """Records each layer's activations and gradients as histograms, every so many steps."""

    def code(self) -> Code:
        form = self.task.schema.input_form
        some = f"inputs[:{self.options.samples}]" if form is None or form.has_rows else "inputs"
        probe = Snippet(
            f"if step == 1 or step % {self.options.every} == 0:\n"
            f"    histograms[step] = histograms_of(model, {some})",
            helpers=(histograms_of,),
        )
        return {"setup": Snippet("histograms = {}"), "batch": probe}

    def short_code(self) -> ShortCode:
        return ShortCode({}, note="Only Trickbench's window can show them.")

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if not self.is_due(step, self.options.every):
            return
        state = self.train_state
        batch = first_samples(batches[0].data, self.options.samples)
        loss_scale = state.scaler.get_scale()
        histograms = {}
        for phase in state.phases:
            histograms.update(probe_phase(state.models, phase, batch, state.autocast, loss_scale))
        for name, columns in histograms.items():
            self.sink.emit(row(f"histograms/{name}", step, **columns))
        layers = [name.split("/")[1] for name in histograms if name.startswith("activations/")]
        self.sink.emit(Fact("layers", layers))
        self.prove(
            bool(layers),
            "No layer puts out floats.",
            layers=len(layers),
            probes=self.count_so_far("probes") + 1,
        )
