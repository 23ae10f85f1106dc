"""A model as the canvas draws it: boxes, some of which hold more boxes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.nodes import INPUT, Node

FIGURES = ("shape", "parameters", "flops", "bytes")


@dataclass
class Box:
    key: str
    """The key of the box around it, a dot, and a name of its own."""
    kind: str
    family: str
    title: str = ""
    layer: str | None = None
    """The name or pattern of its modules, as the options of tricks take it."""
    inputs: list[str] = field(default_factory=list)
    """Keys of its siblings."""
    children: list["Box"] = field(default_factory=list)
    detail: str = ""
    repeat: int = 1
    nudge: tuple[int, int] = (0, 0)
    shape: list[int] | None = None
    parameters: int = 0
    flops: int = 0
    bytes: int = 0

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        return cls(**{**table, "children": [cls.from_table(child) for child in table["children"]]})

    def walk(self) -> Iterator["Box"]:
        for child in self.children:
            yield child
            yield from child.walk()

    def added_up(self) -> Self:
        """With the figures of each box's children counted into its own."""
        if inside := [child.added_up() for child in self.children if child.family != INPUT]:
            self.parameters += sum(child.parameters for child in inside)
            self.flops += sum(child.flops for child in inside)
            self.bytes = sum(child.bytes for child in inside)
        return self


def drawn_boxes(nodes: tuple[Node, ...], scope: str = "", layers: str = "") -> list[Box]:
    """Without their figures, which need torch."""
    boxes = [Box(scope + INPUT, "", INPUT, INPUT)]
    for node in nodes:
        entry, layer = LAYERS.get(node.op), layers + node.id
        inputs = [scope + name for name in node.inputs]
        box = Box(
            scope + node.id, entry.title, entry.family, node.id, layer, inputs, nudge=node.nudge
        )
        if node.op == "block":
            box.repeat = node.repeat
            box.children = drawn_boxes(
                node.nodes, f"{box.key}.", f"{layer}." + "*." * (node.repeat > 1)
            )
        boxes.append(box)
    return boxes
