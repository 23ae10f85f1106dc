"""Writes a model as plain PyTorch: a class for a drawn graph and for each kind of block."""

import keyword
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

from workbench_core.backend.data import tokens
from workbench_core.backend.export.copying import definitions_for
from workbench_core.backend.models import build, modules, surgery, zoo
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.factory import BuiltModel
from workbench_core.backend.models.layer_context import Shape
from workbench_core.backend.models.shapes import Placed, infer_shapes
from workbench_core.backend.tasks.base import Task
from workbench_core.spec.experiment.experiment import model_key
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.nodes import INPUT, Node, outputs_of

LOAD_CLASS = '''def load_class(file, name):
    """From a Python file of your own."""
    sys.path.append(str(Path(file).parent))
    return runpy.run_path(file)[name]
'''
_TAKEN = {
    "Model",
    "Data",
    "BatchPlan",
    "Draw",
    "Path",
    "Any",
    "Tensor",
    "Image",
    "Recomputed",
    "F",
    "Callable",
    "Iterator",
    "Mapping",
    "None",
    "True",
    "False",
    *vars(modules),
}


def models_code(task: Task, made: dict[str, BuiltModel]) -> str:
    """Defines `make_model()`, which reads `SEED` and gives the run's own first weights."""
    parts = [
        _maker(spec, made[name], task.input_shape(name), task.outputs(name), name)
        for name, spec in task.experiment.models.items()
    ]
    if list(made) != ["main"]:
        both = ", ".join(f"{name!r}: make_{name}()" for name in made)
        parts.append(f"def make_model():\n    return nn.ModuleDict({{{both}}})\n")
    return _with_definitions("\n\n\n".join(parts))


def model_code(spec: ModelSpec, made: BuiltModel, shape: Shape, classes: int) -> str:
    return _with_definitions(_maker(spec, made, shape, classes, "main"))


def _with_definitions(code: str) -> str:
    return f"{definitions_for(code, modules, surgery, build, tokens, zoo)}\n\n\n{code}"


def _maker(spec: ModelSpec, made: BuiltModel, shape: Shape, classes: int, name: str) -> str:
    lines, classes_code, where = ["torch.manual_seed(SEED)"], "", model_key(name)
    name = "model" if name == "main" else name
    if not spec.imported:
        placed = infer_shapes(spec.nodes, shape, classes, where)
        classes_code = _Writer(spec.nodes, placed, name.capitalize()).code()
        skip = tuple(build.own_paths(spec.nodes))
        lines += [
            f"model = {name.capitalize()}()",
            f'seed_weights(model, f"{{SEED}}/{where}"{f", skip={skip!r}" * bool(skip)})',
        ]
    body = indent("\n".join([*lines, *(x.lines for x in made.lines), "return model"]), "    ")
    return f"{classes_code}\n\n\ndef make_{name}():\n{body}\n"


def _is_name(name: str) -> bool:
    plain = name.isidentifier() and unicodedata.normalize("NFKC", name) == name
    return plain and not keyword.iskeyword(name)


def _inline(node: Node, call: Call | None, inputs: list[str]) -> str | None:
    """A merge reads better as an expression than as a module."""
    if call is None or len(inputs) < 2:
        return None
    return {
        "add": " + ".join(inputs),
        "multiply": " * ".join(inputs),
        "concat": f"torch.cat([{', '.join(inputs)}], dim={call.args and call.args[0]})",
        "einsum": f"torch.einsum({call.args and call.args[0]!r}, {', '.join(inputs)})",
    }.get(node.op)


def _forward(nodes: tuple[Node, ...], placed: dict[str, Placed]) -> str:
    """A value gets a name of its own only if something beyond the next line reads it."""
    outputs = outputs_of(nodes)
    order = [INPUT, *(node.id for node in nodes)]
    last_read = {
        name: place for place, node in enumerate(nodes, 1) for name in node.inputs or (INPUT,)
    }
    last_read |= dict.fromkeys(outputs, len(order))
    names = {
        name: "x"
        if last_read.get(name, 0) <= place + 1
        else f"{name}_out"
        if _is_name(name)
        else f"value{place}"
        for place, name in enumerate(order)
    }
    lines = []
    if names[INPUT] != "x":
        names[INPUT] = "inputs"
    for node in nodes:
        inputs = [names[name] for name in node.inputs or (INPUT,)]
        layer = f"self.{node.id}" if _is_name(node.id) else f"self.get_submodule({node.id!r})"
        lines.append(
            (
                names[node.id],
                _inline(node, placed[node.id].call, inputs) or f"{layer}({', '.join(inputs)})",
            )
        )
    result = [names[name] for name in outputs[:-1]] + [
        lines.pop()[1] if names[outputs[-1]] == "x" else names[outputs[-1]]
    ]
    body = "".join(f"    {name} = {value}\n" for name, value in lines)
    return f"def forward(self, {names[INPUT]}):\n{body}    return {', '.join(result)}\n"


