"""Finds the hints for a drawn graph. Only a fix that keeps the graph valid is offered."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from workbench_core.backend.models.shapes import ShapeInference
from workbench_core.spec.experiment.boxes import NodeFigures
from workbench_core.spec.experiment.hints import Hint
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.experiment.nodes import INPUT, Node, NodeTable, outputs_of, walk

Figures = Mapping[str, NodeFigures]
Changes = Mapping[str, NodeTable]

_MULTIPLE = 8
_SMALLEST_SIZE = 4
"""A smaller size has a meaning, such as a gate's one channel or the two axes of a plot."""
_MOST_SIZES_TRIED = 32
"""Each try follows the shapes through the whole graph, and the editor waits for that."""
_SIZE_ARGUMENTS = ("out_channels", "out_features", "hidden_size", "width")
_PASS_OFFSETS_ON = (
    "identity", "max_pool", "avg_pool", "adaptive_avg_pool", "global_avg_pool", "global_max_pool",
    "upsample", "flatten",
)  # fmt: skip
"""A constant that is added to a channel before one of these comes out as the same constant."""
_RELY_ON_SIZES = ("reshape", "pixel_shuffle", "einsum", "windows", "roll", "module")
"""These may accept another size, and then mean something else."""


def find_hints(
    nodes: tuple[Node, ...], figures: Figures, classes: int, sizes: Mapping[str, int] | None = None
) -> list[Hint]:
    """The hints for a graph without faults. Their fixes can be made singly, or all at once."""
    graph = FlatGraph(nodes, figures, classes, sizes)
    return [*_bias_hints(graph), *_size_hints(graph)]


class FlatGraph:
    """A graph's layers by their keys, with edges that lead into blocks and out of them."""

    def __init__(
        self,
        nodes: tuple[Node, ...],
        figures: Figures,
        classes: int,
        sizes: Mapping[str, int] | None = None,
    ) -> None:
        self._nodes = nodes
        self._classes = classes
        self._sizes = sizes or {}
        self.figures = figures
        self.layers = {key: node for key, node in walk(nodes) if node.op != "block"}
        self.sources: dict[str, set[str]] = defaultdict(set)
        self.readers: dict[str, set[str]] = defaultdict(set)
        self.outputs = self._connect(nodes, "", {INPUT})

    def _connect(self, nodes: tuple[Node, ...], prefix: str, inputs: set[str]) -> set[str]:
        """Returns the keys of the layers whose outputs leave these nodes."""
        layers_behind = {INPUT: inputs}
        for node in nodes:
            key = prefix + node.id
            sources = {each for name in node.inputs or (INPUT,) for each in layers_behind[name]}
            if node.op == "block":
                for _ in range(min(node.repeat, 2)):  # Further repeats add no other edges.
                    sources = self._connect(node.nodes, f"{key}.", sources)
                layers_behind[node.id] = sources
                continue
            self.sources[key] |= sources
            for source in sources:
                self.readers[source].add(key)
            layers_behind[node.id] = {key}
        return {each for name in outputs_of(nodes) for each in layers_behind[name]}

    def allows(self, changes: Changes) -> bool:
        """Whether the changed graph has no fault, and keeps every size that has a meaning."""
        inference = ShapeInference(self._classes, self._sizes)
        placed = inference.place(_with_changes(self._nodes, changes), self.figures[INPUT].shape)
        if inference.faults:
            return False
        fixed = set(self.outputs)
        for key, node in self.layers.items():
            if node.op in _RELY_ON_SIZES:
                fixed |= self.sources[key]
        figures = inference.figures(placed)
        return all(figures[key].shape == self.figures[key].shape for key in fixed)


def _with_changes(nodes: tuple[Node, ...], changes: Changes, prefix: str = "") -> tuple[Node, ...]:
    changed = []
    for node in nodes:
        key = prefix + node.id
        if key in changes:
            node = replace(node, arguments=node.arguments.model_copy(update=changes[key]))
        elif node.nodes:
            node = replace(node, nodes=_with_changes(node.nodes, changes, f"{key}."))
        changed.append(node)
    return tuple(changed)


def _bias_hints(graph: FlatGraph) -> Iterator[Hint]:
    for key, node in graph.layers.items():
        if not getattr(node.arguments, "bias", False):
            continue
        # On a sequence, a linear layer's features are not the channels that BatchNorm centres.
        if node.op == "linear" and len(graph.figures[key].shape) > 1:
            continue
        if _is_only_normalised(graph, key):
            message = (
                f"The bias of '{key}' does nothing, because the BatchNorm after it subtracts the "
                "mean. Without it, each step has a little less to compute."
            )
            yield Hint("bias_before_batch_norm", message, "Remove the bias", {key: {"bias": False}})


def _is_only_normalised(graph: FlatGraph, key: str) -> bool:
    """Whether every path from the layer reaches a BatchNorm before anything notices an offset."""
    if key in graph.outputs:
        return False
    for reader in graph.readers[key]:
        node = graph.layers[reader]
        if node.op == "batch_norm":
            continue
        averages_zeros_in = node.op == "avg_pool" and vars(node.arguments)["padding"] > 0
        if node.op not in _PASS_OFFSETS_ON or averages_zeros_in:
            return False
        if not _is_only_normalised(graph, reader):
            return False
    return True


def _size_hints(graph: FlatGraph) -> Iterator[Hint]:
    accepted: dict[str, NodeTable] = {}
    for size, arguments in _odd_sizes(graph)[:_MOST_SIZES_TRIED]:
        rounded = size + -size % _MULTIPLE
        changes: dict[str, NodeTable] = {key: {name: rounded} for key, name in arguments.items()}
        if not graph.allows(changes) or (accepted and not graph.allows(accepted | changes)):
            continue
        accepted |= changes
        names = list_names([f"'{key}'" for key in changes])
        subject = f"The size of {names}" if len(changes) == 1 else f"The shared size of {names}"
        message = (
            f"{subject} is {size}. A GPU's tensor cores are fastest on multiples of {_MULTIPLE}, "
            f"so in mixed precision {rounded} may take less time. A CPU has no tensor cores."
        )
        yield Hint("size_not_multiple_of_8", message, f"Widen {size} to {rounded}", changes)


def _odd_sizes(graph: FlatGraph) -> list[tuple[int, dict[str, str]]]:
    """Each size that is no multiple of 8, with its argument in each layer that shares it."""
    groups = _groups_of_one_size(graph)
    found: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    for key, node in graph.layers.items():
        for name in _SIZE_ARGUMENTS:
            size = getattr(node.arguments, name, None)
            if isinstance(size, int) and size >= _SMALLEST_SIZE and size % _MULTIPLE:
                found[groups[key], size][key] = name
    return [(size, arguments) for (_, size), arguments in found.items()]


def _groups_of_one_size(graph: FlatGraph) -> dict[str, str]:
    """For each layer, the first of those that it is tied to, as by a skip connection."""
    groups: dict[str, str] = {}
    for first in graph.layers:
        waiting = [first]
        while waiting:
            key = waiting.pop()
            if key in groups or key == INPUT:
                continue
            groups[key] = first
            if _keeps_size(graph.layers[key]):
                waiting += graph.sources[key]
            waiting += [each for each in graph.readers[key] if _keeps_size(graph.layers[each])]
    return groups


def _keeps_size(node: Node) -> bool:
    """Whether it has as many channels or features as its inputs."""
    arguments = vars(node.arguments)
    if arguments.get("groups") == "depthwise" or arguments.get("out_channels") == "same":
        return True
    return node.op != "concat" and arguments.keys().isdisjoint(_SIZE_ARGUMENTS)
