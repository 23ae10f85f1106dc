"""Finds the linear layers of a drawn graph that lack a flatten before them.

`nn.Linear` acts on the last dimension of whatever it gets. That is right for tokens and signals.
On an image it mixes the pixels of each row, which runs, but is almost never what was meant.
"""

from collections.abc import Callable

from workbench_core.backend.models.hints import Figures, FlatGraph
from workbench_core.backend.models.layer_context import Shape, fix_by_inserting, format_shape
from workbench_core.backend.models.shapes import ShapeInference
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.faults import Fault
from workbench_core.spec.experiment.graph_editor import GraphEditor
from workbench_core.spec.experiment.nodes import INPUT, Node, outputs_of, parse_nodes

_MAKE_IMAGES = ("conv2d", "conv_transpose2d")
_FAMILIES_THAT_KEEP_AXES = ("activation", "norm", "pool")
_KEEP_AXES = (
    "add", "multiply", "concat", "identity", "roll", "input", "gradient_reversal",
    "straight_through",
)  # fmt: skip


def linears_over_images(nodes: tuple[Node, ...], figures: Figures, classes: int) -> list[Fault]:
    """A layer such as Permute or Reshape before the linear layer shows that its axis was chosen."""
    graph = FlatGraph(nodes, figures, classes)
    images = {INPUT} if len(figures[INPUT].shape) == 3 else set()
    found = []
    for key, node in graph.layers.items():
        if key not in figures or len(figures[key].shape) != 3:
            continue
        source = min(graph.sources[key] & images, default=None)
        if node.op in _MAKE_IMAGES or (source and _keeps_axes(node)):
            images.add(key)
        elif source and node.op == "linear":
            shape = figures[source].shape
            message = (
                f"Node '{key}' gets an image of {format_shape(shape)}. A linear layer reads only "
                f"the last dimension, so it would see one row of width {shape[-1]} at a time, and "
                "never the whole image. Put a Flatten before it."
            )
            found.append(Fault(key, message, fix_by_inserting("flatten")))
    return found


def _keeps_axes(node: Node) -> bool:
    return node.op in _KEEP_AXES or LAYERS.get(node.op).family in _FAMILIES_THAT_KEEP_AXES


def unflattened_head(
    nodes: tuple[Node, ...], figures: Figures, classes: int, fits: Callable[[Shape], bool]
) -> Fault | None:
    """For an output of the wrong shape: the head's first linear layer, if a flatten mends it."""
    graph = FlatGraph(nodes, figures, classes)
    for key in sorted(graph.outputs):
        first = None
        while key != INPUT and len(graph.sources[key]) == 1:
            node = graph.layers[key]
            if node.op == "linear":
                first = key
            elif LAYERS.get(node.op).family not in ("activation", "norm") and node.op != "output":
                break
            (key,) = graph.sources[key]
        if first is None or len(figures[first].shape) < 2:
            continue
        fix = fix_by_inserting("flatten")
        editor = GraphEditor(nodes)
        fix.apply(editor, first)
        mended = parse_nodes(editor.to_tables(), "nodes")
        inference = ShapeInference(classes)
        placed = inference.place(mended, figures[INPUT].shape)
        if not inference.faults and all(fits(placed[end].shape) for end in outputs_of(mended)):
            (source,) = graph.sources[first]
            message = (
                f"Node '{first}' gets {format_shape(figures[source].shape)}, and a linear layer "
                "reads only the last dimension, so the model puts out several answers for each "
                "sample. Put a Flatten before it."
            )
            return Fault(first, message, fix)
    return None
