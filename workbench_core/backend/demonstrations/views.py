"""Compares tensor operations with equivalent loops, and tells views from copies."""

import time
from typing import Any, NamedTuple

import torch

from workbench_core.spec.protocol.demonstrations import Demonstration, Frame

_ROWS = 2000
_COLUMNS = 16
_REPEATS = 5


class _Pair(NamedTuple):
    """An operation, and a loop that means the same. Each leaves its result in `out`."""

    title: str
    text: str
    loop: str
    operation: str


class _Outcome(NamedTuple):
    out: torch.Tensor
    x: torch.Tensor
    """The copy of the input that the code was given, as the code left it."""
    seconds: float


_PAIRS = (
    _Pair(
        "einsum",
        "Name each dimension with a letter. A letter that is missing after the arrow is summed.",
        "out = torch.stack([row @ row for row in x])",
        'out = torch.einsum("ij,ij->i", x, x)',
    ),
    _Pair(
        "Tensor.unfold",
        "Sliding windows that overlap in memory. Writing to one changes its neighbours.",
        "out = torch.stack([\n    x[i : i + 3].T for i in range(len(x) - 2)\n])",
        "out = x.unfold(0, 3, 1)",
    ),
    _Pair(
        "functional.unfold",
        "The same name, but this one copies each patch of an image into a column.",
        "out = torch.stack([\n    x[i : i + 3].flatten() for i in range(len(x) - 2)\n]).T",
        "out = F.unfold(x[None], (3, 16))",
    ),
    _Pair(
        "as_strided",
        "Every view is a shape and a stride for each dimension. Here you state them yourself.",
        "out = torch.stack([\n    x[i : i + 3] for i in range(len(x) - 2)\n])",
        "out = x.as_strided((len(x) - 2, 3, 16), (16, 16, 1))",
    ),
    _Pair(
        "roll",
        "No stride can wrap round the end, so this looks like a view and cannot be one.",
        "out = torch.stack([x[i - 1] for i in range(len(x))])",
        "out = x.roll(1, dims=0)",
    ),
    _Pair(
        "In place",
        "A final underscore overwrites the tensor. Autograd refuses if it needs the old values.",
        "out = torch.stack([row.clamp(min=0) for row in x])",
        "out = x.clamp_(min=0)",
    ),
    _Pair(
        "vmap",
        "Write the function for one row, and vmap gives it a batch dimension.",
        "out = torch.stack([torch.outer(row, row) for row in x])",
        "out = torch.vmap(torch.outer)(x, x)",
    ),
)


def demonstrate(seed: int) -> Demonstration:
    """Its figures are the seconds that all the loops take, and that all the operations take."""
    x = torch.randn(_ROWS, _COLUMNS, generator=torch.Generator().manual_seed(seed))
    frames = []
    loop_seconds = 0.0
    operation_seconds = 0.0
    for pair in _PAIRS:
        loop = _run(pair.loop, x)
        operation = _run(pair.operation, x)
        loop_seconds += loop.seconds
        operation_seconds += operation.seconds
        output = (
            f"Largest difference: {(operation.out - loop.out).abs().max():.1g}\n"
            f"{loop.seconds * 1e3:.2g} ms against {operation.seconds * 1e3:.2g} ms: "
            f"{loop.seconds / operation.seconds:,.0f} times as fast.\n"
            f"{_describe_memory(operation, x)}"
        )
        code = (
            f"# x is {_ROWS} by {_COLUMNS}. The loop:\n{pair.loop}\n\n"
            f"# The operation:\n{pair.operation}"
        )
        last_line = code.count("\n")
        frames.append(
            Frame(title=pair.title, text=pair.text, code=code, marked=(last_line,), output=output)
        )
    return Demonstration(frames=frames, figures=(loop_seconds, operation_seconds))


def _run(code: str, x: torch.Tensor) -> _Outcome:
    """Runs the code a few times, each on a new copy of `x`, and keeps the shortest time."""
    program = compile(code, "<lesson>", "exec")
    times = []
    for _ in range(_REPEATS):
        namespace: dict[str, Any] = {"torch": torch, "F": torch.nn.functional, "x": x.clone()}
        start = time.perf_counter()
        exec(program, namespace)
        times.append(time.perf_counter() - start)
    return _Outcome(namespace["out"], namespace["x"], min(times))


def _describe_memory(outcome: _Outcome, original: torch.Tensor) -> str:
    if outcome.out.untyped_storage().data_ptr() != outcome.x.untyped_storage().data_ptr():
        return f"A copy: {outcome.out.nbytes:,} new bytes."
    if outcome.x.equal(original):
        return "A view of x: 0 new bytes."
    return "x itself was overwritten."
