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


_STEPS = (
    _Step(
        "The data",
        "A tensor is an array with a shape and a type. These four points lie on a line.",
        "x = torch.tensor([0.0, 1.0, 2.0, 3.0])\ny = 2 * x + 1",
        ("x", "y", "x.shape"),
    ),
    _Step(
        "A weight",
        "requires_grad asks autograd to record what is done with it. It has no gradient yet.",
        "w = torch.rand(2, requires_grad=True)",
        ("w", "w.grad"),
    ),
    _Step(
        "Forward",
        "Each result remembers the operation that made it, in grad_fn.",
        "guess = w[0] * x + w[1]",
        ("guess", "guess.grad_fn.name()"),
    ),
    _Step(
        "The loss",
        "One number says how wrong the guesses are.",
        "loss = ((guess - y) ** 2).mean()",
        ("loss", "loss.grad_fn.name()"),
    ),
    _Step(
        "Backward",
        "Autograd walks the record backwards. The chain rule, by hand, gives the same two numbers.",
        "loss.backward()",
        ("w.grad", "(2 * (guess - y) * x).mean()", "(2 * (guess - y)).mean()"),
    ),
    _Step(
        "The step",
        "Move against the gradient. Under no_grad, the move itself is not recorded.",
        "with torch.no_grad():\n    w -= 0.05 * w.grad",
        ("w", "w.grad"),
    ),
    _Step(
        "Again",
        "The gradient stays until it is cleared, and the next backward pass would add to it.",
        "w.grad = None\nafter = ((w[0] * x + w[1] - y) ** 2).mean()",
        ("loss", "after"),
    ),
)


def demonstrate(seed: int) -> Demonstration:
    """Its figures are the loss before the step and after it."""
    namespace: dict[str, Any] = {"torch": torch}
    program = "\n".join(step.code for step in _STEPS)
    frames = []
    first_line = 0
    torch.manual_seed(seed)
    for step in _STEPS:
        exec(step.code, namespace)
        output = "\n".join(f"{each} = {_rounded(eval(each, namespace))}" for each in step.shown)
        marked = tuple(range(first_line, first_line + len(step.code.splitlines())))
        first_line += len(marked)
        frames.append(
            Frame(title=step.title, text=step.text, code=program, marked=marked, output=output)
        )
    losses = namespace["loss"].item(), namespace["after"].item()
    return Demonstration(frames=frames, figures=losses)


def _rounded(value: object) -> object:
    if isinstance(value, torch.Tensor):
        return value.detach().double().round(decimals=3).tolist()
    return value
