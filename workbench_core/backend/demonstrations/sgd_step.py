"""Fits a line to four points with one step of SGD, and shows the tensors after each statement."""

from typing import Any, NamedTuple

import torch

from workbench_core.spec.protocol.demonstrations import Demonstration, Frame


class _Step(NamedTuple):
    title: str
    text: str
    code: str
    shown: tuple[str, ...]
    """The expressions whose values are shown once the code has run."""
    drawn: dict[str, str]
    """The expressions that the view may draw from this page on, by the names that it knows."""


def _steps(lr: float) -> tuple[_Step, ...]:
    return (
        _Step(
            "The data",
            "A tensor is an array of numbers with a shape. These two tensors hold four points, "
            "which lie on the line y = 2x + 1.",
            "x = torch.tensor([0.0, 1.0, 2.0, 3.0])\ny = 2 * x + 1",
            ("x", "y"),
            {"x": "x", "y": "y"},
        ),
        _Step(
            "The weights",
            "The model is a line with two weights, its slope and its intercept. They start at "
            "random. requires_grad asks PyTorch to record every calculation that uses them.",
            "w = torch.rand(2, requires_grad=True)",
            ("w", "w.grad"),
            {"before": "w"},
        ),
        _Step(
            "The forward pass",
            "The model predicts a y for each x, and the dotted lines show its errors. The result "
            "remembers the operation that made it, in grad_fn.",
            "guess = w[0] * x + w[1]",
            ("guess", "guess.grad_fn.name()"),
            {"predictions": "guess"},
        ),
        _Step(
            "The loss",
            "The loss is the mean of the squared errors. The map shows it for every slope and "
            "intercept, as contours show a valley. The star marks the lowest point.",
            "loss = ((guess - y) ** 2).mean()",
            ("loss", "loss.grad_fn.name()"),
            {"loss": "loss"},
        ),
        _Step(
            "The backward pass",
            "Autograd follows the record backwards to find the gradient, which says how fast the "
            "loss changes with each weight. The chain rule by hand gives the same numbers.",
            "loss.backward()",
            ("w.grad", "(2 * (guess - y) * x).mean()", "(2 * (guess - y)).mean()"),
            {"gradient": "w.grad"},
        ),
        _Step(
            "The step",
            f"The gradient is multiplied by the learning rate, {lr:g}, and subtracted from the "
            "weights. Under no_grad, PyTorch does not record this calculation.",
            f"with torch.no_grad():\n    w -= {lr} * w.grad",
            ("w", "w.grad"),
            {"after": "w"},
        ),
        _Step(
            "The new loss",
            "We clear the gradient, since the next backward pass would add to it. Then we measure "
            "the loss of the new line.",
            "w.grad = None\nafter = ((w[0] * x + w[1] - y) ** 2).mean()",
            ("loss", "after"),
            {},
        ),
    )


def demonstrate(seed: int, lr: float = 0.05) -> Demonstration:
    """Its figures are the loss before the step and after it."""
    steps = _steps(lr)
    namespace: dict[str, Any] = {"torch": torch}
    program = "\n".join(step.code for step in steps)
    frames = []
    values: dict[str, list[float]] = {}
    first_line = 0
    torch.manual_seed(seed)
    for step in steps:
        exec(step.code, namespace)
        output = "\n".join(f"{each} = {_rounded(eval(each, namespace))}" for each in step.shown)
        for name, expression in step.drawn.items():
            values[name] = eval(expression, namespace).flatten().tolist()
        marked = tuple(range(first_line, first_line + len(step.code.splitlines())))
        first_line += len(marked)
        frames.append(
            Frame(
                title=step.title,
                text=step.text,
                code=program,
                marked=marked,
                output=output,
                values=dict(values),
            )
        )
    losses = namespace["loss"].item(), namespace["after"].item()
    return Demonstration(frames=frames, figures=losses)


def _rounded(value: object) -> object:
    if isinstance(value, torch.Tensor):
        return value.detach().double().round(decimals=3).tolist()
    return value
