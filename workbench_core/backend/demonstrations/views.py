"""Runs tensor operations against their loops: the same values, in what time, in whose memory."""

import time
from typing import Any

import torch

from workbench_core.spec.protocol.demonstrations import Demonstration, Frame

_ROWS, _COLUMNS, _REPEATS = 2000, 16, 5
# The title, the text, the loop and the operation. Each leaves its result in `out`.
_PAIRS = (
    (
        "einsum",
        "Name each dimension with a letter. A letter that is missing after the arrow is summed.",
        "out = torch.stack([row @ row for row in x])",
        'out = torch.einsum("ij,ij->i", x, x)',
    ),
    (
        "Tensor.unfold",
        "Sliding windows that overlap in memory. Writing to one changes its neighbours.",
        "out = torch.stack([\n    x[i : i + 3].T for i in range(len(x) - 2)\n])",
        "out = x.unfold(0, 3, 1)",
    ),
    (
        "functional.unfold",
        "The same name, but this one lays each patch of an image out afresh, as a column.",
        "out = torch.stack([\n    x[i : i + 3].flatten() for i in range(len(x) - 2)\n]).T",
        "out = F.unfold(x[None], (3, 16))",
    ),
    (
        "as_strided",
        "Every view is a shape and a stride for each dimension. Here you state them yourself.",
        "out = torch.stack([\n    x[i : i + 3] for i in range(len(x) - 2)\n])",
        "out = x.as_strided((len(x) - 2, 3, 16), (16, 16, 1))",
    ),
    (
        "roll",
        "No stride can wrap round the end, so this looks like a view and cannot be one.",
        "out = torch.stack([x[i - 1] for i in range(len(x))])",
        "out = x.roll(1, dims=0)",
    ),
    (
        "In place",
        "A final underscore overwrites the tensor. Autograd refuses if it needs the old values.",
        "out = torch.stack([row.clamp(min=0) for row in x])",
        "out = x.clamp_(min=0)",
    ),
    (
        "vmap",
        "Write the function for one row, and vmap gives it a batch dimension.",
        "out = torch.stack([torch.outer(row, row) for row in x])",
        "out = torch.vmap(torch.outer)(x, x)",
    ),
)


def demonstrate(seed: int) -> Demonstration:
    x = torch.randn(_ROWS, _COLUMNS, generator=torch.Generator().manual_seed(seed))
    frames, loops, operations = [], 0.0, 0.0
    for title, text, loop, operation in _PAIRS:
        (expected, _, slow), (found, given, fast) = _run(loop, x), _run(operation, x)
        if found.untyped_storage().data_ptr() != given.untyped_storage().data_ptr():
            memory = f"A copy: {found.nbytes:,} new bytes."
        else:
            memory = "A view of x: 0 new bytes." if given.equal(x) else "x itself was overwritten."
        output = (
            f"Largest difference: {(found - expected).abs().max():.1g}\n"
            f"{slow * 1e3:.2g} ms against {fast * 1e3:.2g} ms: {slow / fast:,.0f} times as fast.\n"
            f"{memory}"
        )
        code = f"# x is {_ROWS} by {_COLUMNS}. The loop:\n{loop}\n\n# The operation:\n{operation}"
        frames.append(
            Frame(title=title, text=text, code=code, marked=(code.count("\n"),), output=output)
        )
        loops, operations = loops + slow, operations + fast
    return Demonstration(frames=frames, figures=(loops, operations))


def _run(code: str, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, float]:
    """The result, the copy of `x` that it was given, and the shortest of a few timings."""
    program, times = compile(code, "<lesson>", "exec"), []
    for _ in range(_REPEATS):
        names: dict[str, Any] = {"torch": torch, "F": torch.nn.functional, "x": x.clone()}
        start = time.perf_counter()
        exec(program, names)
        times.append(time.perf_counter() - start)
    return names["out"], names["x"], min(times)
