"""Weighs each sample's loss by its class."""

from functools import cached_property

import numpy as np
import torch

from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.errors import InputError
from workbench_core.spec.catalog import trick_options as declared


class ClassWeights(Trick[declared.ClassWeights]):
    @cached_property
    def weights(self) -> list[float]:
        dataset, given = self.task.dataset, self.options.weights
        counts = dataset.targets.class_counts(dataset.train)
        if given == "balanced":  # A class with no samples still has a share of smoothed labels.
            even = counts.sum() / np.count_nonzero(counts)
            return [round(float(even / count), 6) if count else 1.0 for count in counts]
        if len(given) != len(counts) or not counts @ given:
            raise InputError(
                f"{self.key}.weights needs {len(counts)} numbers, one for each class, and not all "
                f"0. It has {len(given)}.",
                f"{self.key}.weights",
            )
        return list(given)

    def unsupported_reason(self) -> str | None:
        if len(set(self.weights)) == 1:
            return (
                "All classes weigh the same"
                + ", as the data is balanced" * (self.options.weights == "balanced")
                + "."
            )
        return None

    def code(self) -> Code:
        weight = "class_weights[data.labels[samples]].sum() or 1"
        weight = self.task.script_parts().weight if self.task.dataset.targets.spatial else weight
        return {
            "setup": f"class_weights = torch.tensor({self.weights}, device=device)",
            "loss_arguments": "weight=class_weights",
            "weight": f"weight = {weight}",
        }

    def apply(self) -> None:
        self.task.objective.class_weights = torch.tensor(self.weights, device=self.device)

    def before_update(self, phase: Phase, loss: Tally) -> None:
        if not self.evidence:
            classes = self.task.dataset.classes
            ends = (int(np.argmin(self.weights)), int(np.argmax(self.weights)))
            lightest, heaviest = ({classes[index]: self.weights[index]} for index in ends)
            self.prove(
                True, lightest=lightest, heaviest=heaviest, weight_of_first_step=float(loss.weight)
            )
