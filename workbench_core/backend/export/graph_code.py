"""Writes a drawn graph as `nn.Module` classes: one for the graph, and one for each block."""

import keyword
import unicodedata
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from itertools import count

from torch import nn

from workbench_core.backend.export.rendering import render
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.measuring import Placed
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.nodes import INPUT, Node, outputs_of

Nodes = tuple[Node, ...]
Placement = dict[str, Placed]
"""What shape inference found for each node of one graph, or of one repeat of a block."""
Layer = Call | str
"""A layer's constructor call, or the finished expression that builds a block."""
Column = tuple[str, ...]
"""The value of one argument of one layer, as text, in each instance of a class."""


def is_identifier(name: str) -> bool:
    """Whether Python accepts the name, and keeps it unchanged, as a variable or an attribute."""
    unchanged = unicodedata.normalize("NFKC", name) == name
    return name.isidentifier() and unchanged and not keyword.iskeyword(name)


def layer_constructors(nodes: Nodes, placement: Placement) -> Iterator[Snippet]:
    """The class of every layer in the graph, at any depth."""
    for each in (placement, *(inner for _, inner in _blocks(nodes, placement))):
        for placed in each.values():
            if placed.call is not None:
                yield placed.call.callee()


def _blocks(nodes: Nodes, placement: Placement) -> Iterator[tuple[Node, Placement]]:
    """Every repeat of every block, at any depth."""
    for node in nodes:
        for inner in placement[node.id].repeats:
            yield node, inner
            yield from _blocks(node.nodes, inner)


def _nesting_depth(node: Node) -> int:
    return 1 + max(map(_nesting_depth, node.nodes), default=0)


@dataclass(frozen=True)
class _Forward:
    """The parts of a `forward` method."""

    argument: str
    assignments: tuple[tuple[str, str], ...]
    """Each line's variable and expression."""
    results: tuple[str, ...]


def _forward(nodes: Nodes, placement: Placement) -> _Forward:
    variables = _variables(nodes)
    assignments = []
    for node in nodes:
        inputs = [variables[source] for source in node.inputs or (INPUT,)]
        expression = _merge_expression(node, placement[node.id].call, inputs)
        if expression is None:
            expression = f"{_submodule(node.id)}({', '.join(inputs)})"
        assignments.append((variables[node.id], expression))
    results = [variables[output] for output in outputs_of(nodes)]
    if results[-1] == "x":  # The last line can be returned directly.
        _, results[-1] = assignments.pop()
    return _Forward(variables[INPUT], tuple(assignments), tuple(results))


def _variables(nodes: Nodes) -> dict[str, str]:
    """The variable for each node's output. It is `x` unless it is read after the next line."""
    last_read = {}
    for position, node in enumerate(nodes, 1):
        for source in node.inputs or (INPUT,):
            last_read[source] = position
    for output in outputs_of(nodes):
        last_read[output] = len(nodes) + 1
    variables = {}
    for position, name in enumerate([INPUT, *(node.id for node in nodes)]):
        if last_read.get(name, 0) <= position + 1:
            variables[name] = "x"
        elif name == INPUT:
            variables[name] = "inputs"
        elif is_identifier(name):
            variables[name] = f"{name}_out"
        else:
            variables[name] = f"value{position}"
    return variables


def _submodule(name: str) -> str:
    return f"self.{name}" if is_identifier(name) else f"self.get_submodule({name!r})"


def _merge_expression(node: Node, call: Call | None, inputs: list[str]) -> str | None:
    """A merge reads better as an expression than as a module. Any other node gives None."""
    if call is None or len(inputs) < 2:
        return None
    match node.op:
        case "add":
            return " + ".join(inputs)
        case "multiply":
            return " * ".join(inputs)
        case "concat":
            return f"torch.cat([{', '.join(inputs)}], dim={call.args[0]})"
        case "einsum":
            return f"torch.einsum({call.args[0]!r}, {', '.join(inputs)})"
    return None


@dataclass
class _ModuleClass:
    """The class for blocks that differ only in some values, which become its parameters."""

    name: str
    forward: _Forward
    layers: dict[str, Layer]
    """The layers of the first instance, by attribute."""
    instances: list[list[str]] = field(default_factory=list)
    """For each instance, the value of every argument of every layer, as text."""

    def add_instance(self, layers: dict[str, Layer]) -> int:
        """Returns the number of the new instance."""
        calls = [layer for layer in layers.values() if isinstance(layer, Call)]
        self.instances.append([repr(each.value) for call in calls for each in call.arguments()])
        return len(self.instances) - 1

    def construction(self, instance: int) -> str:
        """The expression that builds one of the instances."""
        arguments = [f"{name}={column[instance]}" for column, name in self._parameters().items()]
        return f"{self.name}({', '.join(arguments)})"

    def code(self, short: bool) -> Snippet:
        parameters = self._parameters()
        columns = iter(self._columns())
        layers: list[tuple[str, Snippet | str]] = []
        for attribute, layer in self.layers.items():
            if isinstance(layer, Call):
                layers.append((attribute, _layer_code(layer, columns, parameters)))
            else:
                layers.append((attribute, layer))
        return render(
            "module_class",
            name=self.name,
            parameters=list(parameters.values()),
            layers=layers,
            forward=self.forward,
            sequential=short and self._is_chain(),
            is_identifier=is_identifier,
        )

    def _is_chain(self) -> bool:
        """Whether `forward` only calls each layer in turn, as `nn.Sequential` does."""
        if any(hasattr(nn.Sequential, attribute) for attribute in self.layers):
            return False
        calls = [f"{_submodule(attribute)}(x)" for attribute in self.layers]
        assignments = tuple(("x", call) for call in calls[:-1])
        return self.forward == _Forward("x", assignments, tuple(calls[-1:]))

    def _columns(self) -> list[Column]:
        return list(zip(*self.instances, strict=True))

    def _parameters(self) -> dict[Column, str]:
        """A name for each column whose values differ. Equal columns share one parameter."""
        calls = [layer for layer in self.layers.values() if isinstance(layer, Call)]
        names = [argument.name for call in calls for argument in call.arguments()]
        parameters: dict[Column, str] = {}
        times_used: Counter[str] = Counter()
        for name, column in zip(names, self._columns(), strict=True):
            if len(set(column)) == 1 or column in parameters:
                continue
            stem = name if is_identifier(name) else "value"
            times_used[stem] += 1
            parameters[column] = stem if times_used[stem] == 1 else f"{stem}{times_used[stem]}"
        return parameters


