"""Class weights."""

from functools import cached_property

import numpy as np
import torch

from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.errors import InputError
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet


class ClassWeights(Trick[trick_options.ClassWeights]):
    """Weighs each term of the loss by its class."""

    @cached_property
    def weights(self) -> list[float]:
        dataset = self.task.dataset
        given = self.options.weights
        if given == "balanced":
            balancing = dataset.targets.balancing_weights(dataset.train)
            return [round(weight, 6) for weight in balancing.tolist()]
        counts = dataset.targets.class_counts(dataset.train)
        if len(given) != len(counts) or counts @ given == 0:
            raise InputError(
                f"{self.key}.weights needs {len(counts)} numbers, one for each class, and not all "
                f"0. It has {len(given)}.",
                f"{self.key}.weights",
            )
        return list(given)

    def unsupported_reason(self) -> str | None:
        neutral = 1 if self.task.weighs_positives else self.weights[0]
        if any(weight != neutral for weight in self.weights):
            return None
        if self.options.weights == "balanced":
            return "All classes weigh the same, as the data is balanced."
        return "All classes weigh the same."

    def code(self) -> Code:
        code: Code = {
            "setup": Snippet(f"class_weights = torch.tensor({self.weights}, device=device)"),
            "loss_arguments": Snippet("weight=class_weights"),
        }
        if not self.task.weighs_positives:
            code["weight"] = Snippet("weight = class_weights[labels].sum() or 1", reads=("labels",))
        return code

    def short_code(self) -> ShortCode:
        code = self.code()
        if code.pop("weight", None) is None:
            return ShortCode(code)
        note = (
            "The loss is PyTorch's weighted mean, which is scaled differently from the run's "
            "where batches are mixed or split."
        )
        return ShortCode(code, note=note)

    def apply(self) -> None:
        self.task.objective.class_weights = torch.tensor(self.weights, device=self.device)

    def before_update(self, phase: Phase, loss: Tally) -> None:
        if self.evidence:
            return
        classes = self.task.dataset.classes
        lightest = int(np.argmin(self.weights))
        heaviest = int(np.argmax(self.weights))
        self.prove(
            True,
            lightest={classes[lightest]: self.weights[lightest]},
            heaviest={classes[heaviest]: self.weights[heaviest]},
            weight_of_first_step=float(loss.weight),
        )
