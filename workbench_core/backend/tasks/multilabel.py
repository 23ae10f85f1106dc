"""Multi-label classification: a yes or a no for each label, trained with binary cross-entropy."""

import json
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.targets.tags import name_tags
from workbench_core.backend.tasks.base import (
    Loss,
    Models,
    Tables,
    Task,
    TaskPrediction,
    ValidationOutput,
    tallied,
)
from workbench_core.backend.tasks.cells import Rounded
from workbench_core.backend.tasks.classification import PREVIEW_COUNT, TOP_CLASSES
from workbench_core.backend.tasks.drawing import batch_table, to_pictures
from workbench_core.backend.tasks.heads import as_heads, linear_head
from workbench_core.backend.tasks.inspection import Results, SampleRanking
from workbench_core.backend.tasks.metrics import Metric
from workbench_core.backend.tasks.schema import Schema
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.backend.tasks.tag_metrics import MacroF1, MeanAveragePrecision, micro_f1
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.nodes import Node
from workbench_core.spec.protocol.curves import Curves
from workbench_core.studies.evaluation.curves import label_curves
from workbench_core.studies.evaluation.labels import LabelScores, score_labels

_TAKEN_COLUMNS = ("path", "id", "tags")


def binary_cross_entropy(
    logits: Tensor,
    targets: Tensor,
    weight: Tensor | None = None,
    label_smoothing: float = 0.0,
    gamma: float = 0.0,
) -> Tensor:
    """Each sample's mean loss over the labels. `weight` is what PyTorch calls `pos_weight`.

    Smoothing comes before weighing, or a large weight would turn smoothed negatives positive.
    A `gamma` above 0 makes it the focal loss.
    """
    cost_of_yes = functional.softplus(-logits.float())
    cost_of_no = functional.softplus(logits.float())
    if gamma:  # The exponential of minus one answer's cost is the probability of that answer.
        focus_on_yes, focus_on_no = (-gamma * cost_of_no).exp(), (-gamma * cost_of_yes).exp()
        cost_of_yes, cost_of_no = focus_on_yes * cost_of_yes, focus_on_no * cost_of_no
    if_present = cost_of_yes + label_smoothing / 2 * (cost_of_no - cost_of_yes)
    if_absent = cost_of_no + label_smoothing / 2 * (cost_of_yes - cost_of_no)
    if weight is not None:
        if_present = weight * if_present
    return (targets * if_present + (1 - targets) * if_absent).mean(dim=1)


class _Scored(NamedTuple):
    """Some validation samples, with a row for each and a column for each label."""

    tags: np.ndarray
    logits: np.ndarray


