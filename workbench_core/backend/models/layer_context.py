"""What a layer may know of its place in the graph, and how it says that it does not fit there."""

import math
from dataclasses import dataclass
from typing import Any

from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.faults import Fix, InsertLayers, SetArguments

Shape = tuple[int, ...]


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "one number"


class Mismatch(ValueError):
    def __init__(self, expected: str, fix: Fix | None = None) -> None:
        super().__init__(expected)
        self.fix = fix


def insert(op: str, place: int = 0, **arguments: Any) -> Fix:
    title = f"Insert {LAYERS.get(op).title} before it"
    return InsertLayers(title, [{"op": op, **arguments}], place)


def change(**arguments: Any) -> Fix:
    title = "Set " + " and ".join(f"{name} to {value}" for name, value in arguments.items())
    return SetArguments(title, arguments)


@dataclass(frozen=True)
class LayerContext:
    inputs: tuple[Shape, ...]
    """Of one sample each."""
    classes: int

    @property
    def shape(self) -> Shape:
        return self.inputs[0]

    def image_channels(self) -> int:
        if len(self.shape) == 3:
            return self.shape[0]
        size = math.prod(self.shape)
        side = max(n for n in range(1, min(math.isqrt(size), 4096) + 1) if size % (n * n) == 0)
        shape = [1, *self.shape] if len(self.shape) == 2 else [size // side**2, side, side]
        raise Mismatch(
            "it needs an image, as channels x height x width. Put it before the flatten",
            insert("reshape", shape=shape),
        )

    def sides(self) -> Shape:
        """Those of an image or of a signal."""
        if len(self.shape) != 2:
            self.image_channels()
        return self.shape[1:]

    def width(self, place: int = 0) -> int:
        """The features of a sequence."""
        if len(shape := self.inputs[place]) == 2:
            return shape[1]
        fix = insert("tokens", place) if len(shape) > 2 else insert("reshape", place, shape=[1, -1])
        raise Mismatch("it needs a sequence, as length x features", fix)

    def channels(self, wanted: int | str) -> int:
        return (
            {"same": self.shape[0], "classes": self.classes, "outputs": self.classes}[wanted]
            if isinstance(wanted, str)
            else wanted
        )

    def dim(self, dim: int) -> int:
        """Counted in the batch, and never the batch's own."""
        if not 1 <= abs(dim) <= len(self.shape):
            raise Mismatch(f"its dim must be from 1 to {len(self.shape)}", change(dim=1))
        return dim if dim > 0 else len(self.shape) + 1 + dim

    def fit_window(self, size: int, padding: int, dilation: int = 1) -> None:
        if (reach := dilation * (size - 1) + 1) > (room := min(self.sides()) + 2 * padding):
            fix = change(kernel_size=max((room - 1) // dilation + 1, 1))
            raise Mismatch(f"it needs sides of at least {reach - 2 * padding}", fix)
