"""Class weights."""

from functools import cached_property

import numpy as np
import torch

from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.errors import InputError
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet


class ClassWeights(Trick[trick_options.ClassWeights]):
    """Weighs each term of the loss by its class."""

    @cached_property
    def weights(self) -> list[float]:
        dataset = self.task.dataset
        counts = dataset.targets.class_counts(dataset.train)
        given = self.options.weights
        if given == "balanced":
            mean_count = counts.sum() / np.count_nonzero(counts)
            # A class without samples gets 1, because label smoothing still gives it a share.
            return [round(float(mean_count / count), 6) if count else 1.0 for count in counts]
        if len(given) != len(counts) or counts @ given == 0:
            raise InputError(
                f"{self.key}.weights needs {len(counts)} numbers, one for each class, and not all "
                f"0. It has {len(given)}.",
                f"{self.key}.weights",
            )
        return list(given)

    def unsupported_reason(self) -> str | None:
        if len(set(self.weights)) != 1:
            return None
        if self.options.weights == "balanced":
            return "All classes weigh the same, as the data is balanced."
        return "All classes weigh the same."

    def code(self) -> Code:
        return {
            "setup": Snippet(f"class_weights = torch.tensor({self.weights}, device=device)"),
            "loss_arguments": Snippet("weight=class_weights"),
            "weight": Snippet("weight = class_weights[labels].sum() or 1", reads=("labels",)),
        }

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
