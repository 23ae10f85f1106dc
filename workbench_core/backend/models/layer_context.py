"""What a layer knows of its place in a graph, and how it says that it does not fit there."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from workbench_core.backend.models.graph_traits import GraphTraits
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.faults import Fix, InsertLayers, SetArguments

Shape = tuple[int, ...]
"""The shape of one sample, without the batch dimension."""

_LARGEST_SUGGESTED_SIDE = 4096


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "one number"


class Mismatch(ValueError):
    """A layer cannot take its inputs. The text completes "Node 'conv' cannot take 3x8x8: ..."."""

    def __init__(self, reason: str, fix: Fix | None = None) -> None:
        super().__init__(reason)
        self.fix = fix


def fix_by_inserting(op: str, place: int = 0, **arguments: Any) -> Fix:
    """The fix that puts a new layer on the node's input number `place`."""
    title = f"Insert {LAYERS.get(op).title} before it"
    return InsertLayers(title, [{"op": op, **arguments}], place)


def fix_by_setting(**arguments: Any) -> Fix:
    """The fix that changes some of the node's arguments."""
    title = "Set " + " and ".join(f"{name} to {value}" for name, value in arguments.items())
    return SetArguments(title, arguments)


@dataclass(frozen=True)
class LayerContext:
    """The sizes that a layer is built for. Its methods raise `Mismatch` for the wrong input."""

    inputs: tuple[Shape, ...]
    classes: int
    """How many outputs the task needs."""
    sizes: tuple[tuple[str, int], ...] = ()
    """Further sizes that the data decides, such as `vocabulary_size`, each after its name."""
    graph: GraphTraits = field(default_factory=GraphTraits)

    @property
    def shape(self) -> Shape:
        """The shape of the first input."""
        return self.inputs[0]

    def require_image(self) -> None:
        if len(self.shape) != 3:
            raise Mismatch(
                "it needs an image, as channels x height x width. Put it before the flatten",
                fix_by_inserting("reshape", shape=self._as_image()),
            )

    def spatial_size(self) -> Shape:
        """The height and width of an image, or the length of a signal."""
        if len(self.shape) != 2:
            self.require_image()
        return self.shape[1:]

    def sequence_width(self, place: int = 0) -> int:
        """The number of features of the sequence at input number `place`."""
        shape = self.inputs[place]
        if len(shape) == 2:
            return shape[1]
        if len(shape) > 2:
            fix = fix_by_inserting("tokens", place)
        else:
            fix = fix_by_inserting("reshape", place, shape=[1, -1])
        raise Mismatch("it needs a sequence, as length x features", fix)

    def resolve_size(self, size: int | Literal["same", "classes", "outputs"]) -> int:
        """The number that an argument such as `out_channels` stands for."""
        if isinstance(size, int):
            return size
        return self.shape[0] if size == "same" else self.classes

    def size(self, name: str) -> int | None:
        """One of the `sizes`, or None if this task's data has no such size."""
        return dict(self.sizes).get(name)

    def resolve_count(self, count: int | Literal["vocabulary"]) -> int:
        """The number of ids that an embedding's `count` stands for."""
        if count != "vocabulary":
            return count
        vocabulary_size = self.size("vocabulary_size")
        if vocabulary_size is None:
            raise Mismatch(
                "it is sized by the vocabulary, which only a task on text has",
                fix_by_setting(count=256),
            )
        return vocabulary_size

    def resolve_dim(self, dim: int) -> int:
        """The positive index of a dimension in the batch's tensor. It is never 0, the batch's."""
        rank = len(self.shape)
        if not 1 <= abs(dim) <= rank:
            raise Mismatch(f"its dim must be from 1 to {rank}", fix_by_setting(dim=1))
        return dim if dim > 0 else rank + 1 + dim

    def require_kernel_fits(self, kernel_size: int, padding: int, dilation: int = 1) -> None:
        span = dilation * (kernel_size - 1) + 1
        padded_side = min(self.spatial_size()) + 2 * padding
        if span > padded_side:
            largest_kernel = max((padded_side - 1) // dilation + 1, 1)
            raise Mismatch(
                f"it needs sides of at least {span - 2 * padding}",
                fix_by_setting(kernel_size=largest_kernel),
            )

    def _as_image(self) -> list[int]:
        """An image shape with as many values: one channel for a matrix, else the largest square."""
        if len(self.shape) == 2:
            return [1, *self.shape]
        size = math.prod(self.shape)
        sides = range(1, min(math.isqrt(size), _LARGEST_SUGGESTED_SIDE) + 1)
        side = max(side for side in sides if size % side**2 == 0)
        return [size // side**2, side, side]
