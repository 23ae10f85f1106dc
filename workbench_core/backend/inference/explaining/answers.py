"""What can be explained of a model's outputs: each class, or the two directions of a number."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from workbench_core.backend.tasks.base import Task


class Answers(ABC):
    """Reads a task's outputs. `target` is always an index into `names`."""

    unit: str
    """What `strength` is measured in."""

    def __init__(self, names: list[str]) -> None:
        self.names = names

    def predicted(self, outputs: Tensor) -> int:
        """The target that is explained by default, from the outputs for one image."""
        return int(outputs[0].argmax())

    def logit(self, outputs: Tensor, target: int) -> Tensor:
        """What Grad-CAM takes the gradient of, for each sample."""
        return outputs[:, target]

    def strength(self, outputs: Tensor, target: int) -> Tensor:
        """What the other methods watch. Unlike a probability, it moves when the model is sure."""
        return self.logit(outputs, target)

    @abstractmethod
    def probability(self, outputs: Tensor, target: int) -> float | None:
        """That of the target, from the outputs for one image."""


class _OneClass(Answers):
    unit = "log-odds"

    def logit(self, outputs: Tensor, target: int) -> Tensor:
        # A model with one logit has had a constant 0 put before it, which has no gradient.
        if len(self.names) == 2 and not outputs[:, 0].any():
            return self.strength(outputs, target)
        return outputs[:, target]

    def strength(self, outputs: Tensor, target: int) -> Tensor:
        others = torch.cat([outputs[:, :target], outputs[:, target + 1 :]], dim=1)
        return outputs[:, target] - others.logsumexp(dim=1)

    def probability(self, outputs: Tensor, target: int) -> float:
        return float(outputs[0].softmax(dim=0)[target])


class _Labels(Answers):
    unit = "log-odds"

    def probability(self, outputs: Tensor, target: int) -> float:
        return float(outputs[0, target].sigmoid())


class _Number(Answers):
    def __init__(self, name: str, std: float) -> None:
        super().__init__([f"higher {name}", f"lower {name}"])
        self.unit = name
        self._std = std

    def predicted(self, outputs: Tensor) -> int:
        """The side of the training mean that the prediction is on. Outputs are standardised."""
        return int(outputs[0, 0] < 0)

    def logit(self, outputs: Tensor, target: int) -> Tensor:
        return outputs[:, 0] * (-self._std if target else self._std)

    def probability(self, outputs: Tensor, target: int) -> None:
        return None


def answers_of(task: Task) -> Answers:
    """For a task that gives one answer for a whole image."""
    if task.schema.classes:
        kind = _Labels if task.activation == "sigmoid" else _OneClass
        return kind(task.schema.classes)
    column = task.schema.details.get("target", {"name": "output", "std": 1.0})
    return _Number(column["name"], column["std"])
