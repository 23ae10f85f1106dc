"""The module that runs a graph. Its `state_dict` keys start with the node ids."""

from collections import Counter

from torch import Tensor, nn

from workbench_core.experiment.model import INPUT, Node


class GraphModule(nn.Module):
    def __init__(self, nodes: tuple[Node, ...]) -> None:
        super().__init__()
        last_reader = {name: node.id for node in nodes for name in node.inputs}
        self._wiring = tuple(
            (node.id, node.inputs, tuple({n for n in node.inputs if last_reader[n] == node.id}))
            for node in nodes
        )

    def forward(self, x: Tensor) -> Tensor:
        values = {INPUT: x}
        for name, inputs, spent in self._wiring:
            x = values[name] = getattr(self, name)(*[values[source] for source in inputs])
            for source in spent:  # Or every activation would live until the pass ends.
                del values[source]
        return x

    def chains(self) -> list[list[str]]:
        """The one-input nodes, in runs where each feeds the next and nothing else."""
        readers = Counter(source for _, inputs, _ in self._wiring for source in inputs)
        ending_in: dict[str, list[str]] = {}
        for name, inputs, _ in self._wiring:
            if len(inputs) == 1:
                before = ending_in.pop(inputs[0], []) if readers[inputs[0]] == 1 else []
                ending_in[name] = [*before, name]
        return list(ending_in.values())
