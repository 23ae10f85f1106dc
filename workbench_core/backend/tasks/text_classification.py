"""Text classification: one class for each text, trained with cross-entropy."""

from typing import Any

import torch

from workbench_core.backend.tasks.classification import Classification


class TextClassification(Classification):
    """The model takes token ids, batch x length, which are padded on the right."""

    has_decision_boundary = False

    @property
    def padding_id(self) -> int:
        return self.schema.details["padding_id"]

    def sizes(self) -> dict[str, int]:
        names = ("vocabulary_size", "context", "padding_id")
        return {name: self.schema.details[name] for name in names}

    def example(self, model: str) -> tuple[Any, ...]:
        """Two texts that fill the context, without padding."""
        token = (self.padding_id + 1) % self.schema.details["vocabulary_size"]
        return (torch.full((2, *self.input_shape(model)), token),)