def _layer_code(call: Call, columns: Iterator[Column], parameters: dict[Column, str]) -> Snippet:
    """A layer's constructor call. It takes one of `columns` for each of the call's arguments."""
    arguments = []
    for argument in call.arguments():
        column = next(columns)
        if argument.is_default and column not in parameters:
            continue
        value = parameters.get(column, column[0])
        if argument.positional:
            arguments.append(value)
        elif is_identifier(argument.name):
            arguments.append(f"{argument.name}={value}")
        else:
            arguments.append(f"**{{{argument.name!r}: {value}}}")
    callee = call.callee()
    return Snippet(f"{callee.lines}({', '.join(arguments)})", includes=(callee,))


def _signature(layer: Layer) -> tuple[str, ...]:
    """What two layers must have in common for their blocks to share a class."""
    if isinstance(layer, str):
        return (layer,)
    return (layer.name, *(argument.name for argument in layer.arguments()))


class GraphClasses:
    """Sorts the blocks of one graph into classes. The graph's own class is called `name`."""

    def __init__(
        self, nodes: Nodes, placement: Placement, name: str, reserved: Container[str]
    ) -> None:
        """`reserved` holds the names that the rest of the script needs."""
        self._name = name
        self._reserved = reserved
        self._classes: dict[object, _ModuleClass] = {}
        self._instances: dict[int, tuple[_ModuleClass, int]] = {}
        """Each block's class and instance number, by the identity of its placement."""
        # Inner blocks come first: a class's parameters are known only once all its instances are.
        blocks = sorted(_blocks(nodes, placement), key=lambda block: _nesting_depth(block[0]))
        for node, inner in blocks:
            self._add(self._block_name(node), node.nodes, inner)
        self._add(name, nodes, placement)

    def code(self, short: bool = False) -> list[Snippet]:
        """The classes, each after those that it uses. If `short`, a chain needs no `forward`."""
        return [module_class.code(short) for module_class in self._classes.values()]

    def _add(self, name: str, nodes: Nodes, placement: Placement) -> None:
        if id(placement) in self._instances:
            return
        layers: dict[str, Layer] = {}
        for node in nodes:
            placed = placement[node.id]
            if placed.call is None:
                layers[node.id] = self._block_expression(placed)
            elif _merge_expression(node, placed.call, list(node.inputs)) is None:
                layers[node.id] = placed.call
        forward = _forward(nodes, placement)
        signatures = tuple((attribute, _signature(layer)) for attribute, layer in layers.items())
        key = (name == self._name, max(map(_nesting_depth, nodes)), forward, signatures)
        if key not in self._classes:
            self._classes[key] = _ModuleClass(self._unused(name), forward, layers)
        module_class = self._classes[key]
        self._instances[id(placement)] = module_class, module_class.add_instance(layers)

    def _block_expression(self, placed: Placed) -> str:
        """The expression that builds a block with all its repeats."""
        repeats = []
        for inner in placed.repeats:
            module_class, instance = self._instances[id(inner)]
            repeats.append(module_class.construction(instance))
        first, *rest = repeats
        if not rest:
            return first
        if len(set(repeats)) == 1:
            return f"nn.Sequential(*({first} for _ in range({len(repeats)})))"
        if len(rest) > 1 and len(set(rest)) == 1:
            return f"nn.Sequential({first}, *({rest[0]} for _ in range({len(rest)})))"
        return f"nn.Sequential({', '.join(repeats)})"

    def _block_name(self, node: Node) -> str:
        name = node.id.rstrip("0123456789_").title().replace("_", "")
        if not (is_identifier(name) and name.isascii()):
            name = "Block"
        # Where a task has several models, each may have a block of the same name.
        name = self._name.removeprefix("Model") + name
        if name in self._reserved or name == self._name:
            name += "Block"
        return name

    def _unused(self, name: str) -> str:
        """The name, with a number after it if another class has it."""
        taken = {module_class.name for module_class in self._classes.values()}
        if name not in taken:
            return name
        return next(f"{name}{number}" for number in count(2) if f"{name}{number}" not in taken)
