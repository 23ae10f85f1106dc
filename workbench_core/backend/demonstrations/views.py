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
        "einsum names each dimension with a letter, and sums over the letters that are missing "
        "after the arrow. Here it multiplies each row with itself.",
        "out = torch.stack([row @ row for row in x])",
        'out = torch.einsum("ij,ij->i", x, x)',
    ),
    _Pair(
        "Tensor.unfold",
        "unfold gives sliding windows of three rows. They are a view and overlap in memory, so "
        "writing to one window changes its neighbours.",
        "out = torch.stack([\n    x[i : i + 3].T for i in range(len(x) - 2)\n])",
        "out = x.unfold(0, 3, 1)",
    ),
    _Pair(
        "functional.unfold",
        "This function has the same name, but it copies each patch of an image into a column.",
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
        "roll moves the last row to the top. No stride can wrap round the end, so it must copy.",
        "out = torch.stack([x[i - 1] for i in range(len(x))])",
        "out = x.roll(1, dims=0)",
    ),
    _Pair(
        "In place",
        "An operation whose name ends in an underscore overwrites its tensor. The backward pass "
        "stops with an error if it needs the old values.",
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
    """Its figures are the seconds that all the loops take, and that all the operations take.

    A page's values hold, for each operation so far, both times and the bytes of new memory.
    """
    x = torch.randn(_ROWS, _COLUMNS, generator=torch.Generator().manual_seed(seed))
    frames = []
    loop_seconds = 0.0
    operation_seconds = 0.0
    timings: dict[str, list[float]] = {}
    for pair in _PAIRS:
        loop = _run(pair.loop, x)
        operation = _run(pair.operation, x)
        loop_seconds += loop.seconds
        operation_seconds += operation.seconds
        timings[pair.title] = [loop.seconds, operation.seconds, _new_bytes(operation)]
        output = (
            f"Largest difference: {(operation.out - loop.out).abs().max():.1g}\n"
            f"{describe_times(loop.seconds, operation.seconds)}\n"
            f"{_describe_memory(operation, x)}"
        )
        code = (
            f"# x is {_ROWS} by {_COLUMNS}. The loop:\n{pair.loop}\n\n"
            f"# The operation:\n{pair.operation}"
        )
        last_line = code.count("\n")
        frames.append(
            Frame(
                title=pair.title,
                text=pair.text,
                code=code,
                marked=(last_line,),
                output=output,
                values=dict(timings),
            )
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


def describe_times(loop_seconds: float, operation_seconds: float) -> str:
    """Both times, with their ratio only where it is too large to be noise."""
    loop, operation = (float(f"{each * 1e3:.2g}") for each in (loop_seconds, operation_seconds))
    times = f"The loop took {loop:g} ms, and the operation {operation:g} ms"
    if loop_seconds >= 2 * operation_seconds:
        return f"{times}: {loop_seconds / operation_seconds:,.0f} times as fast."
    return f"{times}."


def _new_bytes(outcome: _Outcome) -> int:
    is_shared = outcome.out.untyped_storage().data_ptr() == outcome.x.untyped_storage().data_ptr()
    return 0 if is_shared else outcome.out.nbytes


def _describe_memory(outcome: _Outcome, original: torch.Tensor) -> str:
    if size := _new_bytes(outcome):
        return f"A copy: {size:,} new bytes."
    if outcome.x.equal(original):
        return "A view of x: 0 new bytes."
    return "x itself was overwritten."