class Multilabel(Task):
    """A label is predicted where its probability is above a half, and so its logit above 0."""

    accepts_several_outputs = True
    activation = "sigmoid"
    weighs_positives = True
    legend = "The true tags, and below them the predicted ones."

    def __init__(
        self, experiment: Experiment, schema: Schema, preprocessing: Preprocessing | None = None
    ) -> None:
        super().__init__(experiment, schema, preprocessing)
        self.columns = ("tags", *map(_probability_column, schema.classes))

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        count = len(self.schema.classes)
        if shape != (count,):
            raise InputError(
                f"The model's output has shape {shape}, but the data has {count} labels. "
                'End it with a flatten and a linear node whose out_features is "classes".',
                "model",
            )

    def head_for(self, model: str, shape: tuple[int, ...], last: Node) -> Fix | None:
        return linear_head(shape, last, "classes")

    def loss(self, models: Models, batch: Batch) -> Loss:
        heads = as_heads(models["main"](batch["inputs"]))
        # A mixed batch has `soft_targets`. Its `targets` are then the dominant samples' tags.
        targets = batch["soft_targets" if "soft_targets" in batch else "targets"]
        total = torch.stack([self._training_losses(head, targets).sum() for head in heads]).mean()
        logits = heads[0].detach()
        metrics = self.objective.own_metrics(logits, batch["targets"])
        return Loss(total, len(targets), tallied(metrics), logits)

    def _training_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        objective = self.objective
        if objective.loss is not None:
            return objective.loss(logits, targets)
        return binary_cross_entropy(
            logits, targets, objective.class_weights, objective.smoothing, objective.gamma
        )

    def example_targets(self, outputs: Tensor) -> Tensor:
        return (outputs > 0).float()

    def smoothed_target(self, device: torch.device) -> Tensor:
        """At a zero logit, the gradient of binary cross-entropy is a half minus the target."""
        logits = torch.zeros(2, 1, device=device, requires_grad=True)
        absent_and_present = torch.tensor([[0.0], [1.0]], device=device)
        smoothing = self.objective.smoothing
        binary_cross_entropy(logits, absent_and_present, label_smoothing=smoothing).sum().backward()
        assert logits.grad is not None
        return 0.5 - logits.grad[:, 0]

    def preview(self, models: Models, batch: Batch, outputs: Tensor) -> Tables:
        if not self.dataset.inputs.has_image_axes:
            return {}
        classes = self.schema.classes
        tags = (batch["targets"][:PREVIEW_COUNT] > 0.5).cpu().numpy()
        predictions = (outputs[:PREVIEW_COUNT] > 0).cpu().numpy()
        captions = []
        for true, predicted in zip(tags, predictions, strict=True):
            mark = "✓" if np.array_equal(true, predicted) else "✗"
            captions.append(f"{name_tags(classes, true)}\n{mark} {name_tags(classes, predicted)}")
        pictures = to_pictures(self.schema.unscaled(batch["inputs"][:PREVIEW_COUNT]))
        return batch_table(pictures, captions)

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        logits = as_heads(models["main"](batch["inputs"]))[0].float()
        targets = batch["targets"]
        means = {"loss": binary_cross_entropy(logits, targets)}
        means |= self.objective.own_metrics(logits, targets)
        return ValidationOutput(means, _Scored(targets.bool().cpu().numpy(), logits.cpu().numpy()))

    def compute_metrics(self, raw: list[_Scored]) -> dict[str, Metric]:
        scored = _joined(raw)
        return {
            "map": MeanAveragePrecision(*scored),
            "macro_f1": MacroF1(*scored),
            "micro_f1": micro_f1(*scored),
        }

    def label_scores(self, raw: list[_Scored], groups: np.ndarray) -> LabelScores:
        return score_labels(self.schema.classes, *_joined(raw), groups)

    def curves(self, results: Results) -> Curves:
        return label_curves(self.schema.classes, *_joined(results.raw))

    def rank_samples(self, results: Results) -> SampleRanking:
        losses = results.metrics["loss"].values(results.rows)
        return SampleRanking("Loss", losses, higher_is_better=False)

    def caption_titles(self) -> list[str]:
        return ["Tags", "Likeliest labels"]

    def predict(
        self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]
    ) -> list[TaskPrediction]:
        classes = self.schema.classes
        logits = as_heads(models["main"](inputs))[0]
        predictions = []
        for present, probabilities in zip(
            logits.numpy() > 0, logits.sigmoid().numpy(), strict=True
        ):
            row = (self._tag_cell(present), *(Rounded(each, 6) for each in probabilities))
            top = np.argsort(-probabilities, kind="stable")[:TOP_CLASSES]
            likeliest = ", ".join(f"{probabilities[i]:.0%} {classes[i]}" for i in top)
            lines = [name_tags(classes, present), likeliest]
            predictions.append(TaskPrediction([row], lines, probabilities=probabilities))
        return predictions

    def _tag_cell(self, present: np.ndarray) -> str:
        """The tags with bars between them, or as a JSON list if a label's name holds a bar."""
        classes = self.schema.classes
        tags = [classes[index] for index in np.flatnonzero(present)]
        if any("|" in name for name in classes):
            return json.dumps(tags, ensure_ascii=False)
        return "|".join(tags)

    def script_parts(self) -> ScriptParts:
        losses = "binary_cross_entropy({outputs}, {targets}{arguments})"
        helpers = (binary_cross_entropy,)
        return ScriptParts(
            about="a multi-label classifier",
            loss=f"{losses}.mean()",
            summed_loss=f"{losses}.sum()",
            loss_imports=(),
            loss_helpers=helpers,
            scores={"loss": Snippet("binary_cross_entropy(logits, targets)", helpers=helpers)},
        )


def _joined(raw: list[_Scored]) -> _Scored:
    tags, logits = zip(*raw, strict=True)
    return _Scored(np.concatenate(tags), np.concatenate(logits))


def _probability_column(label: str) -> str:
    return f"{label} (probability)" if label in _TAKEN_COLUMNS else label
