"""Language modelling: predicting each next token of a text."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.tasks.base import (
    Loss,
    Models,
    Tally,
    Task,
    TaskPrediction,
    ValidationOutput,
)
from workbench_core.backend.tasks.metrics import FromTotals, Metric
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import IMPORT_F, Snippet


class LanguageModel(Task):
    """Trains a model to give, at each position, the logits of the token that comes next."""

    columns = ("prompt", "text")
    own_hooks = ()
    activation = "softmax"

    @property
    def context(self) -> int:
        """The most tokens that the model sees at once."""
        return int(self.schema.details["context"])

    def outputs(self, model: str) -> int:
        return int(self.schema.details["vocabulary_size"])

    def sizes(self) -> dict[str, int]:
        return {"vocabulary_size": self.outputs("main"), "context": self.context}

    def example(self, model: str) -> tuple[Any, ...]:
        generator = torch.Generator().manual_seed(0)
        return (torch.randint(self.outputs(model), (2, self.context), generator=generator),)

    def example_targets(self, outputs: Tensor) -> Tensor:
        return outputs.argmax(dim=-1)

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        if len(shape) != 2 or shape[0] != self.context or shape[1] < self.outputs(model):
            raise InputError("The model must give a score for each token at each position.")

    def loss(self, models: Models, batch: Batch) -> Loss:
        logits = models["main"](batch["inputs"]).flatten(0, 1)
        targets = batch["targets"].flatten()
        total = self.objective.cross_entropy(logits, targets)
        tokens = (targets != IGNORED).sum()
        accuracy = Tally((logits.detach().argmax(dim=1) == targets).sum(), tokens)
        return Loss(total / self.context, tokens / self.context, {"token_accuracy": accuracy})

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        logits, targets = models["main"](batch["inputs"]), batch["targets"]
        losses = functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
        tokens = (targets != IGNORED).sum(dim=1)
        loss = Tally(losses.view(targets.shape).sum(dim=1), tokens)
        accuracy = Tally((logits.argmax(dim=2) == targets).sum(dim=1), tokens)
        totals = torch.stack([loss.sum, tokens.float()], dim=1).cpu().double().numpy()
        return ValidationOutput({"loss": loss, "token_accuracy": accuracy}, totals)

    def compute_metrics(self, raw: list[np.ndarray]) -> dict[str, Metric]:
        terms = np.concatenate(raw)
        return {"perplexity": FromTotals(terms, lambda sums: np.exp(sums[:, 0] / sums[:, 1]))}

    def predict(
        self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]
    ) -> list[TaskPrediction]:
        raise InputError("A language model takes a prompt.")

    def script_parts(self) -> ScriptParts:
        flattened = "{outputs}.flatten(0, 1), {targets}.flatten()"
        score = "F.cross_entropy(logits.flatten(0, 1), targets.flatten()) * len(inputs)"
        return ScriptParts(
            about="a language model",
            loss=f"F.cross_entropy({flattened}{{arguments}})",
            scores={"loss": Snippet(score, (IMPORT_F,))},
        )
