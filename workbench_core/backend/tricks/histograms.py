"""Records each layer's activations and gradients as histograms, every so many steps."""

from collections.abc import Sequence
from typing import Any

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import first_samples, probe_phase
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options as declared
from workbench_core.spec.experiment.records import Fact, row


class Histograms(Trick[declared.Histograms]):
    def code(self) -> Code:
        return {
            "helpers": "def histograms_of(model, inputs):\n"
            '    """From a copy: hooks on the model itself would change a compiled graph."""\n'
            "    found, twin = {}, copy.deepcopy(model).eval()\n\n"
            "    def record(name, layer, inputs, output):\n"
            "        if isinstance(output, Tensor):\n"
            "            found[name] = output.float().cpu().nan_to_num(0, 0, 0).histc(48)\n\n"
            "    for name, layer in twin.named_modules():\n"
            "        layer.register_forward_hook(partial(record, name))\n"
            "    with torch.no_grad():\n"
            "        twin(inputs.clone())\n"
            "    return found",
            "setup": "histograms = {}",
            "batch": f"if step == 1 or step % {self.options.every} == 0:\n"
            f"    histograms[step] = histograms_of(model, inputs[:{self.options.samples}])",
        }

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence and step % self.options.every:
            return
        train_state, batch = self.train_state, first_samples(batches[0].data, self.options.samples)
        rows: dict[str, dict[str, Any]] = {}
        for phase in train_state.phases:
            rows |= probe_phase(
                train_state.models,
                phase,
                batch,
                train_state.autocast,
                train_state.scaler.get_scale(),
            )
        for name, values in rows.items():
            self.sink.emit(row(f"histograms/{name}", step, **values))
        layers = [name.split("/")[1] for name in rows if name.startswith("activations/")]
        self.sink.emit(Fact("layers", layers))
        self.prove(
            layers, "No layer puts out floats.", layers=len(layers), probes=self.count("probes")
        )
