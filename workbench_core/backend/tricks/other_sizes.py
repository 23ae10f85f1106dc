"""Finds out whether a model takes images of another size than the one that it was built for."""

import torch

from workbench_core.backend.probes.eager_pass import evaluating, leaving_no_trace
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.state import TrainState
from workbench_core.errors import first_line

Size = tuple[int, int]
"""A height and a width."""


def describe(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


def why_size_fails(task: Task, train_state: TrainState, size: Size) -> str | None:
    """Why the task's model cannot take images of that size, with the fix. None if it can."""
    model = train_state.models["main"]
    weight = next(model.parameters())
    images = torch.zeros(2, task.schema.shape[0], *size, device=weight.device)
    with leaving_no_trace([model], weight.device), evaluating([model]), torch.no_grad():
        try:
            outputs = model(images)
        except Exception as error:  # A user's model may refuse a size with any kind of error.
            problem = first_line(error).rstrip(".")
        else:
            output = outputs if isinstance(outputs, torch.Tensor) else outputs[0]
            wanted = (2, task.outputs("main"), *(size if task.entry.family == "maps" else ()))
            if output.shape == wanted:
                return None
            problem = f"its output has the shape {tuple(output.shape[1:])}"
    return f"The model does not take images of {describe(size)} pixels ({problem}). {_fix(task)}"


def _fix(task: Task) -> str:
    if task.entry.family == "maps":
        return "Its strides must divide both sides."
    if task.experiment.models["main"].imported:
        return "Choose a model that ends in global pooling, such as a ResNet."
    return "Put a global pool before the flatten and the first linear layer."
