"""A model as the canvas draws it: boxes, some of which hold more boxes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.nodes import INPUT, Node


class NodeFigures(NamedTuple):
    """The output shape and the costs of one node of a drawn graph, for one sample."""

    shape: tuple[int, ...]
    parameters: int
    flops: int
    bytes: int
    """The size of its output in fp32."""


@dataclass
class Box:
    """A layer, an operation or a group of them, with its costs for one sample."""

    key: str
    """The key of the box around it, a dot, and a name of its own."""
    kind: str
    """The type of layer, such as Conv2d."""
    family: str
    """The family of layers that gives it its colour, or `input`."""
    title: str = ""
    layer: str | None = None
    """The name or pattern of its modules, as the options of tricks take it."""
    inputs: list[str] = field(default_factory=list)
    """The keys of the sibling boxes that it reads."""
    children: list["Box"] = field(default_factory=list)
    detail: str = ""
    """An imported module's arguments, as its `extra_repr` gives them."""
    repeat: int = 1
    nudge: tuple[int, int] = (0, 0)
    """How far the user dragged it from where the automatic layout puts it."""
    shape: list[int] | None = None
    """The shape of its output, or None while that is unknown."""
    parameters: int = 0
    flops: int = 0
    bytes: int = 0

    def walk(self) -> Iterator["Box"]:
        """Every box inside this one, at any depth."""
        for child in self.children:
            yield child
            yield from child.walk()

    def add_up_costs(self) -> None:
        """Counts the costs of the children into their parent, at every depth."""
        inside = [child for child in self.children if child.family != INPUT]
        if not inside:
            return
        for child in inside:
            child.add_up_costs()
        self.parameters += sum(child.parameters for child in inside)
        self.flops += sum(child.flops for child in inside)
        self.bytes = sum(child.bytes for child in inside)


def by_key(boxes: list[Box]) -> dict[str, Box]:
    """The boxes and all that are inside them, each before its children."""
    return {inner.key: inner for box in boxes for inner in (box, *box.walk())}


def drawn_boxes(nodes: tuple[Node, ...], scope: str = "", layers: str = "") -> list[Box]:
    """The boxes of a drawn graph, without the shapes and costs, which need torch.

    `scope` goes before each box's key, and `layers` before each layer's name.
    """
    boxes = [Box(scope + INPUT, kind="", family=INPUT, title=INPUT)]
    for node in nodes:
        entry = LAYERS.get(node.op)
        box = Box(
            scope + node.id,
            kind=entry.title,
            family=entry.family,
            title=node.id,
            layer=layers + node.id,
            inputs=[scope + name for name in node.inputs],
            nudge=node.nudge,
        )
        if node.op == "block":
            inner_layers = f"{box.layer}.*." if node.repeat > 1 else f"{box.layer}."
            box.repeat = node.repeat
            box.children = drawn_boxes(node.nodes, f"{box.key}.", inner_layers)
        boxes.append(box)
    return boxes
