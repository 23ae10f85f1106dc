"""Distillation from an earlier run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from shlex import quote
from typing import Any, TypedDict

from torch import Tensor

from workbench_core.backend.data.batch import Batch, MicroBatch
from workbench_core.backend.probes.tensor_memory import held_bytes
from workbench_core.backend.tasks.base import Loss, Models, tallied
from workbench_core.backend.tasks.heads import as_heads
from workbench_core.backend.tasks.schema import Schema
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.layer_probes import probe_loss
from workbench_core.backend.tricks.teacher import Teacher, divergence
from workbench_core.backend.tricks.teacher_run import TeacherRun
from workbench_core.errors import InputError
from workbench_core.spec.catalog import recipe_options
from workbench_core.spec.catalog.snippets import Snippet

_TAUGHT = "teacher_logits"
"""The key under which a batch holds the teacher's answers."""
_METRIC = "teacher_divergence"
_EXPORTED_TEACHER = "teacher.pt2"


class DistillationState(TypedDict):
    """Which teacher the run has had, so that resuming notices if its file has changed."""

    file_name: str
    fingerprint: str


class Distillation(Trick[recipe_options.Distillation, DistillationState]):
    """Trains towards an earlier run's answers as well as the labels. Validation is unchanged."""

    @cached_property
    def run(self) -> TeacherRun:
        return TeacherRun(Path(self.options.teacher), self.task, f"{self.key}.teacher")

    def unsupported_reason(self) -> str | None:
        form = self.task.schema.input_form
        if form is not None and form.grouped:
            return f"A teacher gets one tensor, and this data has {', '.join(form.labels)}."
        if self.options.weight == 0:
            return "With a weight of 0, the teacher has no say."
        if self.options.teacher:
            _ = self.run  # It raises if that run cannot teach this one.
        elif self.is_on:
            return f"It has no teacher. Name an earlier run's .h5 file in {self.key}.teacher."
        return None

    def warning(self) -> str | None:
        if not self.options.teacher or not (seen := self.run.validation_samples_seen()):
            return None
        return (
            f"The teacher trained on {seen:,} of this run's {len(self.task.dataset.val):,} "
            "validation samples, so the scores will look better than they are. Give both runs the "
            "same data.split_seed and data.validation."
        )

    def code(self) -> Code:
        arguments = "    ...,\n"
        if self.options.teacher:
            arguments = "".join(f"    {k}={v!r},\n" for k, v in self._teacher_arguments().items())
        logits = "heads[0]" if self.train_state.head else "logits"
        options, multilabel = self.options, self.task.weighs_positives
        setup = Snippet(
            f'exported = torch.export.load(Path(__file__).with_name("{_EXPORTED_TEACHER}"))\n'
            f"teacher = Teacher(\n    exported.module(),\n{arguments}).to(device)",
            helpers=(Teacher,),
        )
        added = Snippet(
            f"divergences = divergence({logits}, teacher(inputs), {options.temperature}, "
            f"multilabel={multilabel})\n"
            f"added_losses = {options.weight} * divergences\n"
            f"loss = (1 - {options.weight}) * loss",
            helpers=(divergence,),
        )
        return {"setup": setup, "added_loss": added}

    def script_note(self) -> str:
        return (
            f"The script needs the teacher beside it, as {_EXPORTED_TEACHER}. Make that with: "
            f"trickbench export {quote(self.options.teacher)} --to pt2 --out {_EXPORTED_TEACHER}"
        )

    def apply(self) -> None:
        model = self.run.load_model()
        self._fingerprint = self.run.fingerprint(model)
        self._teacher = Teacher(model, **self._teacher_arguments()).to(self.device)
        self.train_state.phases = tuple(
            replace(phase, loss=partial(self._loss, phase.loss))
            for phase in self.train_state.phases
        )

    def start(self, total_steps: int) -> None:
        weights, dataset = self.task.objective.class_weights, self.task.dataset
        if weights is None or self.task.weighs_positives:
            return
        mean = float(weights.cpu().numpy()[dataset.labels[dataset.train]].mean())
        if not 0.8 < mean < 1.25:
            self.sink.warn(
                f"The class weights average {mean:.2g} over the training samples, and the "
                "teacher's part of the loss is divided by that. Scale them to average 1."
            )

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        with self.train_state.autocast():
            for batch in batches:
                batch.data[_TAUGHT] = self._teacher(batch.data["inputs"])
        if not self.evidence and batches[0].size:
            total, samples = probe_loss(self.train_state, batches[0]).metrics[_METRIC]
            if (mean := float(total / samples)) > 0:
                self.prove(True, teacher=self.run.path.name, first_divergence=mean)

    def bytes_held_later(self) -> int:
        """The teacher's weights, which a trial does not find among the run's models."""
        return held_bytes(self._teacher.state_dict().values())

    def state_dict(self) -> DistillationState:
        return {"file_name": self.run.path.name, "fingerprint": self._fingerprint}

    def load_state_dict(self, state: DistillationState) -> None:
        # A file of another name is one that a branch has chosen on purpose.
        if state["file_name"] == self.run.path.name and state["fingerprint"] != self._fingerprint:
            raise InputError(
                f"The teacher {self.run.path} is not the one that this run has learned from so "
                "far. Put that file back as it was, or start a new run.",
                f"{self.key}.teacher",
            )

    def _teacher_arguments(self) -> dict[str, Any]:
        return {
            "shape": self.run.input_shape,
            "classes": self.run.class_order,
            "student_scaling": _scaling_of(self.task.schema),
            "own_scaling": _scaling_of(self.run.schema),
        }

    def _loss(
        self, label_loss: Callable[[Models, Batch], Loss], models: Models, batch: Batch
    ) -> Loss:
        # A batch from outside the steps, such as the rate finder's, has no answers yet.
        taught = batch[_TAUGHT] if _TAUGHT in batch else self._teacher(batch["inputs"])
        outputs = models["main"](batch["inputs"])
        loss = label_loss({"main": lambda _: outputs}, batch)
        logits: Tensor = as_heads(outputs)[0]
        options = self.options
        divergences = divergence(logits, taught, options.temperature, self.task.weighs_positives)
        total = (1 - options.weight) * loss.sum + options.weight * divergences.sum()
        metrics = loss.metrics | tallied({_METRIC: divergences.detach()})
        return replace(loss, sum=total, metrics=metrics)


def _scaling_of(schema: Schema) -> list[list[float]] | None:
    return [schema.scaling["mean"], schema.scaling["std"]] if schema.scaling else None
