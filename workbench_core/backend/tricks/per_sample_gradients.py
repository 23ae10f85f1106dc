"""Measures how hard each sample pulls on the weights, all at once by `vmap`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call, grad, vmap
from torch.utils._pytree import tree_leaves

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import evaluating, first_samples, forked_rng
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.errors import RunFailed, first_line
from workbench_core.spec.catalog import trick_options as declared
from workbench_core.spec.experiment.records import row

_REFUSALS = (RuntimeError, NotImplementedError, TypeError, ValueError, RunFailed)
_AT_ONCE = 2**25
"""Gradient values held at a time."""


class PerSampleGradients(Trick[declared.PerSampleGradients]):
    def unsupported_reason(self) -> str | None:
        if self.entry.name not in self.task.experiment.tricks:
            return None  # The trial is dear, and waits until the trick is on.
        (inputs,) = self.task.example("main")
        inputs = inputs.to(next(iter(self.train_state.parameters())).device)
        try:
            with forked_rng(inputs.device), evaluating(self.train_state.models.values()):
                self._norms({"inputs": inputs, "targets": self._blank_targets(inputs)})
        except _REFUSALS as error:
            return f"vmap cannot run this model: {first_line(error)}"
        return None

    def code(self) -> Code:
        loss = self.task.script_parts().loss.format("").replace("targets", "y[None]")
        return {
            "helpers": "def per_sample_norms(model, inputs, targets):\n"
            "    def loss_of(weights, x, y):\n"
            "        logits = torch.func.functional_call(model, weights, x[None])"
            f"{self.train_state.head}\n"
            f"        return {loss}\n\n"
            "    model = copy.deepcopy(model).eval()  # BatchNorm would tie the samples together.\n"
            "    weights = {name: p.detach() for name, p in model.named_parameters()}\n"
            "    found = torch.vmap(torch.func.grad(loss_of), (None, 0, 0))(weights, "
            "inputs, targets)\n"
            "    return sum(each.flatten(1).square().sum(1) for each in found.values()).sqrt()",
            "batch": f"if step % {self.options.every} == 0:\n"
            f"    print(per_sample_norms(model, inputs[:{self.options.samples}], "
            f"targets[:{self.options.samples}]))",
        }

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if "reason" in self.evidence or (self.evidence and step % self.options.every):
            return
        batch = first_samples(batches[0].data, self.options.samples)
        try:
            with forked_rng(self.device), evaluating(self.train_state.models.values()):
                norms = np.array(self._norms(batch).tolist())
        except _REFUSALS as error:
            self.prove(False, f"vmap cannot run this model: {first_line(error)}")
            return
        summary = {"largest": norms.max(), "median": np.median(norms), "smallest": norms.min()}
        for name, value in summary.items():
            self.sink.emit(row(f"sample_gradients/{name}", step, value=value))
        labelled, classes = self.task.dataset.targets.one_class_each, self.task.dataset.classes
        names = (
            [classes[i] for i in batch["targets"].tolist()]
            if labelled
            else [self.task.dataset.store.name(i) for i in batch["samples"].tolist()]
        )
        self.report(
            "Each sample's gradient norm, with the model in eval mode. The table is of "
            f"step {step:,}.",
            series=[f"sample_gradients/{name}" for name in summary],
            axes=["Step", "Gradient norm"],
            columns=["Place in the batch", "Label" if labelled else "Sample", "Gradient norm"],
            rows=[[int(i) + 1, names[i], norms[i]] for i in np.argsort(-norms)[:50]],
        )
        figures = {f"{name}_norm": float(value) for name, value in summary.items()}
        self.prove(True, probes=self.count("probes"), samples=len(norms), **figures)

    def _blank_targets(self, inputs: Tensor) -> Tensor:
        with torch.no_grad():
            outputs = tree_leaves(self.train_state.models["main"](inputs.clone()))[0]
        return outputs.argmax(dim=1) if self.task.dataset.classes else outputs

    def _norms(self, batch: dict[str, Any]) -> Tensor:
        models, phase = self.train_state.models, self.train_state.phases[-1]
        trained = {
            name: {key: p.detach() for key, p in models[name].named_parameters() if p.requires_grad}
            for name in phase.trains
        }

        def loss_of(weights: dict[str, dict[str, Tensor]], sample: dict[str, Tensor]) -> Tensor:
            calls = {
                name: partial(functional_call, model, weights.get(name, {}))
                for name, model in models.items()
            }
            return phase.loss(calls, {key: value[None] for key, value in sample.items()}).sum

        def norm_of(sample: dict[str, Tensor]) -> Tensor:
            found = grad(loss_of)(trained, sample)
            return (
                torch.stack([g.square().sum() for each in found.values() for g in each.values()])
                .sum()
                .sqrt()
            )

        size = sum(p.numel() for each in trained.values() for p in each.values())
        return vmap(norm_of, randomness="different", chunk_size=max(_AT_ONCE // size, 1))(
            batch
        ).detach()
