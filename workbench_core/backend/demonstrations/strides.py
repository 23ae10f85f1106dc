"""Shows where in memory the cells of a tensor lie, after each of the operations that reshape it."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from workbench_core.backend.probes.tensor_memory import held_bytes
from workbench_core.spec.protocol.demonstrations import Demonstration, Frame

_CREATE = "x = torch.arange(12).view(3, 4)"
_WRITE = "y[0, 1] = 99"


class _Page(NamedTuple):
    title: str
    text: str
    expressions: tuple[str, ...]
    """Each makes a tensor from a new `x`. The last one is `y`, which the code and output show."""
    writes: bool = False


_PAGES = (
    _Page(
        "Shape and strides",
        "Memory is one flat row of numbers. The strides say how far to move along it: 4 places "
        "for the next row of x, and 1 place for the next column. Each cell has the colour of its "
        "place in memory.",
        ("x",),
    ),
    _Page(
        "view",
        "view cuts the same row of memory into rows of another length. Only the shape and the "
        "strides are new.",
        ("x", "x.view(2, 6)"),
    ),
    _Page(
        "transpose",
        "transpose swaps the two strides, and no number moves. Reading y row by row now jumps "
        "back and forth in memory, so y is not contiguous. x.T is short for x.transpose(0, 1).",
        ("x", "x.transpose(0, 1)"),
    ),
    _Page(
        "Slicing",
        "A slice starts further along the memory and takes longer strides. It is a view too, "
        "which skips some of the numbers.",
        ("x", "x[1:, ::2]"),
    ),
    _Page(
        "Writing to a view",
        "A view has no numbers of its own. Writing 99 into y changes the memory that they share, "
        "so x changes too.",
        ("x", "x[1:, ::2]"),
        writes=True,
    ),
    _Page(
        "clone",
        "clone always copies the numbers into new memory. The same write now leaves x as it was.",
        ("x", "x[1:, ::2].clone()"),
        writes=True,
    ),
    _Page(
        "contiguous",
        "contiguous copies the numbers into the order in which they are read, row by row. If they "
        "lie in that order already, it copies nothing.",
        ("x.T", "x.T.contiguous()"),
    ),
    _Page(
        "Where view fails",
        "To read x.T as one row, we would visit the places 0, 4, 8, 1, 5 and so on. No single "
        "stride does that, and view never copies, so it refuses.",
        ("x.T", "x.T.view(12)"),
    ),
    _Page(
        "reshape",
        "reshape gives a view where strides can describe the result. Where they cannot, it makes "
        "a copy, and does not tell you.",
        ("x.reshape(12)", "x.T.reshape(12)"),
    ),
)


def demonstrate(seed: int) -> Demonstration:
    """Its figures are the bytes that `x` takes together with each tensor of the last page."""
    figures = []
    for expression in _PAGES[-1].expressions:
        namespace = _with_new_x()
        figures.append(held_bytes([namespace["x"], eval(expression, namespace)]))
    frames = [_frame_of(page) for page in _PAGES]
    return Demonstration(frames=frames, figures=(figures[0], figures[1]))


def _with_new_x() -> dict[str, Any]:
    namespace: dict[str, Any] = {"torch": torch}
    exec(_CREATE, namespace)
    return namespace


def _frame_of(page: _Page) -> Frame:
    namespace = _with_new_x()
    x = namespace["x"]
    *others, last = page.expressions
    tensors = {expression: eval(expression, namespace) for expression in others}
    lines = [_CREATE, f"y = {last}"]
    if page.writes:
        lines.append(_WRITE)
    try:
        exec("\n".join(lines[1:]), namespace)
    except RuntimeError as error:
        output = f"RuntimeError: {str(error).partition(' (')[0]}."
    else:
        y = tensors[last] = namespace["y"]
        output = f"y.stride() = {y.stride()}\ny.is_contiguous() = {y.is_contiguous()}"
    values = {"memory": _memory_of(x)}
    for expression, tensor in tensors.items():
        values |= {f"{key} {expression}": each for key, each in _layout_of(tensor, x).items()}
    if page.writes:
        values["written"] = [float(eval(_WRITE.partition(" = ")[0], namespace))]
    return Frame(
        title=page.title,
        text=page.text,
        code="\n".join(lines),
        marked=tuple(range(1, len(lines))),
        output=output,
        values=values,
    )


def _memory_of(tensor: Tensor) -> list[float]:
    """All the numbers of the tensor's storage, in the order in which they lie there."""
    count = tensor.untyped_storage().nbytes() // tensor.element_size()
    return tensor.as_strided((count,), (1,), 0).tolist()


def _layout_of(tensor: Tensor, x: Tensor) -> dict[str, list[float]]:
    """Its shape, its strides, each cell's place in memory, and that memory unless it is x's."""
    memory = _memory_of(tensor)
    places = torch.arange(len(memory)).as_strided(
        tensor.shape, tensor.stride(), int(tensor.storage_offset())
    )
    layout: dict[str, list[float]] = {
        "shape": list(tensor.shape),
        "strides": list(tensor.stride()),
        "places": places.flatten().tolist(),
    }
    if tensor.untyped_storage().data_ptr() != x.untyped_storage().data_ptr():
        layout["memory"] = memory
    return layout