@dataclass
class _Class:
    """Blocks that are alike but for some numbers, which become the constructor's arguments."""

    name: str
    forward: str
    layers: list[tuple[str, Call | str]]
    values: list[list[Any]] = field(default_factory=list)
    """For each use, the value of every argument of every layer."""

    def parameters(self) -> dict[tuple[str, ...], str]:
        """A name for each distinct way in which an argument varies from use to use."""
        labels = [
            label
            for _, call in self.layers
            if isinstance(call, Call)
            for label, *_ in call.arguments()
        ]
        found: dict[tuple[str, ...], str] = {}
        counts: Counter[str] = Counter()
        for label, column in zip(labels, self.columns(), strict=True):
            if len(set(column)) > 1 and column not in found:
                counts[label] += 1
                found[column] = label + (str(counts[label]) if counts[label] > 1 else "")
        return found

    def columns(self) -> list[tuple[str, ...]]:
        return [tuple(map(repr, column)) for column in zip(*self.values, strict=True)]

    def use(self, number: int) -> str:
        given = ", ".join(f"{name}={column[number]}" for column, name in self.parameters().items())
        return f"{self.name}({given})"

    def code(self) -> str:
        parameters, columns, lines = self.parameters(), iter(self.columns()), ["super().__init__()"]
        for name, call in self.layers:
            if isinstance(call, Call):
                given = [
                    f"{label}=" * (not plain) + parameters.get(column, column[0])
                    for (label, plain, _, usual), column in zip(
                        call.arguments(), columns, strict=False
                    )
                    if column in parameters or not usual
                ]
                call = f"{call.name}({', '.join(given)})"
            lines.append(
                f"self.{name} = {call}" if _is_name(name) else f"self.add_module({name!r}, {call})"
            )
        start = f"def __init__({', '.join(['self', *parameters.values()])}):\n" + indent(
            "\n".join(lines), "    "
        )
        return f"class {self.name}(nn.Module):\n" + indent(f"{start}\n\n{self.forward}", "    ")


def _blocks(
    nodes: tuple[Node, ...], placed: dict[str, Placed]
) -> Iterator[tuple[Node, dict[str, Placed]]]:
    for node in nodes:
        for inner in placed[node.id].repeats:
            yield node, inner
            yield from _blocks(node.nodes, inner)


def _height(node: Node) -> int:
    return 1 + max(map(_height, node.nodes), default=0)


class _Writer:
    """Innermost blocks first: a use can be written only once all uses of its class are known."""

    def __init__(self, nodes: tuple[Node, ...], placed: dict[str, Placed], name: str) -> None:
        self._whole = name
        self._classes: dict[object, _Class] = {}
        self._uses: dict[int, tuple[_Class, int]] = {}
        blocks = _blocks(nodes, placed)
        for node, inner in sorted(blocks, key=lambda each: _height(each[0])):
            self._class_of(self._name(node), node.nodes, inner)
        self._class_of(name, nodes, placed)

    def code(self) -> str:
        return "\n\n".join(each.code() for each in self._classes.values())

    def _class_of(
        self, name: str, nodes: tuple[Node, ...], placed: dict[str, Placed]
    ) -> tuple[_Class, int]:
        if id(placed) not in self._uses:
            layers: list[tuple[str, Call | str]] = [
                (node.id, placed[node.id].call or self._block(node, placed[node.id]))
                for node in nodes
                if not _inline(node, placed[node.id].call, list(node.inputs))
            ]
            forward = _forward(nodes, placed)
            kinds = [
                (n, c if isinstance(c, str) else (c.name, [a[0] for a in c.arguments()]))
                for n, c in layers
            ]
            key = (name == self._whole, max(map(_height, nodes)), forward, repr(kinds))
            found = self._classes.setdefault(key, _Class(self._free(name), forward, layers))
            found.values.append(
                [a[2] for _, c in layers if isinstance(c, Call) for a in c.arguments()]
            )
            self._uses[id(placed)] = found, len(found.values) - 1
        return self._uses[id(placed)]

    def _block(self, node: Node, placed: Placed) -> str:
        found = [self._class_of(self._name(node), node.nodes, inner) for inner in placed.repeats]
        first, *rest = (kind.use(number) for kind, number in found)
        if not rest:
            return first
        if {first} == set(rest):
            return f"nn.Sequential(*({first} for _ in range({node.repeat})))"
        if len(set(rest)) == 1 and rest[1:]:
            return f"nn.Sequential({first}, *({rest[0]} for _ in range({len(rest)})))"
        return f"nn.Sequential({', '.join([first, *rest])})"

    def _name(self, node: Node) -> str:
        name = node.id.rstrip("0123456789_").title().replace("_", "")
        name = name + "Block" * (name in _TAKEN) if _is_name(name) and name.isascii() else "Block"
        return self._whole.removeprefix("Model") + name  # A GAN's two may each have a 'block'.

    def _free(self, name: str) -> str:
        taken = {each.name for each in self._classes.values()}
        return next(
            n for n in (name, *(f"{name}{i}" for i in range(2, len(taken) + 3))) if n not in taken
        )
