"""Histograms of activations, gradients and weights."""

import copy
import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils.hooks import RemovableHandle

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import first_samples, probe_phase
from workbench_core.backend.probes.parameters import ParameterProbe, parameters_of
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.records import Fact, row

_FEWEST_PROBES = 8
_CLOSEST_PROBES = 5
"""In steps. Left at its default, `every` shrinks this far to give a short run its probes."""
_MOST_PARAMETER_PROBES = 100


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
    """Records each layer's activations, gradients and weights, every so many steps.

    Activations and their gradients come from a pass of their own. The parameters' gradients and
    updates are those of the real step.
    """

    _parameter_probe: ParameterProbe | None = None
    _hook: RemovableHandle | None = None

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

    def start(self, total_steps: int) -> None:
        self._every = self.options.every
        if self._every == trick_options.Histograms().every:
            self._every = min(self._every, max(total_steps // _FEWEST_PROBES, _CLOSEST_PROBES))
        probes = total_steps / self._every
        self._parameters_every = self._every * max(math.ceil(probes / _MOST_PARAMETER_PROBES), 1)
        self._cycle = math.lcm(*(phase.every for phase in self.train_state.phases))
        """Every phase updates its weights in the first of this many steps."""

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.is_due(step, self._every):
            self._probe_layers(step, batches)
        if self.train_state.ranks.is_main and self._parameters_are_due(step):
            self._begin_parameter_probe()

    def after_step(self, step: int) -> None:
        if (probe := self._parameter_probe) is not None:
            self.close()
            for optimizer in self.train_state.optimizers.values():
                probe.after_update(optimizer)  # Only now, so that Lookahead's pull counts too.
            self.sink.emit(probe.rows(step))

    def close(self) -> None:
        if self._hook is not None:
            self._hook.remove()
        self._hook = self._parameter_probe = None

    def _parameters_are_due(self, step: int) -> bool:
        """A probe that falls due waits for the next step in which every phase takes part."""
        if (step - 1) % self._cycle != 0:
            return False
        return step == 1 or step % self._parameters_every < self._cycle

    def _begin_parameter_probe(self) -> None:
        """`before_update` would make every step unscale its gradients, so a hook is used."""
        parameters = parameters_of(self.train_state.models)
        if not parameters:
            return
        probe = self._parameter_probe = ParameterProbe(parameters)

        def measure(optimizer: Optimizer, args: object, kwargs: object) -> None:
            probe.before_update(optimizer)
            probe.read_gradients(optimizer)
            self.train_state.timer.mark(None)  # Or this would count as the update's time.

        self._hook = register_optimizer_step_pre_hook(measure)

    def _probe_layers(self, step: int, batches: Sequence[MicroBatch]) -> None:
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
