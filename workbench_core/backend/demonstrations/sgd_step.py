"""Fits a line to four points with one step of SGD, and shows the tensors after each statement."""

from typing import Any

import torch

from workbench_core.spec.protocol.demonstrations import Demonstration, Frame

# The title, the text, the code, and the expressions to show afterwards.
_STEPS = (
    (
        "The data",
        "A tensor is an array with a shape and a type. These four points lie on a line.",
        "x = torch.tensor([0.0, 1.0, 2.0, 3.0])\ny = 2 * x + 1",
        ("x", "y", "x.shape"),
    ),
    (
        "A weight",
        "requires_grad asks autograd to record what is done with it. It has no gradient yet.",
        "w = torch.rand(2, requires_grad=True)",
        ("w", "w.grad"),
    ),
    (
        "Forward",
        "Each result remembers the operation that made it, in grad_fn.",
        "guess = w[0] * x + w[1]",
        ("guess", "guess.grad_fn.name()"),
    ),
    (
        "The loss",
        "One number says how wrong the guesses are.",
        "loss = ((guess - y) ** 2).mean()",
        ("loss", "loss.grad_fn.name()"),
    ),
    (
        "Backward",
        "Autograd walks the record backwards. The chain rule, by hand, gives the same two numbers.",
        "loss.backward()",
        ("w.grad", "(2 * (guess - y) * x).mean()", "(2 * (guess - y)).mean()"),
    ),
    (
        "The step",
        "Move against the gradient. Under no_grad, the move itself is not recorded.",
        "with torch.no_grad():\n    w -= 0.05 * w.grad",
        ("w", "w.grad"),
    ),
    (
        "Again",
        "The gradient stays until it is cleared, and the next backward pass would add to it.",
        "w.grad = None\nafter = ((w[0] * x + w[1] - y) ** 2).mean()",
        ("loss", "after"),
    ),
)


def demonstrate(seed: int) -> Demonstration:
    names: dict[str, Any] = {"torch": torch}
    program, frames, line = "\n".join(code for _, _, code, _ in _STEPS), [], 0
    torch.manual_seed(seed)
    for title, text, code, shown in _STEPS:
        exec(code, names)
        output = "\n".join(f"{each} = {_brief(eval(each, names))}" for each in shown)
        lines = tuple(range(line, line := line + code.count("\n") + 1))
        frames.append(Frame(title=title, text=text, code=program, marked=lines, output=output))
    return Demonstration(frames=frames, figures=(names["loss"].item(), names["after"].item()))


def _brief(value: Any) -> Any:
    return value.detach().double().round(decimals=3).tolist() if torch.is_tensor(value) else value
