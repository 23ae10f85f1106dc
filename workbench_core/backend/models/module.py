"""The module that runs a graph. Its `state_dict` keys start with the node ids."""

from collections import Counter

from torch import Tensor, nn

from workbench_core.spec.experiment.nodes import INPUT, Node, outputs_of


class GraphModule(nn.Module):
    """Calls one submodule for each node, which the caller adds under the node's id.

    It returns a tuple if the graph has several outputs. No node can have the name of one of this
    class's public attributes as its id, so adding one would make some saved graphs invalid.
    """

    def __init__(self, nodes: tuple[Node, ...]) -> None:
        super().__init__()
        self._outputs = tuple(outputs_of(nodes))
        inputs_of = {node.id: node.inputs or (INPUT,) for node in nodes}
        last_reader = {name: reader for reader, names in inputs_of.items() for name in names}
        wiring = []
        for reader, names in inputs_of.items():
            last_uses = {name for name in names if last_reader[name] == reader}
            wiring.append((reader, names, tuple(last_uses - set(self._outputs))))
        self._wiring = tuple(wiring)
        """For each node: its id, its inputs, and those of them that nothing needs afterwards."""

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, ...]:
        values = {INPUT: x}
        for name, inputs, last_uses in self._wiring:
            values[name] = getattr(self, name)(*[values[source] for source in inputs])
            for source in last_uses:  # Or every activation would live until the pass ends.
                del values[source]
        outputs = tuple(values[name] for name in self._outputs)
        return outputs if len(outputs) > 1 else outputs[0]

    def chains(self) -> list[list[str]]:
        """The ids of the one-input nodes, in lists where each node feeds only the next."""
        readers = Counter(self._outputs)
        for _, inputs, _ in self._wiring:
            readers.update(inputs)
        chain_ending_in: dict[str, list[str]] = {}
        for name, inputs, _ in self._wiring:
            if len(inputs) == 1:
                before = chain_ending_in.pop(inputs[0], []) if readers[inputs[0]] == 1 else []
                chain_ending_in[name] = [*before, name]
        return list(chain_ending_in.values())

    def last_with_weights(self) -> list[str]:
        """For each output, the id of the nearest node before it that has parameters."""
        order = {name: index for index, (name, _, _) in enumerate(self._wiring)}
        nearest: dict[str, str] = {}
        for name, inputs, _ in self._wiring:
            candidates = [nearest[source] for source in inputs if source in nearest]
            if list(self.get_submodule(name).parameters()):
                nearest[name] = name
            elif candidates:
                nearest[name] = max(candidates, key=order.__getitem__)
        return [nearest[name] for name in self._outputs if name in nearest]
