"""Records each layer's activations and gradients as histograms, every so many steps."""

from collections.abc import Sequence
from typing import Any

from workbench_core.catalog import tricks as declared
from workbench_core.data.batch import MicroBatch
from workbench_core.experiment.records import Fact, row
from workbench_core.probes.eager_pass import first_samples, probe_phase
from workbench_core.tricks.base import Place, Trick


class Histograms(Trick[declared.Histograms]):
    def code(self) -> dict[Place, str]:
        return {
            "model": "histograms = {}\n"
            "def record(layer, inputs, output):\n"
            "    histograms[layer] = output.detach().float().histc(48)\n"
            "for layer in model.children():\n"
            "    layer.register_forward_hook(record)"
        }

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if step > 1 and step % self.options.every:
            return
        rig, batch = self.rig, first_samples(batches[0].data, self.options.samples)
        rows: dict[str, dict[str, Any]] = {}
        for phase in rig.phases:
            rows |= probe_phase(rig.models, phase, batch, rig.autocast, rig.scaler.get_scale())
        for name, values in rows.items():
            self.outlet.emit(row(f"histograms/{name}", step, **values))
        layers = [name.split("/")[1] for name in rows if name.startswith("activations/")]
        self.outlet.emit(Fact("layers", layers))
        self.effective = bool(layers)
        self.evidence = {"layers": len(layers), "probes": self.evidence.get("probes", 0) + 1}
