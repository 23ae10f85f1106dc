"""Text classification: one class for each text, trained with cross-entropy."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.inputs.base import Inputs, SavedInputs
from workbench_core.backend.data.reader import reader_of
from workbench_core.backend.tasks.base import Models, Tables, TaskPrediction
from workbench_core.backend.tasks.classification import PREVIEW_COUNT, Classification
from workbench_core.backend.tasks.heads import as_heads
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.formatting import excerpt
from workbench_core.spec.experiment.nodes import Node
from workbench_core.store.hdf5_values import text_column

_TRIAL_LENGTH = 16
"""The longest text that is tried, with and without padding, before training."""
_PADDING_TOLERANCE = 1e-3
"""How far rounding may move the logits of a padded text, as a share of the largest."""


class TextClassification(Classification):
    """The model takes token ids, batch x length, which are padded on the right."""

    columns = ("text", "label", "confidence")
    has_decision_boundary = False
    takes_any_length = True
    batches_vary_in_length = True

    @property
    def padding_id(self) -> int:
        return int(self.schema.details["padding_id"])

    @cached_property
    def _inputs(self) -> Inputs:
        """What turns ids back into text. It needs no training data."""
        saved = SavedInputs(self.schema.shape, [], self.schema.details)
        return reader_of(self.experiment.task).restore_inputs(saved)

    def sizes(self) -> dict[str, int]:
        names = ("vocabulary_size", "context", "padding_id")
        return {name: int(self.schema.details[name]) for name in names}

    def example(self, model: str) -> tuple[Any, ...]:
        """Two texts that fill the context, without padding."""
        generator = torch.Generator().manual_seed(0)
        size = (2, *self.input_shape(model))
        ids = torch.randint(self.schema.details["vocabulary_size"] - 1, size, generator=generator)
        return (ids + (ids >= self.padding_id),)

    def token_mask(self, inputs: Tensor) -> Tensor:
        return inputs != self.padding_id

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        classes = self.schema.classes
        if len(classes) < 2:
            raise InputError(
                f"The data has only the class '{classes[0]}', and classification needs two. "
                "Name another data.label_column, or the folder that holds the class folders.",
                "data.source",
            )
        if shape != (len(classes),):
            raise InputError(
                f"The model's output has shape {shape}, but the data has {len(classes)} classes. "
                'End it with a masked_pool and a linear node whose out_features is "classes".',
                "model",
            )

    def head_for(self, model: str, shape: tuple[int, ...], last: Node) -> Fix | None:
        # The usual fix flattens a sequence, which would tie the model to one length.
        return super().head_for(model, shape, last) if len(shape) == 1 else None

    def check_models(self, models: Mapping[str, nn.Module]) -> list[str]:
        """Tries two texts with and without padding."""
        model = models["main"]
        for module in model.modules():
            module.training = False
        padded = self.example("main")[0][:, :_TRIAL_LENGTH].clone()
        length = max(padded.shape[1] // 2, 1)
        padded[:, length:] = self.padding_id
        try:
            plain_logits = as_heads(model(padded[:, :length].clone()))[0]
            padded_logits = as_heads(model(padded))[0]
        except Exception as error:  # The model's own code may raise anything.
            raise InputError(
                f"Batches of texts differ in length, and the model fails on one of {length} tokens "
                f"({first_line(error).rstrip('.')}). Pool the tokens with a masked_pool, and do "
                "not flatten them.",
                "model",
            ) from None
        difference = (padded_logits - plain_logits).abs().max()
        if difference > _PADDING_TOLERANCE * plain_logits.abs().max():
            return [
                "Padding changes this model's output, so a text's prediction depends on the others "
                "in its batch. Give a padding_mask to each transformer block, and pool with a "
                f"masked_pool. In a class of your own, ignore the id {self.padding_id}."
            ]
        return []

    def preview(self, models: Models, batch: Batch, outputs: Tensor) -> Tables:
        rows = batch["inputs"][:PREVIEW_COUNT].cpu().numpy()
        texts = text_column(excerpt(self._text_of(ids)) for ids in rows)
        return {"texts": {"text": texts, **self.previewed_classes(batch, outputs)}}

    def predict(
        self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]
    ) -> list[TaskPrediction]:
        predictions = []
        for ids, found in zip(inputs.numpy(), super().predict(models, inputs, sizes), strict=True):
            text = self._text_of(ids)
            rows = [(text, *row) for row in found.rows]
            predictions.append(replace(found, rows=rows, lines=[excerpt(text), *found.lines]))
        return predictions

    def with_text(self, prediction: TaskPrediction, text: str) -> TaskPrediction:
        rows = [(text, *row[1:]) for row in prediction.rows]
        return replace(prediction, rows=rows, lines=[excerpt(text), *prediction.lines[1:]])

    def caption_titles(self) -> list[str]:
        return ["Text", *super().caption_titles()]

    def script_parts(self) -> ScriptParts:
        return replace(super().script_parts(), about="a text classifier")

    def _text_of(self, ids: np.ndarray) -> str:
        """The text as the model saw it, which may be cut short and have unknown words."""
        return self._inputs.view(ids).cells[0].text
