"""Records each layer's gradient norm, and scales or clips the gradients of chosen layers."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import nn
from torch.nn.utils import clip_grad_norm_, get_total_norm

from workbench_core.catalog import trick_options as declared
from workbench_core.data.batch import MicroBatch
from workbench_core.experiment.layer_names import matching
from workbench_core.experiment.records import row
from workbench_core.probes.eager_pass import weights_of
from workbench_core.tasks.base import Phase, Tally
from workbench_core.tricks.base import Code, Trick

_CHOSEN = '[p for name, p in model.named_parameters() if fnmatchcase(f"{{name}}.", {pattern!r})]'


class GradientHooks(Trick[declared.GradientHooks]):
    """On the whole gradient: a tensor's hook would see each micro-batch's, still scaled."""

    @cached_property
    def layers(self) -> dict[str, list[nn.Parameter]]:
        return weights_of(self.rig.models)

    @cached_property
    def targets(self) -> dict[str, set[nn.Parameter]]:
        """The parameters behind each pattern."""
        return {
            pattern: {
                p
                for name in matching(pattern, self.layers, f"{self.key}.{kind}")
                for p in self.layers[name]
            }
            for kind in ("scale", "clip")
            for pattern in getattr(self.options, kind)
        }

    def obstacle(self) -> str | None:
        return None if self.targets or self.layers else "The model has no weights."

    def code(self) -> Code:
        lines = [
            f"if step == 1 or step % {self.options.every} == 0:\n"
            "    for name, parameter in model.named_parameters():\n"
            "        if parameter.grad is not None:\n"
            "            gradient_norms[name, step] = parameter.grad.norm().item()"
        ]
        for pattern, factor in self.options.scale.items():
            lines.append(f"chosen = {_CHOSEN.format(pattern=f'{pattern}.*')}")
            lines.append(
                "for parameter in chosen:\n    if parameter.grad is not None:\n"
                f"        parameter.grad *= {factor}"
            )
        for pattern, limit in self.options.clip.items():
            lines.append(f"chosen = {_CHOSEN.format(pattern=f'{pattern}.*')}")
            lines.append(f"nn.utils.clip_grad_norm_(chosen, {limit})")
        return {"setup": "gradient_norms = {}", "gradients": "\n".join(lines)}

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._step = step

    def before_update(self, phase: Phase, loss: Tally) -> None:
        live = [p for p in self.rig.parameters(phase) if p.grad is not None]
        if not self.evidence or self._step % self.options.every == 0:
            self._record(set(live))
        for pattern, factor in self.options.scale.items():
            for parameter in self.targets[pattern].intersection(live):
                parameter.grad.mul_(factor)  # type: ignore[union-attr]
        for pattern, limit in self.options.clip.items():
            clip_grad_norm_([p for p in live if p in self.targets[pattern]], limit)

    def _record(self, live: set[nn.Parameter]) -> None:
        gradients = {
            name: [p.grad for p in parameters if p in live and p.grad is not None]
            for name, parameters in self.layers.items()
        }
        names = [name for name, found in gradients.items() if found]
        values = torch.stack([get_total_norm(gradients[name]) for name in names]).tolist()
        norms = dict(zip(names, values, strict=True))
        for name, norm in norms.items():
            self.outlet.emit(row(f"gradient_norms/{name}", self._step, value=norm))
        self.report(
            "The norm of each layer's gradient, before any scaling or clipping.",
            series=[f"gradient_norms/{name}" for name in self.layers],
            axes=["Step", "Gradient norm"],
        )
        smallest, largest = (
            {name: norms[name]}
            for name in (min(names, key=norms.__getitem__), max(names, key=norms.__getitem__))
        )
        self.prove(True, layers=len(names), smallest_norm=smallest, largest_norm=largest)
        for kind, done in (("scale", "scaled"), ("clip", "clipped")):
            if chosen := {
                p for pattern in getattr(self.options, kind) for p in self.targets[pattern]
            }:
                self.evidence[f"tensors_{done}"] = len(chosen & live)
