"""Per-sample gradients."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call, grad, vmap
from torch.utils._pytree import tree_leaves, tree_map

from workbench_core.backend.data.batch import Batch, MicroBatch
from workbench_core.backend.data.input_group import InputGroup, ModelInputs
from workbench_core.backend.probes.eager_pass import evaluating, first_samples, leaving_no_trace
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.errors import RunFailed, first_line
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.records import row

_VMAP_ERRORS = (RuntimeError, NotImplementedError, TypeError, ValueError, RunFailed)
_MOST_VALUES = 2**25
"""How many gradient values may be in memory at once."""
_TABLE_ROWS = 50


class PerSampleGradients(Trick[trick_options.PerSampleGradients]):
    """Measures the norm of each sample's own gradient, for many samples at once with `vmap`."""

    def unsupported_reason(self) -> str | None:
        form = self.task.schema.input_form
        if form is not None and not form.has_rows:
            return "The collate function joins the samples, so they cannot be taken one at a time."
        if not self.is_on:
            return None  # The dry run is slow, so it waits until the trick is switched on.
        (inputs,) = self.task.example("main")
        device = self.train_state.parameters()[0].device
        inputs = inputs.to(device)
        models = self.train_state.models.values()
        try:
            with leaving_no_trace(models, device), evaluating(models):
                self._norms({"inputs": inputs, "targets": self._made_up_targets(inputs)})
        except _VMAP_ERRORS as error:
            return _cannot_run(error)
        return None

    def code(self) -> Code:
        loss = self.task.script_parts().mean_loss("outputs", "target[None]")
        head = self.train_state.head
        one_sample, all_samples = "sample[None]", "inputs"
        if (form := self.task.schema.input_form) and form.grouped:
            one_sample = "inputs.with_tensors([each[None] for each in sample], 1)"
            all_samples = "inputs.tensors"
        definition = Snippet(
            "def per_sample_norms(model, inputs, targets):\n"
            "    def loss_of(weights, sample, target):\n"
            f"        outputs = torch.func.functional_call(model, weights, {one_sample}){head}\n"
            f"        return {loss.lines}\n"
            "\n"
            "    model = copy.deepcopy(model).eval()  # BatchNorm would tie the samples together.\n"
            "    weights = {name: p.detach() for name, p in model.named_parameters()}\n"
            "    gradients_of = torch.vmap(torch.func.grad(loss_of), (None, 0, 0))\n"
            f"    gradients = gradients_of(weights, {all_samples}, targets).values()\n"
            "    return sum(gradient.flatten(1).square().sum(1) for gradient in gradients).sqrt()",
            imports=("import copy",),
            includes=(loss,),
        )
        samples = self.options.samples
        probe = Snippet(
            f"if step % {self.options.every} == 0:\n"
            f"    print(per_sample_norms(model, inputs[:{samples}], targets[:{samples}]))"
        )
        return {"helpers": definition, "batch": probe}

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        has_given_up = "reason" in self.evidence
        if has_given_up or not self.is_due(step, self.options.every):
            return
        batch = first_samples(batches[0].data, self.options.samples)
        models = self.train_state.models.values()
        try:
            with leaving_no_trace(models, self.device), evaluating(models):
                norms = np.array(self._norms(batch).tolist())
        except _VMAP_ERRORS as error:
            self.prove(False, _cannot_run(error))
            return
        self._record(step, batch, norms)

    def _record(self, step: int, batch: Batch, norms: np.ndarray) -> None:
        summary = {"largest": norms.max(), "median": np.median(norms), "smallest": norms.min()}
        for name, value in summary.items():
            self.sink.emit(row(f"sample_gradients/{name}", step, value=value))
        dataset = self.task.dataset
        if self.task.dataset.targets.one_class_each:
            heading = "Label"
            names = [dataset.classes[label] for label in batch["targets"].tolist()]
        else:
            heading = "Sample"
            names = [dataset.store.name(index) for index in batch["samples"].tolist()]
        largest_first = np.argsort(-norms)[:_TABLE_ROWS].tolist()
        self.report(
            "Each sample's gradient norm, with the model in eval mode. The table is of "
            f"step {step:,}.",
            series=[f"sample_gradients/{name}" for name in summary],
            axes=["Step", "Gradient norm"],
            columns=["Place in the batch", heading, "Gradient norm"],
            rows=[[index + 1, names[index], float(norms[index])] for index in largest_first],
        )
        self.prove(True, probes=self.count_so_far("probes") + 1, samples=len(norms))
        for name, value in summary.items():
            self.evidence[f"{name}_norm"] = float(value)

    def _made_up_targets(self, inputs: ModelInputs) -> Tensor:
        """Targets of the right shape and type, taken from the model's own outputs."""
        with torch.no_grad():
            outputs = tree_leaves(self.train_state.models["main"](inputs.clone()))[0]
        return self.task.example_targets(outputs)

    def _norms(self, batch: Batch) -> Tensor:
        models = self.train_state.models
        phase = self.train_state.phases[-1]
        inputs = batch["inputs"]
        trainable = {}
        for name in phase.trains:
            parameters = models[name].named_parameters()
            trainable[name] = {key: p.detach() for key, p in parameters if p.requires_grad}

        def loss_of(weights: dict[str, dict[str, Tensor]], sample: Batch) -> Tensor:
            calls = {
                name: partial(functional_call, model, weights.get(name, {}))
                for name, model in models.items()
            }
            batch_of_one = tree_map(lambda value: value[None], sample)
            if isinstance(inputs, InputGroup):
                batch_of_one["inputs"] = inputs.with_tensors(batch_of_one["inputs"], 1)
            return phase.loss(calls, batch_of_one).sum

        def norm_of(sample: Batch) -> Tensor:
            gradients = tree_leaves(grad(loss_of)(trainable, sample))
            return torch.stack([gradient.square().sum() for gradient in gradients]).sum().sqrt()

        if isinstance(inputs, InputGroup):  # vmap looks inside tuples, but not inside a group.
            batch = {**batch, "inputs": inputs.tensors}
        values_per_sample = sum(weight.numel() for weight in tree_leaves(trainable))
        chunk_size = max(_MOST_VALUES // values_per_sample, 1)
        return vmap(norm_of, randomness="different", chunk_size=chunk_size)(batch).detach()


def _cannot_run(error: Exception) -> str:
    return f"vmap cannot run this model: {first_line(error)}"
