"""The module that runs a graph. Its `state_dict` keys start with the node ids."""

from collections import Counter

from torch import Tensor, nn

from workbench_core.spec.experiment.nodes import INPUT, Node, outputs_of


class GraphModule(nn.Module):
    """Returns a tuple where the graph has several outputs."""

    def __init__(self, nodes: tuple[Node, ...]) -> None:
        super().__init__()
        self._outputs = tuple(outputs_of(nodes))
        sources = {node.id: node.inputs or (INPUT,) for node in nodes}
        last_reader = {name: reader for reader, names in sources.items() for name in names}
        self._wiring = tuple(
            (
                reader,
                names,
                tuple({n for n in names if last_reader[n] == reader} - {*self._outputs}),
            )
            for reader, names in sources.items()
        )

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, ...]:
        values = {INPUT: x}
        for name, inputs, spent in self._wiring:
            values[name] = getattr(self, name)(*[values[source] for source in inputs])
            for source in spent:  # Or every activation would live until the pass ends.
                del values[source]
        outputs = tuple(values[name] for name in self._outputs)
        return outputs if len(outputs) > 1 else outputs[0]

    def chains(self) -> list[list[str]]:
        """The one-input nodes, in runs where each feeds the next and nothing else."""
        readers = Counter([*self._outputs, *(n for _, inputs, _ in self._wiring for n in inputs)])
        ending_in: dict[str, list[str]] = {}
        for name, inputs, _ in self._wiring:
            if len(inputs) == 1:
                before = ending_in.pop(inputs[0], []) if readers[inputs[0]] == 1 else []
                ending_in[name] = [*before, name]
        return list(ending_in.values())

    def last_with_weights(self) -> list[str]:
        """The nearest such node before each output."""
        order = {name: place for place, (name, _, _) in enumerate(self._wiring)}
        nearest: dict[str, str | None] = {INPUT: None}
        for name, inputs, _ in self._wiring:
            before = max(
                filter(None, map(nearest.get, inputs)), key=order.__getitem__, default=None
            )
            nearest[name] = name if list(self.get_submodule(name).parameters()) else before
        return list(filter(None, map(nearest.get, self._outputs)))
